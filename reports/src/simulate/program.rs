//! The program as a runtime would run it: each object goes to the heap, a frame or a cluster, and
//! what concerns the heap becomes steps.

use super::batch::{Batch, OUTSIDE, Request, Step};
use super::frames::Frames;
use super::heap::WORD;
use super::objects::{Area, Object, Objects};
use super::placing::Placing;
use super::{Layout, Parameters, Pointers, Region, Way};
use stackable_format::trace::{self, Event};

/// The clock is cut into this many parts, for plots.
pub const PARTS: usize = 200;
/// No process has a larger object, or allocates more. Sums stay far from overflow.
const LARGEST: u64 = 1 << 47;
const END_OF_TIME: u64 = 1 << 59;

/// The figures of one area.
#[derive(Clone, Copy, Default)]
struct Tally {
    objects: u64,
    bytes: u64,
    held: u64,
    peak: u64,
    /// By the area that they point into.
    pointers: [u64; 3],
}

pub struct Program<'a> {
    way: Way,
    placing: &'a Placing,
    parameters: &'a Parameters,
    objects: Objects,
    frames: Frames,
    pub batch: Batch,
    /// The bytes allocated anywhere, and how many there will be.
    pub clock: u64,
    end: u64,
    /// The birth of the heap's next object.
    pub next_birth: u64,
    tallies: [Tally; 3],
    /// The pointers into the heap from outside: all, those in globals, and as the heap knows them.
    roots: u64,
    global_roots: u64,
    told_roots: u64,
    stranded: u64,
    peak_stranded: u64,
    evacuated: u64,
    live: Vec<u64>,
    outside: Vec<u64>,
}

impl<'a> Program<'a> {
    /// `end` is what the clock will reach.
    pub fn new(way: Way, placing: &'a Placing, parameters: &'a Parameters, end: u64) -> Self {
        Program {
            way,
            placing,
            parameters,
            objects: Objects::default(),
            frames: Frames::default(),
            batch: Batch::default(),
            clock: 0,
            end,
            next_birth: OUTSIDE + 1,
            tallies: Default::default(),
            roots: 0,
            global_roots: 0,
            told_roots: 0,
            stranded: 0,
            peak_stranded: 0,
            evacuated: 0,
            live: Vec::new(),
            outside: Vec::new(),
        }
    }

