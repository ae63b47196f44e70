use super::super::effects::Stores;
use super::super::graph::sketch::{Op, copy, graph, load, zero};
use super::super::step::{Callee, Cell, Input, RAX, RDI};
use super::*;

const RBX: u8 = 3;
const R12: u8 = 12;
const MALLOC: Op = Op::Call(Callee::Allocator);
const FREE: Op = Op::Call(Callee::Deallocator);
const OTHER: Op = Op::Call(Callee::Other);

fn prove(ops: &[Op], call: Range<u64>, birth: usize, death: usize) -> Proof {
    prove_storing(Stores::Nowhere, ops, call, birth, death)
}

/// `stores` is what each unknown function does.
fn prove_storing(
    stores: Stores,
    ops: &[Op],
    call: Range<u64>,
    birth: usize,
    death: usize,
) -> Proof {
    let effects = |step: usize| match ops[step] {
        Op::Call(callee) if callee != Callee::Other => Effect::harmless(callee),
        _ => Effect {
            stores,
            ..Effect::UNKNOWN
        },
    };
    InlinedCall::new(&graph(ops.iter().copied()), 0, &[call], &effects).prove(
        birth,
        death,
        &[],
        false,
    )
}

fn inlined<'a>(graph: &'a Graph, ranges: &[Range<u64>]) -> InlinedCall<'a> {
    InlinedCall::new(graph, 0, ranges, &|_| Effect::harmless(Callee::Allocator))
}

#[test]
fn scratch_in_a_call_that_an_outer_loop_repeats() {
    let ops = [
        zero(R12),
        MALLOC,
        copy(RDI, RAX),
        FREE,
        Op::Branch(1),
        Op::Return,
    ];
    assert_eq!(prove(&ops, 1..4, 1, 3), Proof::All);
}

#[test]
fn a_neighbours_plain_instruction_does_not_end_the_call_but_its_call_does() {
    for (between, proof) in [(zero(R12), Proof::All), (OTHER, Proof::None)] {
        let graph = graph([MALLOC, copy(RBX, RAX), between, copy(RDI, RBX), FREE]);
        assert_eq!(
            inlined(&graph, &[0..2, 3..5]).prove(0, 4, &[], false),
            proof
        );
    }
}

#[test]
fn a_death_before_the_birth_is_the_next_calls() {
    let ops = [
        zero(RBX),
        copy(RDI, RBX),
        FREE,
        MALLOC,
        copy(RBX, RAX),
        Op::Branch(1),
    ];
    assert_eq!(prove(&ops, 1..5, 3, 2), Proof::None);
}

#[test]
fn a_loop_is_the_calls_own_only_if_the_call_sets_up_the_pointer() {
    let ops = [
        zero(R12),
        zero(RBX),
        copy(RDI, RBX),
        FREE,
        MALLOC,
        copy(RBX, RAX),
        Op::Branch(2),
    ];
    assert_eq!(prove(&ops, 1..7, 4, 3), Proof::All);
    // `while (step())`, with the outer test merged into the inner one.
    assert_eq!(prove(&ops, 2..7, 4, 3), Proof::None);
}

#[test]
fn a_global_may_hold_an_earlier_calls_object_unless_there_was_no_second_birth() {
    let ops = [
        zero(R12),
        MALLOC,
        copy(RBX, RAX),
        load(RDI, Input::Opaque),
        FREE,
        Op::Branch(1),
    ];
    assert_eq!(prove(&ops, 1..5, 1, 4), Proof::WithoutSecondBirth);
}

#[test]
fn an_optional_birth_and_an_optional_death_may_be_calls_apart() {
    let ops = [
        zero(R12),
        zero(RBX),
        Op::Branch(5),
        MALLOC,
        copy(RBX, RAX),
        Op::Branch(8),
        copy(RDI, RBX),
        FREE,
        zero(R12),
        Op::Branch(2),
    ];
    assert_eq!(prove(&ops, 2..9, 3, 7), Proof::None);
    // The same code, where each call starts with no object.
    let mut local = ops;
    local[9] = Op::Branch(1);
    assert_eq!(prove(&local, 1..9, 3, 7), Proof::All);
}

