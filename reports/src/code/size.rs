//! Where a function gets the size that it asks for.

use super::graph::Graph;
use super::step::{Cell, Flow, Input, Registers};
use crate::profile::SizeOrigin;
use rustc_hash::FxHashSet;

/// A size that takes more steps than this to trace is of unknown origin. A compiler's largest
/// functions have thousands of sites, and each could take millions.
const MOST_STEPS: usize = 1 << 14;

/// Traces `arguments` of a call back to the function's entry, its first step. Also returns the
/// parameters that they depend on, which are the arguments to trace in its caller. Unless the graph
/// `is_whole`, what comes from before its first step is of unknown origin.
pub fn trace_size(
    graph: &Graph,
    is_whole: bool,
    call: usize,
    arguments: Registers,
) -> (SizeOrigin, Registers) {
    let mut origin = SizeOrigin::Constant;
    let mut parameters = Registers::default();
    // Each entry asks for the value that a cell has just before a step.
    let mut pending: Vec<_> = arguments
        .iter()
        .map(|each| (call, Cell::Register(each)))
        .collect();
    let mut seen = FxHashSet::default();
    while let Some((before, cell)) = pending.pop() {
        if !seen.insert((before, cell)) {
            continue;
        }
        if seen.len() > MOST_STEPS || before == 0 && !is_whole {
            return (SizeOrigin::Unknown, Registers::default());
        }
        if before == 0 {
            match cell {
                Cell::Register(register) if Registers::ARGUMENTS.has(register) => {
                    parameters = parameters.with(register);
                }
                _ => origin = SizeOrigin::Computed,
            }
        }
        for index in graph.predecessors(before) {
            let step = &graph.steps[index];
            if let Some(write) = step.write.filter(|write| write.covers(cell).is_some()) {
                for input in write.inputs.into_iter().chain([write.offset]).flatten() {
                    match input {
                        Input::Cell(cell) => pending.push((index, cell)),
                        _ => origin = SizeOrigin::Computed,
                    }
                }
            } else if let Cell::Register(register) = cell
                && (step.clobbers.has(register)
                    || matches!(step.flow, Flow::Call { .. }) && Registers::RESULTS.has(register))
            {
                origin = SizeOrigin::Computed;
            } else {
                pending.push((index, cell));
            }
        }
    }
    (
        if parameters.is_empty() {
            origin
        } else {
            SizeOrigin::Parameter
        },
        parameters,
    )
}

#[cfg(test)]
mod tests {
    use super::super::graph::sketch::{Op, copy, graph, load, zero};
    use super::super::step::{Callee, RAX, RDI, RSI};
    use super::*;

    fn trace(before: &[Op]) -> (SizeOrigin, Registers) {
        let ops = before.iter().copied().chain([Op::Call(Callee::Maker)]);
        trace_size(&graph(ops), true, before.len(), Registers::of(&[RDI]))
    }

    #[test]
    fn a_parameter_is_followed_through_the_stack() {
        let spill = Op::Set(Cell::Slot(8), Some(Input::Cell(Cell::Register(RSI))));
        let reload = load(RDI, Input::Cell(Cell::Slot(8)));
        let expected = (SizeOrigin::Parameter, Registers::of(&[RSI]));
        assert_eq!(trace(&[spill, Op::Call(Callee::Other), reload]), expected);
    }

    #[test]
    fn part_of_a_function_settles_only_what_it_sets() {
        let origin = |op| {
            let part = graph([op, Op::Call(Callee::Maker)]);
            trace_size(&part, false, 1, Registers::of(&[RDI])).0
        };
        assert_eq!(origin(load(RDI, Input::Through(RSI))), SizeOrigin::Computed);
        assert_eq!(origin(copy(RDI, RAX)), SizeOrigin::Unknown);
    }

    #[test]
    fn constants_loads_and_results_are_no_parameters() {
        assert_eq!(trace(&[zero(RDI)]).0, SizeOrigin::Constant);
        assert_eq!(
            trace(&[load(RDI, Input::Through(RDI))]).0,
            SizeOrigin::Computed
        );
        assert_eq!(
            trace(&[Op::Call(Callee::Other), copy(RDI, RAX)]).0,
            SizeOrigin::Computed
        );
    }
}
