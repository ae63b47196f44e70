//! Folded stacks, read by inferno.

use crate::support::Scratch;
use crate::{report, subjects};
use inferno::flamegraph::{Options, from_reader};

/// The titles of the frames that inferno draws, without their percentages.
fn frames(scratch: &Scratch, options: &str) -> Vec<String> {
    let folded = report(scratch, &format!("--format folded {options}")).success();
    let mut svg = Vec::new();
    from_reader(&mut Options::default(), &folded.stdout[..], &mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    let svg = roxmltree::Document::parse(&svg[svg.find("<svg").unwrap()..]).unwrap();
    let titles = svg.descendants().filter(|node| node.has_tag_name("title"));
    titles
        .map(|title| {
            title
                .text()
                .unwrap()
                .rsplit_once(", ")
                .unwrap()
                .0
                .to_owned()
        })
        .collect()
}

#[track_caller]
fn assert_drawn(frames: &[String], frame: &str) {
    assert!(frames.iter().any(|each| each == frame), "{frames:#?}");
}

#[test]
fn stacks_weigh_their_objects_or_their_bytes() {
    let scratch = subjects::shop("");
    let by_objects = frames(&scratch, "");
    assert_drawn(&by_objects, "shop.c:9 [conservative] (1,000 samples");
    assert_drawn(&by_objects, "checkout (300 samples");
    assert_drawn(&by_objects, "shop.c:37 [not stackable] (1 samples");
    let by_bytes = frames(&scratch, "--weight bytes");
    assert_drawn(&by_bytes, "shop.c:9 [conservative] (32,000 samples");
    let text = report(&scratch, "--format folded").text();
    assert!(
        text.contains("main;checkout;receipt;shop.c:29 [not stackable] 300\n"),
        "{text}"
    );
}

#[test]
fn a_name_stays_one_frame() {
    assert_drawn(
        &frames(&subjects::hostile(), ""),
        r#"=1+1,"a",\n<!--<script>\u{202e}#%日本.c:9 [conservative] (1,000 samples"#,
    );
}
