//! The library that `stackable run` preloads into a program.
