//! The `stackable` command.

fn main() {}
