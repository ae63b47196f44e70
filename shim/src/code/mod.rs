//! Machine code that the shim makes: where it lives, how it is built, and how it reaches a hook.

pub mod area;
pub mod emit;
mod filter;
mod footprint;
pub mod hooks;
pub mod interrupted;
pub mod quick_return;
mod trampoline;
pub mod unwind_table;
