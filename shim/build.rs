//! Link options of the preloaded library.

fn main() {
    // Without `initfirst`, the constructors of the program's libraries would run unwatched.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,initfirst");
    // The shim's calls to its own exports must not be diverted to a program's.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");
}
