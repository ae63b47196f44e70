use super::*;
use crate::{AdviceKind, End, EscapeReason, Exit, Launch, NoteKind, Verdict};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stackable_format::doubt;

fn scratch(change: impl FnOnce(&mut Fate)) -> Profile {
    let mut sketch = Sketch::default();
    change(
        sketch
            .born("main:1 work:2/std::vector::push:3 std::grow:4", 10, 64)
            .freed_in("work"),
    );
    sketch.profile()
}

#[test]
fn a_site_is_the_users_line_above_the_library() {
    let site = sites(&[scratch(|_| {})]).remove(0);
    assert_eq!(
        (site.location.as_str(), site.via.as_deref()),
        ("app.c:2", Some("std::vector::push"))
    );
    assert_eq!(
        (site.verdict, site.advice.kind),
        (Verdict::Conservative, AdviceKind::Local)
    );
}

#[test]
fn an_object_that_outlives_an_inlined_owner_was_returned() {
    let mut sketch = Sketch::default();
    sketch.born("main:1 work:2/make:3", 10, 8).freed_in("work");
    let site = sketch.sites().remove(0);
    assert_eq!(
        (site.optimistic, site.escapes[0].reason),
        (false, EscapeReason::Returned)
    );
    assert_eq!(
        (site.homes[0].function.as_str(), site.advice.kind),
        ("work", AdviceKind::Hoist)
    );
}

#[test]
fn a_distant_home_is_not_worth_hoisting_to() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 a:1 b:1 c:1 d:1 make:1", 10, 8)
        .freed_in("a");
    assert_eq!(sketch.sites()[0].advice.kind, AdviceKind::None);
}

#[test]
fn an_owner_beyond_a_cut_is_not_guessed() {
    let mut sketch = Sketch::default();
    sketch
        .born("?std::sort:1 std::merge:2", 10, 8)
        .freed_in("std::merge");
    sketch.born("?handler:1", 5, 8).freed_in("none");
    sketch
        .born("main:1 work:1 ~std::grow:1", 5, 8)
        .freed_in("work");
    let report = analyse(&[sketch.profile()], &Options::default()).unwrap();
    assert!(
        report
            .sites
            .iter()
            .all(|site| site.why == ["born where frames could not be followed"])
    );
    assert_eq!(
        (report.summary.optimistic.sites, report.notes[0].kind),
        (0, NoteKind::FramesNotFollowed)
    );
}

#[test]
fn live_objects_add_up_within_a_call_but_not_across_calls() {
    let peaks = |cohort: &mut Cohort| (cohort.peak_live, cohort.peak_live_at_depth) = (50, 3);
    let live = |chains: &[&'static str]| {
        let mut sketch = Sketch::default();
        for chain in chains {
            sketch.born(chain, 100, 8).with(peaks).freed_in("work");
        }
        sketch.sites()[0].max_live_per_frame
    };
    assert_eq!(
        live(&["main:1 work:2 std::a:1", "main:1 work:2/std::b:1"]),
        6
    );
    assert_eq!(
        live(&["main:1 work:2 std::a:1", "main:2 work:2 std::a:1"]),
        3
    );
    assert_eq!(live(&["main:1 ~work:2 std::a:1"]), 3);
    assert_eq!(live(&["main:1 work:2 ~std::a:1"]), 50);
}

#[test]
fn a_recursive_owner_gets_less_room_than_its_callee() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 walk:5 visit:1 walk:2", 10, 64)
        .freed_in("walk");
    sketch.born("main:1 walk:5 leaf:1", 5, 64).freed_in("leaf");
    let advice: Vec<_> = sketch
        .sites()
        .into_iter()
        .map(|site| site.advice.kind)
        .collect();
    assert_eq!(advice, [AdviceKind::Arena, AdviceKind::Local]);
}