#[test]
fn a_container_must_be_set_up_by_the_call() {
    let ops = |outer_loop| {
        let address = load(RDI, Input::Address(16));
        let clear = |slot| Op::Set(Cell::Slot(slot), None);
        [
            zero(R12),
            clear(16),
            clear(24),
            address,
            OTHER,
            address,
            Op::Call(Callee::Confined),
            Op::Branch(outer_loop),
        ]
    };
    assert_eq!(prove(&ops(1), 1..7, 4, 6), Proof::All);
    assert_eq!(prove(&ops(3), 3..7, 4, 6), Proof::None);
}

#[test]
fn an_unknown_function_may_free_what_an_earlier_call_gave_it() {
    let prove = |before_birth| {
        let ops = [
            zero(R12),
            zero(RAX),
            before_birth,
            MALLOC,
            copy(RDI, RAX),
            OTHER,
            Op::Branch(1),
        ];
        prove(&ops, 1..6, 3, 5)
    };
    assert_eq!(prove(zero(RBX)), Proof::WithoutSecondBirth);
    assert_eq!(prove(Op::Branch(4)), Proof::None);
}

#[test]
fn a_local_that_is_lent_out_may_come_back_with_an_older_object() {
    let prove = |born_in, callee| {
        let lend = |slot| load(RDI, Input::Address(slot));
        let ops = [
            zero(R12),
            Op::Set(Cell::Slot(16), None),
            lend(born_in),
            OTHER,
            lend(16),
            Op::Call(callee),
            load(RDI, Input::Cell(Cell::Slot(16))),
            FREE,
            Op::Branch(1),
        ];
        prove(&ops, 1..8, 3, 7)
    };
    assert_eq!(prove(16, Callee::Other), Proof::WithoutSecondBirth);
    assert_eq!(
        [prove(16, Callee::Mover), prove(64, Callee::Other)],
        [Proof::None; 2]
    );
}

#[test]
fn an_unrolled_outer_loop_holds_two_calls() {
    let graph = graph([MALLOC, copy(RBX, RAX), MALLOC, copy(RDI, RBX), FREE]);
    let call = inlined(&graph, &[0..2, 2..5]);
    assert_eq!(call.prove(0, 4, &[2], false), Proof::None);
    assert_eq!(call.prove(2, 4, &[0], true), Proof::None);
    assert_eq!(call.prove(2, 4, &[0], false), Proof::All);
}

#[test]
fn a_jump_to_free_counts_only_if_nothing_foreign_can_run_first() {
    let graph = graph([
        MALLOC,
        OTHER,
        Op::Jump(3),
        Op::TailCall(Callee::Deallocator),
    ]);
    assert_eq!(
        inlined(&graph, &[0..2, 3..4]).tail_calls_after(0),
        Some(vec![3])
    );
    assert_eq!(inlined(&graph, &[0..1, 3..4]).tail_calls_after(0), None);
}

#[test]
fn a_container_is_not_lent_to_a_function_that_stores_pointers() {
    let address = load(RDI, Input::Address(16));
    let ops = [
        zero(R12),
        Op::Set(Cell::Slot(16), None),
        Op::Branch(5),
        address,
        Op::Call(Callee::Confined),
        address,
        OTHER,
        load(RDI, Input::Cell(Cell::Slot(16))),
        FREE,
        Op::Branch(1),
    ];
    assert_eq!(
        [Stores::Nowhere, Stores::InArguments, Stores::Anywhere].map(|it| prove_storing(
            it,
            &ops,
            1..9,
            4,
            8
        )),
        [Proof::WithoutSecondBirth, Proof::None, Proof::None]
    );
}

#[test]
fn a_resizer_need_not_allocate_in_a_later_call() {
    let prove = |birth| {
        let ops = [
            zero(RBX),
            copy(RDI, RBX),
            birth,
            copy(RBX, RAX),
            load(RDI, Input::Opaque),
            FREE,
            Op::Branch(1),
        ];
        prove(&ops, 1..6, 2, 5)
    };
    assert_eq!(
        [MALLOC, Op::Call(Callee::Resizer)].map(prove),
        [Proof::WithoutSecondBirth, Proof::None]
    );
}
