//! Ways to show a [`Report`](crate::Report). None computes anything.

pub mod flamegraph;
mod json;
pub mod text;

pub use json::json;
