//! Ways to show a [`Report`](crate::Report). None computes anything.

mod json;

pub use json::json;
