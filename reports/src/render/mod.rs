//! Ways to show a [`Report`](crate::Report). None computes anything.

mod csv;
mod dot;
pub mod flamegraph;
mod folded;
mod html;
mod json;
mod pprof;
pub mod sarif;
pub mod text;

pub use self::csv::csv;
pub use dot::dot;
pub use folded::{Weight, folded};
pub use html::{html, html_with};
pub use json::json;
pub use pprof::pprof;