#[test]
fn stacks_end_at_the_owner() {
    let options = Options {
        stacks: true,
        ..Options::default()
    };
    let report = analyse(&[scratch(|_| {}), scratch(|_| {})], &options).unwrap();
    let [stack] = &report.sites[0].stacks[..] else {
        panic!("equal stacks must merge")
    };
    let names: Vec<_> = stack
        .frames
        .iter()
        .map(|&it| &report.frame_names[it as usize])
        .collect();
    assert_eq!(names, ["main", "work"]);
    assert_eq!((stack.objects, stack.bytes), (20, 1280));
}

#[test]
fn processes_say_how_they_ended_and_can_be_chosen() {
    let mut profile = scratch(|_| {});
    let first = Process {
        finished: false,
        ..profile.0.processes[0].clone()
    };
    let child = Process {
        pid: 11,
        executable: "/bin/child".into(),
        ..first.clone()
    };
    profile.0.processes = vec![first.clone(), first, child];
    profile.set_launch(Launch {
        command: "app".into(),
        pid: 10,
        exit: Exit::Signal(9),
    });
    let ends = |filters: &[&str]| {
        let options = Options {
            processes: filters.iter().map(|&it| it.into()).collect(),
            ..Options::default()
        };
        let report = analyse(std::slice::from_ref(&profile), &options).ok()?;
        Some(
            report
                .processes
                .iter()
                .map(|process| process.end)
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(
        ends(&[]),
        Some(vec![End::Exec, End::Signal(9), End::Unseen])
    );
    assert_eq!(
        [ends(&["11"]), ends(&["ch*"])],
        [Some(vec![End::Unseen]), Some(vec![End::Unseen])]
    );
    assert_eq!(ends(&["12"]), None);
}

/// A run of [`scratch`] with one thing changed, and the best verdict that it leaves.
fn variant(number: usize) -> (Profile, Verdict) {
    use Verdict::{Conservative, NotStackable, Optimistic};
    type Change = fn(&mut Process);
    fn fate(process: &mut Process) -> &mut Fate {
        &mut process.cohorts[0].fates[0]
    }
    let variants: [(Ending, Change, Verdict); VARIANTS] = [
        (Ending::Freed, |_| {}, Conservative),
        (Ending::Counted, |_| {}, Conservative),
        (Ending::Freed, |it| it.finished = false, Conservative),
        (Ending::Counted, |it| it.finished = false, Optimistic),
        (Ending::Counted, |it| it.cohorts[0].revived = 1, Optimistic),
        (
            Ending::Freed,
            |it| fate(it).doubts = doubt::HANDED,
            Optimistic,
        ),
        (
            Ending::Counted,
            |it| fate(it).doubts = doubt::NATIVE_REACH,
            Optimistic,
        ),
        (
            Ending::Freed,
            |it| fate(it).doubts = doubt::SHARED,
            Optimistic,
        ),
        (Ending::Freed, |it| it.quick = true, Optimistic),
        (Ending::Freed, |it| it.stop = Stop::Memory, NotStackable),
        (Ending::Freed, |it| fate(it).objects -= 1, NotStackable),
        (Ending::Freed, |it| fate(it).home = None, NotStackable),
        (Ending::Alive, |_| {}, NotStackable),
        (Ending::Unreachable, |_| {}, NotStackable),
    ];
    let (ending, change, verdict) = variants[number];
    let mut profile = scratch(|fate| fate.ending = ending);
    change(&mut profile.0.processes[0]);
    (profile, verdict)
}

const VARIANTS: usize = 14;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn merged_profiles_have_the_worst_of_their_verdicts(
        numbers in prop::collection::vec(0..VARIANTS, 1..4),
    ) {
        let (profiles, verdicts): (Vec<_>, Vec<_>) = numbers.into_iter().map(variant).unzip();
        let sites = sites(&profiles);
        prop_assert_eq!(sites.len(), 1);
        prop_assert_eq!(Some(sites[0].verdict), verdicts.into_iter().max());
    }
}
