//! Objects: their records, the shadow that finds them, and their births and frees.

pub mod birth;
mod claims;
pub mod edges;
mod find;
pub mod life;
mod quick;
pub mod record;
pub mod shadow;
mod spans;
pub mod store;
pub mod tally;
mod tenancy;
pub mod witness;

pub use find::{at, in_spot, look_up, starting_at};
