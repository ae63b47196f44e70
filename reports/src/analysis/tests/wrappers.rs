use super::*;

fn owners(sketch: Sketch) -> Vec<String> {
    let mut owners: Vec<_> = sketch
        .sites()
        .into_iter()
        .map(|site| site.function)
        .collect();
    owners.sort();
    owners
}

#[test]
fn a_function_whose_callers_choose_the_size_is_folded_away() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 left:1 get:1 inner:1", 5, 16)
        .freed_in("left");
    sketch
        .born("main:2 right:1 get:1 inner:1", 5, 48)
        .freed_in("right");
    let sites = sketch.sites();
    assert!(
        sites
            .iter()
            .all(|site| site.optimistic && site.via.as_deref() == Some("get"))
    );
    assert_eq!(sites.len(), 2);
}

#[test]
fn a_constructor_of_one_size_is_a_site_whatever_its_name() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 left:1 make_point:1", 5, 16)
        .freed_in("left");
    sketch
        .born("main:2 right:1 make_point:1", 5, 16)
        .freed_in("right");
    sketch
        .born("main:3 left:2 alloc_node:1=", 5, 24)
        .freed_in("left");
    assert_eq!(owners(sketch), ["alloc_node", "make_point"]);
}

#[test]
fn a_name_settles_a_doubt() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 work:1 xzalloc:1^", 5, 16)
        .freed_in("work");
    sketch
        .born("main:1 work:2 make_buffer:1^", 5, 16)
        .freed_in("work");
    assert_eq!(owners(sketch), ["make_buffer", "work"]);
}

#[test]
fn a_function_in_which_blocks_die_is_no_wrapper() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 left:1 render:1^", 5, 16)
        .freed_in("render");
    sketch
        .born("main:2 right:1 render:1^", 5, 48)
        .freed_in("right");
    assert_eq!(owners(sketch), ["render"]);
}

#[test]
fn sizes_that_vary_with_the_callee_say_nothing_of_the_caller() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 left:1 build:1 std::leaf:1/std::alloc:1", 5, 16)
        .freed_in("left");
    sketch
        .born("main:2 right:1 build:1 std::branch:1/std::alloc:1", 5, 48)
        .freed_in("right");
    assert_eq!(owners(sketch), ["build"]);
}

#[test]
fn a_function_that_returns_a_container_is_a_site() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 left:1 make_row:1/std::vector:1", 5, 16)
        .freed_in("left");
    sketch
        .born("main:2 right:1 make_row:1/std::vector:1", 5, 48)
        .freed_in("right");
    assert_eq!(owners(sketch), ["make_row"]);
}

#[test]
fn the_user_can_name_a_wrapper() {
    let mut sketch = Sketch::default();
    sketch
        .born("main:1 work:1 make_point:1=", 5, 16)
        .freed_in("work");
    let profiles = [sketch.profile()];
    let analyse = |pattern: &str| {
        analyse(
            &profiles,
            &Options {
                wrappers: vec![pattern.into()],
                ..Options::default()
            },
        )
    };
    assert_eq!(analyse("^make_").unwrap().sites[0].function, "work");
    assert!(matches!(
        analyse("("),
        Err(Error::Pattern {
            option: "--wrapper",
            ..
        })
    ));
}
