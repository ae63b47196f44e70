//! The library that `stackable run` preloads into a program. `docs/internals.md` is its map.

// Tests run without the exports, which would hook the test program; much is then unreachable.
#![cfg_attr(test, allow(dead_code))]

mod allocators;
mod code;
#[cfg(not(test))]
mod exports;
mod frames;
mod lifecycle;
mod modules;
mod objects;
mod program;
mod recording;
mod references;
mod regions;
mod settings;
mod status;
mod system;
mod thread;
mod trace;
mod translate;

/// The settings of every property test: the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1998),
        failure_persistence: None,
        ..Default::default()
    }
}
