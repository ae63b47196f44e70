use super::Class::{Dependency, Runtime, User};
use super::*;
use stackable_format::Role;

const REGISTRY: &str = "/home/ann/.cargo/registry/src/index-1949cf8c6b5b557f";

fn module(path: &str, is_program: bool) -> Module {
    Module {
        is_rust: false,
        path: path.into(),
        build_id: Vec::new(),
        role: Role::Watched,
        is_program,
        fault: None,
    }
}

fn function<'a>(name: &'a str, file: Option<&'a str>, module: &'a Module) -> Function<'a> {
    Function {
        name,
        file,
        module: Some(module),
    }
}

#[test]
fn a_system_library_is_the_users_only_if_the_program_has_no_debug_information() {
    let (executable, library) = (
        module("/bin/jq", true),
        module("/usr/lib/libjq.so.1", false),
    );
    let mut program = Program::default();
    program.note(function(
        "std::rt::lang_start",
        Some("/rustc/59/library/std/src/rt.rs"),
        &executable,
    ));
    assert_eq!(
        usual_class(function("jv_parse", None, &library), program),
        User
    );
    program.note(function("main", Some("/src/main.c"), &executable));
    assert_eq!(
        usual_class(function("jv_parse", None, &library), program),
        Dependency
    );
}

#[test]
fn the_programs_own_registry_crate_is_the_users() {
    let executable = module("/bin/rg", true);
    let [main, own, other] = [
        "rg-14/src/main.rs",
        "rg-14/src/flags.rs",
        "regex-1/src/lib.rs",
    ]
    .map(|file| format!("{REGISTRY}/{file}"));
    let mut program = Program::default();
    program.note(function("rg::main", Some(&main), &executable));
    let class = |file| usual_class(function("f", Some(file), &executable), program);
    assert_eq!([class(&own), class(&other)], [User, Dependency]);
}

#[test]
fn a_vendored_crate_is_a_dependency_unless_it_holds_main() {
    let executable = module("/bin/app", true);
    let mut program = Program::default();
    let main = "/vendor/app/examples/demo.rs";
    program.note(function("demo::main", Some(main), &executable));
    for (file, class) in [
        ("/vendor/app/src/lib.rs", User),
        ("/vendor/app/src/vendor/acme/mod.rs", User),
        ("/vendor/app/vendor/zlib/src/inflate.c", User),
        ("/vendor/app/vendor/hashlink/src/map.rs", Dependency),
        ("/vendor/app/vendor/fnv-1.0.7/lib.rs", Dependency),
        ("/vendor/ap/src/lib.rs", Dependency),
    ] {
        let function = function("f", Some(file), &executable);
        assert_eq!(usual_class(function, program), class, "{file}");
    }
}

#[test]
fn the_main_that_rustc_writes_is_the_runtimes_even_with_its_callee_inlined() {
    let executable = module("/bin/app", true);
    let class_beside = |name, file| {
        let mut program = Program::default();
        program.note(function(name, Some(file), &executable));
        usual_class(function("main", None, &executable), program)
    };
    assert_eq!(class_beside("app::main", "/src/main.rs"), Runtime);
    assert_eq!(class_beside("App::main", "/src/app.cpp"), User);
}

#[test]
fn without_files_the_standard_library_is_known_by_name() {
    for (name, is_standard) in [
        ("std::vector::push_back", true),
        ("<alloc::string::String as core::clone::Clone>::clone", true),
        ("<T as alloc::string::ToString>::to_string", true),
        ("<alloc::raw_vec::RawVec>::grow_one", true),
        ("<str>::to_lowercase", true),
        ("<u8 as <[_]>::to_vec_in::ConvertVec>::to_vec", true),
        ("<demo::Key as core::clone::Clone>::clone", false),
        ("<u32 as demo::Show>::show", false),
        ("demo::alloc::fresh", false),
    ] {
        assert_eq!(is_standard_name(name), is_standard, "{name}");
    }
}

#[test]
fn own_replaces_the_usual_rule() {
    let options = Options {
        own: vec!["libz.so*".into(), "src/net/*".into()],
        ..Options::default()
    };
    let rules = Rules::new(&options).unwrap();
    let (executable, library) = (
        module("/bin/app", true),
        module("/usr/lib/libz.so.1", false),
    );
    let program = Program {
        has_debug_info: true,
        ..Program::default()
    };
    let classes = [
        function("inflate", None, &library),
        function("send", Some("/app/src/net/send.c"), &executable),
        function("main", Some("/app/src/main.c"), &executable),
        function(
            "std::map::insert",
            Some("/usr/include/c++/12/map"),
            &library,
        ),
    ]
    .map(|function| rules.class(function, program));
    assert_eq!(classes, [User, User, Dependency, Runtime]);
}
