//! The graph, as JSON and as Graphviz reads it.

use crate::support::Scratch;
use crate::{Case, Found, clusters, list};
use serde_json::Value;

/// Each edge by its owners, with a `~` before one that is outside.
fn edges(found: &Found) -> Vec<String> {
    let graph = &found.0["graph"];
    let name = |index: &Value| {
        let node = &graph["nodes"][index.as_u64().unwrap() as usize];
        let mark = if node["inside"] == true { "" } else { "~" };
        format!("{mark}{}", found.owner(&node["site"]))
    };
    let edges = list(&graph["edges"]).iter();
    let mut edges: Vec<_> = edges
        .map(|it| format!("{} {}", name(&it["holder"]), name(&it["node"])))
        .collect();
    edges.sort();
    edges
}

/// The lines of text that Graphviz draws, and the number of arrows.
fn drawn(scratch: &Scratch, options: &str) -> (Vec<String>, usize) {
    clusters(scratch, &format!("-o out.dot {options}")).success();
    let outcome = scratch.sh("dot -Tjson out.dot").success();
    assert_eq!(outcome.stderr, "");
    let graph: Value = serde_json::from_slice(&outcome.stdout).unwrap();
    let steps = list(&graph["objects"])
        .iter()
        .flat_map(|it| list(&it["_ldraw_"]));
    let texts = steps.filter_map(|it| Some(it["text"].as_str()?.to_owned()));
    (
        texts.collect(),
        graph["edges"].as_array().map_or(0, Vec::len),
    )
}

#[test]
fn the_whole_run_has_every_edge() {
    let case = Case::new("dictionary.c", "gcc -g -O2");
    assert_eq!(
        edges(&Found::new(&case.scratch, "")),
        [
            "add add",
            "add add",
            "new_dictionary add",
            "new_dictionary new_dictionary"
        ]
    );
    let (texts, arrows) = drawn(&case.scratch, "");
    // The fifth is from `returned` to the dictionary.
    assert_eq!(arrows, 5);
    for text in [
        "1: until load_index returns",
        "2,000 objects, 31.2 KiB",
        "returned",
    ] {
        assert!(
            texts.iter().any(|it| it == text),
            "no `{text}` in {texts:?}"
        );
    }
}

#[test]
fn a_function_sees_what_was_born_outside_it() {
    let case = Case::new("sometimes.c", "gcc -g -O2");
    let found = Found::new(&case.scratch, "--function stock");
    assert_eq!(
        edges(&found),
        ["stock make_label", "stock stock", "stock ~make_label"]
    );
    let escapes = |found: &Found| {
        let nodes = list(&found.0["graph"]["nodes"]).iter();
        let escapes = nodes.flat_map(|it| list(&it["escapes"]));
        escapes
            .map(|it| it["objects"].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!(escapes(&found), 2000);
    assert_eq!(
        escapes(&Found::new(&case.scratch, "--function take_stock")),
        0
    );
    assert_eq!(drawn(&case.scratch, "--function stock").1, 4);
}

#[test]
fn names_stay_text() {
    let scratch = Scratch::default();
    let source = "#include <stdlib.h>\n#line 1 \"a\\\"]; b -> c \\\\N &lt;\\\\\"\n\
                  int main(void) { free(malloc(1)); }\n";
    scratch.write("case.c", source);
    scratch.compile("gcc -g -O0 -fno-builtin", ["case.c", "-o", "case"]);
    scratch.profile("");
    let (texts, arrows) = drawn(&scratch, "");
    assert_eq!(
        (texts[1].as_str(), arrows),
        (r#"a"]; b -> c \N &lt;\:1"#, 0)
    );
}