    /// Makes a new batch of the first events, up to the end of a part of the clock. Returns the rest.
    pub fn run<'e>(&mut self, mut events: &'e [Event]) -> &'e [Event] {
        self.batch.steps.clear();
        self.batch.ticks = 0;
        let due = self.end_of_part();
        while let Some(&event) = events.split_off_first() {
            match event {
                Event::Birth {
                    object,
                    context,
                    depth,
                    size,
                } => self.birth(object, context, depth, size),
                Event::Resize { object, size } => self.resize(object, size),
                Event::Death { object } => self.death(object),
                Event::Store { holder, old, new } => self.store(holder, old, new),
                Event::Exit { depth } => self.exit(depth),
                Event::Switch(next) => self.frames.switch(next.stack),
                Event::Epoch(_) | Event::LateDeath { .. } | Event::Revival(_) => {}
            }
            if self.clock >= due {
                break;
            }
        }
        while self.clock >= self.end_of_part() {
            let [heap, stack, clusters] = self.tallies.map(|it| it.held);
            self.live.push(heap);
            self.outside.push(stack + clusters);
            self.batch.ticks += 1;
        }
        events
    }

    fn end_of_part(&self) -> u64 {
        match self.live.len() + 1 {
            part @ ..=PARTS => (u128::from(self.end) * part as u128).div_ceil(PARTS as u128) as u64,
            _ => u64::MAX,
        }
    }

    /// With its header, in whole words.
    #[inline(always)]
    fn padded(&self, size: u64) -> u64 {
        let size = size.saturating_add(self.parameters.header);
        let most = if self.clock < END_OF_TIME { LARGEST } else { 1 };
        size.clamp(1, most).next_multiple_of(WORD)
    }

    #[inline(always)]
    fn request(&self, size: u64) -> Request {
        let is_large = size >= self.parameters.large_object;
        Request { size, is_large }
    }

    #[inline(always)]
    fn birth(&mut self, number: trace::Object, context: u32, depth: u32, size: u64) {
        // The lane with its death may have been cut short.
        self.death(number);
        let (area, frame) = self.placing.place(self.way, context, depth);
        let mut object = Object {
            at: 0,
            size: self.padded(size),
            roots: 0,
            area,
        };
        if area != Area::Heap {
            object.at = self.frames.at(frame) as u64;
        }
        self.tallies[area as usize].objects += 1;
        self.allocate(number, object);
    }

    /// Outside the heap, the object has its frame already.
    #[inline(always)]
    fn allocate(&mut self, number: trace::Object, mut object: Object) {
        match object.area {
            Area::Heap => object.at = self.allocate_in_heap(self.request(object.size)),
            Area::Stack => self.frames.all[object.at as usize].stack += object.size,
            Area::Cluster => self.frames.all[object.at as usize].cluster += object.size,
        }
        self.objects.set(number, object);
        self.clock += object.size;
        self.tallies[object.area as usize].bytes += object.size;
        self.hold(object.area, object.size);
        self.peak_stranded = self.peak_stranded.max(self.stranded);
    }

    #[inline(always)]
    fn hold(&mut self, area: Area, size: u64) {
        let tally = &mut self.tallies[area as usize];
        tally.held += size;
        tally.peak = tally.peak.max(tally.held);
    }

    #[inline(always)]
    fn allocate_in_heap(&mut self, request: Request) -> u64 {
        if self.roots != self.told_roots {
            self.told_roots = self.roots;
            self.batch.steps.push(Step::Roots(self.roots));
        }
        self.batch.steps.push(Step::Birth(request));
        self.next_birth += request.size;
        self.next_birth - request.size
    }

    /// An object that outgrows its memory is allocated again, with at least an eighth more, so that
    /// growing by small steps stays linear.
    fn resize(&mut self, number: trace::Object, size: u64) {
        let size = self.padded(size);
        let Some(old) = self
            .objects
            .live(number)
            .copied()
            .filter(|it| it.size < size)
        else {
            return;
        };
        let size = size.max((old.size + old.size / 8).next_multiple_of(WORD));
        let stays = old.area != Area::Heap && self.frames.all[old.at as usize].moved.is_none();
        let area = if stays { old.area } else { Area::Heap };
        // Both are needed while the contents are copied. The pointers go with those.
        self.allocate(number, Object { size, area, ..old });
        self.free(Object { roots: 0, ..old });
    }

    #[inline(always)]
    fn death(&mut self, number: trace::Object) {
        if let Some(entry) = self.objects.live(number) {
            let object = *entry;
            entry.size = 0;
            self.free(object);
        }
    }

    #[inline(always)]
    fn free(
        &mut self,
        Object {
            at,
            size,
            roots,
            area,
        }: Object,
    ) {
        if area == Area::Heap {
            return self.free_in_heap(at, self.request(size));
        }
        let frame = &mut self.frames.all[at as usize];
        match area {
            Area::Stack => frame.stack -= size,
            _ => frame.cluster -= size,
        }
        if let Some(born) = frame.moved {
            if frame.live() == 0 {
                self.frames.release(at as usize);
            }
            let is_large = false;
            self.free_in_heap(born, Request { size, is_large });
        } else if area == Area::Stack {
            frame.roots -= u64::from(roots);
            self.roots -= u64::from(roots);
            self.tallies[area as usize].held -= size;
        } else {
            frame.stranded += size;
            self.stranded += size;
        }
    }

    #[inline(always)]
    fn free_in_heap(&mut self, born: u64, request: Request) {
        self.tallies[Area::Heap as usize].held -= request.size;
        self.batch.steps.push(Step::Death(born, request));
    }

    #[inline(always)]
    fn exit(&mut self, depth: u32) {
        while let Some(index) = self.frames.pop(depth) {
            let frame = self.frames.all[index];
            self.tallies[Area::Stack as usize].held -= frame.stack;
            self.tallies[Area::Cluster as usize].held -= frame.cluster + frame.stranded;
            self.stranded -= frame.stranded;
            self.roots -= frame.roots;
            match frame.live() {
                0 => self.frames.release(index),
                size => {
                    let is_large = false;
                    let born = self.allocate_in_heap(Request { size, is_large });
                    self.frames.all[index].moved = Some(born);
                    self.evacuated += size;
                    self.hold(Area::Heap, size);
                }
            }
        }
    }

    /// A live object's area now, and its birth if that is the heap.
    #[inline(always)]
    fn locate(&mut self, number: trace::Object) -> Option<(Area, u64)> {
        let object = self.objects.live(number).filter(|_| number != 0)?;
        Some(match object.area {
            Area::Heap => (Area::Heap, object.at),
            area => match self.frames.all[object.at as usize].moved {
                Some(born) => (Area::Heap, born),
                None => (area, OUTSIDE),
            },
        })
    }

    #[inline(always)]
    fn store(&mut self, number: trace::Object, old: trace::Object, new: trace::Object) {
        let (from, to) = (self.locate(number), self.locate(new));
        if number != 0 && from.is_none() {
            return;
        }
        if let (Some((from, _)), Some((to, _))) = (from, to) {
            self.tallies[from as usize].pointers[to as usize] += 1;
        }
        let [holder, target] = [from, to].map(|it| it.map_or(OUTSIDE, |(_, born)| born));
        if holder != OUTSIDE || target != OUTSIDE {
            self.batch.steps.push(Step::Store { holder, target });
        }
        if holder == OUTSIDE {
            let was_root = old != 0 && self.objects.get(old).is_none_or(|it| it.area == Area::Heap);
            self.count_roots(number, i64::from(target != OUTSIDE) - i64::from(was_root));
        }
    }

    /// The trace may lack the store that made a pointer or the one that took it away, so an object
    /// is taken to hold between none and one a word.
    #[inline(always)]
    fn count_roots(&mut self, holder: trace::Object, change: i64) {
        let (before, after) = match self.objects.live(holder).filter(|_| holder != 0) {
            None => {
                let after = self.global_roots.saturating_add_signed(change);
                (std::mem::replace(&mut self.global_roots, after), after)
            }
            Some(object) => {
                let before = u64::from(object.roots);
                let most = (object.size / WORD).min(u32::MAX.into());
                let after = before.saturating_add_signed(change).min(most);
                object.roots = after as u32;
                let frame = &mut self.frames.all[object.at as usize];
                frame.roots = frame.roots + after - before;
                (before, after)
            }
        };
        self.roots = self.roots + after - before;
    }

    pub fn into_layout(self) -> Layout {
        let [heap, stack, clusters] = self.tallies.map(|tally| {
            let [heap, stack, clusters] = tally.pointers;
            Region {
                objects: tally.objects,
                bytes: tally.bytes,
                bytes_percent: 100.0 * tally.bytes as f64 / self.clock.max(1) as f64,
                peak: tally.peak,
                pointers: Pointers {
                    heap,
                    stack,
                    clusters,
                },
            }
        });
        let leaving =
            |(area, it): (usize, &Tally)| it.pointers.iter().sum::<u64>() - it.pointers[area];
        Layout {
            way: self.way,
            heap,
            stack,
            clusters,
            stranded: self.peak_stranded,
            evacuated: self.evacuated,
            crossings: self.tallies.iter().enumerate().map(leaving).sum(),
            live: self.live,
            outside: self.outside,
        }
    }
}
