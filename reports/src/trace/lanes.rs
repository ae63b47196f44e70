//! Merges the lanes of a trace into one stream.

use super::{BROKEN, Block, Fault, Trace, Traces};
use stackable_format::trace::{BLOCK_BYTES, Codec, Event, Serial};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

struct Lane<'a> {
    blocks: std::slice::Iter<'a, Block>,
    codec: Codec,
    /// The block that is being read, and how much of it has been.
    events: Vec<u8>,
    position: usize,
    /// Its stack, and that one's next object.
    next: Serial,
}

/// Visits the events as they were recorded, without their epochs. Each comes with the serial that
/// the next object on its stack has, and a switch is repeated whenever a lane goes on.
#[inline(always)]
pub fn merge(trace: Trace<'_>, mut visit: impl FnMut(Event, Serial)) -> Result<(), Fault> {
    let lanes = trace.process.lanes.iter().map(|blocks| Lane {
        blocks: blocks.iter(),
        codec: Codec::default(),
        events: Vec::new(),
        position: 0,
        next: Serial {
            stack: 0,
            births: 0,
        },
    });
    let mut lanes: Vec<Lane<'_>> = lanes.collect();
    let mut waiting: BinaryHeap<_> = (0..lanes.len()).map(|index| Reverse((0, index))).collect();
    while let Some(Reverse((_, index))) = waiting.pop() {
        let last = waiting
            .peek()
            .map_or(u64::MAX, |&Reverse((epoch, _))| epoch);
        let lane = &mut lanes[index];
        if lane.read(trace.traces, last, &mut visit)? {
            waiting.push(Reverse((lane.codec.epoch(), index)));
        }
    }
    Ok(())
}

impl Lane<'_> {
    /// Reads on to the end of epoch `last`. Returns whether there is more.
    #[inline(always)]
    fn read(
        &mut self,
        traces: &Traces,
        last: u64,
        visit: &mut impl FnMut(Event, Serial),
    ) -> Result<bool, Fault> {
        let mut resumed = Some(Event::Switch(self.next));
        loop {
            let mut rest = &self.events[self.position..];
            while !rest.is_empty() {
                // One call of `visit` lets it be inlined.
                let event = resumed.take().or_else(|| self.codec.decode(&mut rest));
                let Some(event) = event else {
                    return Err(BROKEN);
                };
                let serial = self.next;
                match event {
                    Event::Epoch(epoch) if epoch > last => {
                        self.position = self.events.len() - rest.len();
                        return Ok(true);
                    }
                    Event::Epoch(_) => continue,
                    Event::Switch(next) => self.next = next,
                    Event::Birth { .. } => self.next.births = serial.births.wrapping_add(1),
                    _ => {}
                }
                visit(event, serial);
            }
            let Some(block) = self.blocks.next() else {
                self.events = Vec::new();
                return Ok(false);
            };
            self.events.resize(BLOCK_BYTES, 0);
            let length = lz4_flex::block::decompress_into(&traces.read(block)?, &mut self.events);
            self.events.truncate(length.or(Err(BROKEN))?);
            self.position = 0;
        }
    }
}
