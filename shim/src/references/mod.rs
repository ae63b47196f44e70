//! Counts references, and works out when each object dies.
//!
//! Slots in the heap, in globals and in older frames are counted. Locals and registers are not:
//! an object whose count is zero is a *candidate* of its current home, and dies when that frame
//! ends without returning it. No older frame has run since its birth, so none can hold it.

pub mod barrier;
pub mod bulk;
pub mod candidates;
pub mod counts;
pub mod cycles;
pub mod deaths;
pub mod exit_scan;
pub mod formats;
pub mod frame_scan;
pub mod gate;
mod graph;
mod lending;
mod native_table;
pub mod natives;
mod pieces;
pub mod revival;
pub mod roots;
pub mod sharing;
