use super::*;
use crate::AdviceKind;

#[test]
fn temporaries_of_a_library_call_are_no_saving() {
    let mut sketch = Sketch::default();
    let chain = "main:1 work:2 std::vector::assign:3";
    sketch.born(chain, 30, 64).freed_in("std::vector::assign");
    sketch.born(chain, 10, 64).freed_in("work");
    let site = sketch.sites().remove(0);
    assert_eq!((site.stackable_objects, site.temporaries), (40, 30));
    assert_eq!(
        (site.advice.objects_saved, site.advice.calls_saved),
        (10, 20)
    );
}

#[test]
fn a_rare_escape_is_said_and_only_the_rest_is_saved() {
    let advice = |home| {
        let mut sketch = Sketch::default();
        sketch
            .born("main:1 far:1 a:1 b:1 c:1 work:2=", 95, 8)
            .freed_in("work");
        sketch
            .born("main:1 far:1 a:1 b:1 c:1 work:2=", 5, 8)
            .freed_in(home);
        sketch.sites().remove(0).advice
    };
    let (near, far) = (advice("c"), advice("far"));
    assert_eq!((near.kind, near.objects_saved), (AdviceKind::Hoist, 95));
    assert_eq!((far.kind, far.objects_saved), (AdviceKind::None, 0));
    assert!(near.text.contains("Only 5 of 100") && far.text.contains("escapes rarely"));
}

#[test]
fn the_advice_for_one_stack_fits_it_as_a_whole() {
    let chains = [
        "m:1 a:1",
        "m:1 a:2",
        "m:1 a:3 b:1",
        "m:1 a:3 b:2",
        "m:1 a:3 b:3",
    ];
    let stack_bytes = |chains: &[&'static str]| {
        let mut sketch = Sketch::default();
        for chain in chains {
            let born = sketch.born(chain, 10, 1000).with(|it| it.stack_room = 9000);
            born.freed_in(&chain[chain.len() - 3..][..1]);
        }
        sketch
            .sites()
            .iter()
            .map(|site| site.advice.stack_bytes)
            .sum::<u64>()
    };
    assert_eq!([stack_bytes(&chains[..4]), stack_bytes(&chains)], [4000, 0]);
}

#[test]
fn a_collectors_objects_do_not_leak() {
    let leaked = |library: &str| {
        let mut sketch = Sketch::default();
        sketch.born("main:1 work:2", 10, 8).freed_in("work").ending = Ending::Counted;
        let Profile(mut run) = sketch.profile();
        let path = library.into();
        run.modules.push(Module {
            path,
            ..run.modules[0].clone()
        });
        run.processes[0].modules.push(1);
        sites(&[Profile(run)])[0].leaked
    };
    assert_eq!(
        ["/lib/libgc.so.1", "/lib/libgcc_s.so.1"].map(leaked),
        [0, 10]
    );
}

#[test]
fn homes_list_their_sites() {
    let mut sketch = Sketch::default();
    sketch.born("main:1 work:2", 10, 8).freed_in("work");
    sketch.born("main:1 work:3 make:1=", 30, 8).freed_in("work");
    let report = analyse(&[sketch.profile()], &Options::default()).unwrap();
    let [home] = &report.homes[..] else {
        panic!("both sites have one home")
    };
    let owners: Vec<_> = home
        .sites
        .iter()
        .map(|it| &report.sites[it.site].function)
        .collect();
    assert_eq!((home.function.as_str(), home.objects), ("work", 40));
    assert_eq!(owners, ["make", "work"]);
}
