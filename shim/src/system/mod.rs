//! What the shim needs in order to live inside another process. Most of its `unsafe` is here.

pub mod cells;
pub mod cold;
pub mod heap;
pub mod kernel;
pub mod local;
pub mod lock;
pub mod memory;
pub mod real_stack;
#[cfg(not(test))]
mod strings;
