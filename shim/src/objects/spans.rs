//! Finds the calls that span many births, by sampling the shadow stack.

use super::birth::{Birth, TICK};
use crate::frames::stacks;
use crate::recording::{self, Row};
use rustc_hash::FxHashMap;
use stackable_format::{SHORTEST_SPAN, Span};
use zerocopy::FromZeros;

/// The period starts at one birth, and doubles after this many samples.
const SAMPLES_PER_PERIOD: u32 = 64;
const MOST_DOUBLINGS: u32 = 10;
/// The outer frames that a sample looks at.
const MOST_FRAMES: u32 = 128;

#[derive(Default)]
pub struct Spans {
    births_to_skip: u32,
    samples: u32,
    /// By context.
    rows: FxHashMap<u32, Row<Span>>,
}

impl Spans {
    #[inline(always)]
    pub fn count(&mut self, birth: Birth) {
        let is_due;
        (self.births_to_skip, is_due) = self.births_to_skip.overflowing_sub(1);
        if is_due {
            self.sample(birth.stack);
        }
    }

    #[cold]
    #[inline(never)]
    fn sample(&mut self, stack: u32) {
        self.samples = self.samples.wrapping_add(1);
        self.births_to_skip = births_to_skip(self.samples);
        let Some(stack) = stacks::by_id(stack) else {
            return;
        };
        let now = (stack.clock.get() / TICK) as u64;
        for frame in (1..=stack.depth().min(MOST_FRAMES)).map(|depth| stack.frame(depth)) {
            let started = (frame.serial.get() / TICK) as u64;
            let length = (now + 1).saturating_sub(started);
            if length < SHORTEST_SPAN {
                break;
            }
            let context = frame.context.get().id;
            let row = self.rows.entry(context).or_insert_with(|| {
                let span = Span {
                    context,
                    ..Span::new_zeroed()
                };
                recording::add(span, &[])
            });
            row.update(|span| {
                span.calls = span.calls.saturating_add((span.started != started).into());
                (span.longest, span.started, span.seen) = (span.longest.max(length), started, now);
            });
        }
    }
}

/// It varies, so that samples do not keep step with a loop of the program.
fn births_to_skip(samples: u32) -> u32 {
    let period = 1 << (samples / SAMPLES_PER_PERIOD).min(MOST_DOUBLINGS);
    period / 2 + (samples.wrapping_mul(0x9e37_79b9) >> 16) % period
}
