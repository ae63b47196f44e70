//! What machine code shows that a recording cannot: the functions that ended in a jump, where a
//! size comes from, and whether a birth and a death lie in one inlined call.

mod effects;
mod escape;
mod flow;
mod graph;
mod known;
mod lower;
mod pointer;
mod reader;
mod result;
mod same_call;
mod size;
mod step;

pub use effects::Effects;
pub use graph::Graph;
pub use known::{callee, size_arguments};
pub use reader::Code;
pub use result::may_return_result_of;
pub use same_call::{InlinedCall, Proof};
pub use size::trace_size;
pub use step::{Callee, Registers};
