//! A real, stripped program, which frees its document in a destructor.

use crate::support::Scratch;
use crate::{Found, list};

const BOOKS: u64 = 2000;

#[test]
fn the_document_tree_is_found() {
    let scratch = Scratch::default();
    let book =
        |id| format!("<book id='b{id}'><title>The title of book {id}</title><!--c--></book>");
    let books: String = (0..BOOKS).map(book).collect();
    scratch.write("a.xml", format!("<catalog>{books}</catalog>"));
    let run = "\"$STACKABLE\" run -o case.stackable -- xmllint --noout a.xml a.xml a.xml";
    scratch.sh(run).success();

    let found = Found::new(&scratch, "");
    let tree = &found.clusters()[0];
    let members = list(&tree["members"]);
    let keys = members.iter().filter(|it| it["key"] == true);
    let keys = keys.map(|it| found.owner(&it["site"]));
    assert_eq!(Vec::from_iter(keys), ["xmlNewDoc"]);
    // Elements, attributes, comments, and the text of titles and attributes.
    for objects in [2 * BOOKS + 1, BOOKS, 2 * BOOKS] {
        let has = members.iter().any(|it| it["objects"] == 3 * objects);
        assert!(has, "no site has {objects} objects a document: {members:?}");
    }
    assert!(tree["bytes_percent"].as_f64().unwrap() > 90.0);
    assert!(tree["stranded_percent"].as_f64().unwrap() < 1.0);
    // The parser points into the tree, but dies before it.
    let is_parser = |site| found.owner(site).contains("ParserCtxt");
    assert!(
        list(&tree["pointers_in"])
            .iter()
            .any(|it| is_parser(&it["holder"]))
    );
    assert!(!members.iter().any(|it| is_parser(&it["site"])));
}
