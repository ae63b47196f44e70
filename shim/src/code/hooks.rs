//! The hooks that generated code calls, and what they get.

use super::emit::Emitter;
use super::trampoline;
use crate::frames::walk::Start;
use crate::objects::shadow;
use crate::references::{barrier, bulk, gate};
use crate::thread::{Attempt, Glance, Pace};
use crate::{frames, status, trace, translate};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Hook {
    /// A marked frame has returned.
    Return(Flags),
    /// A frame that may be marked is about to return. Code jumps here in place of its `ret`.
    Leave(Flags),
    /// `rsi` is being stored at `rdi`. Both may be lost.
    Store(Flags),
    /// The same for a constant.
    Clear(Flags),
    /// `rsi` is being added into the word at `rdi`.
    Merge,
    /// Something that a gate marker after the call describes.
    Gate,
    /// The same before `memcpy` or `memmove`, and before `memset`.
    Copy,
    Fill,
    /// The same before `rep movsq`, and before `rep stosq`.
    CopyWords,
    FillWords,
    /// A branch to code that is not translated yet. It goes on to that code.
    Link,
    /// The same for an indirect branch: its target stands where the return address would.
    Miss,
}

/// Whether the arithmetic flags must survive a hook.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Flags {
    Dead,
    Live,
}

impl Hook {
    pub fn keeps_flags(self) -> bool {
        !matches!(
            self,
            Hook::Return(Flags::Dead)
                | Hook::Leave(Flags::Dead)
                | Hook::Store(Flags::Dead)
                | Hook::Clear(Flags::Dead)
                | Hook::Merge
                | Hook::Copy
                | Hook::Fill
        )
    }
}

/// The program's registers, as a trampoline pushed them. It restores them from here.
#[repr(C)]
pub struct Saved {
    /// `xmm0` and `xmm1`, for [`Hook::Return`] only.
    pub vectors: [usize; 4],
    pub r11: usize,
    pub r10: usize,
    pub r9: usize,
    pub r8: usize,
    pub rdi: usize,
    pub rsi: usize,
    pub rdx: usize,
    pub rcx: usize,
    _flags: usize,
    pub rax: usize,
    pub rbp: usize,
    pub return_address: usize,
}

impl Saved {
    /// The address of the trampoline's return address.
    #[inline(always)]
    pub fn slot(&self) -> usize {
        &raw const self.return_address as usize
    }

    /// The call of the trampoline.
    #[inline(always)]
    pub fn call(&self) -> Start {
        // SAFETY: only a running trampoline makes a `Saved`, with the `rbp` that it was called with.
        unsafe { Start::new(self.slot(), self.rbp) }
    }

    /// One of the six integer arguments of a call.
    #[inline(always)]
    pub fn argument(&self, position: u8) -> usize {
        self.arguments()
            .get(usize::from(position))
            .copied()
            .unwrap_or(0)
    }

    /// All of them.
    #[inline(always)]
    pub fn arguments(&self) -> [usize; 6] {
        [self.rdi, self.rsi, self.rdx, self.rcx, self.r8, self.r9]
    }
}

/// A hook gets `rdi`, `rsi` and the saved registers.
pub type Handler = extern "C" fn(usize, usize, &mut Saved);

/// The gates that have earlier stages, with those of one pace.
fn bulk_stages<P: Pace + Default>() -> [(Hook, *const ()); 4] {
    [
        (Hook::Copy, bulk::attempt_copy::<P> as _),
        (Hook::Fill, bulk::attempt_fill::<P> as _),
        (Hook::CopyWords, bulk::attempt_copy_words::<P> as _),
        (Hook::FillWords, bulk::attempt_fill_words::<P> as _),
    ]
}

/// Position-independent code for every hook. Each area has a copy.
pub struct Trampolines {
    pub code: Vec<u8>,
    offsets: Vec<(Hook, usize)>,
}

impl Trampolines {
    pub fn build() -> Option<Trampolines> {
        let mut emitter = Emitter::new(0);
        let (mut offsets, mut footprints) = (Vec::new(), Default::default());
        let mut add = |hooks: &[Hook], attempts: &[*const ()], handler: Handler| {
            let stages = trampoline::Stages::new(attempts, handler, &mut footprints);
            for &hook in hooks {
                emitter.align(64);
                offsets.push((hook, emitter.here()));
                stages.emit(&mut emitter, hook);
            }
        };
        let returns = [Flags::Dead, Flags::Live].map(Hook::Return);
        if status::counting() {
            // A glance does not allow for one block ending where the next starts.
            let first_pace = usize::from(shadow::is_packed());
            let stores = [Hook::Store as fn(Flags) -> Hook, Hook::Clear]
                .map(|kind| [Flags::Dead, Flags::Live].map(kind));
            let usual = [barrier::glance_at_store as _, barrier::attempt_store as _];
            let traced = [trace::stores::attempt_store as _];
            let (attempts, on_store, on_merge): (&[*const ()], Handler, Handler) =
                match trace::is_on() {
                    true => (&traced, trace::stores::on_store, trace::stores::on_merge),
                    false => (&usual[first_pace..], barrier::on_store, barrier::on_merge),
                };
            add(stores.as_flattened(), attempts, on_store);
            add(
                &returns,
                &[
                    frames::attempt_return::<Glance> as _,
                    frames::attempt_return::<Attempt> as _,
                ][first_pace..],
                frames::on_return,
            );
            add(
                &[Flags::Dead, Flags::Live].map(Hook::Leave),
                &[
                    frames::attempt_leave::<Glance> as _,
                    frames::attempt_leave::<Attempt> as _,
                ][first_pace..],
                frames::on_return,
            );
            add(&[Hook::Merge], &[barrier::attempt_merge as _], on_merge);
            add(&[Hook::Gate], &[], gate::on_gate);
            // A trace shows what an attempt would do here.
            let paces = if trace::is_on() { 1 } else { 2 };
            for (glance, attempt) in bulk_stages::<Glance>().iter().zip(bulk_stages::<Attempt>()) {
                add(&[glance.0], &[glance.1, attempt.1][..paces], gate::on_gate);
            }
            add(&[Hook::Link], &[], translate::on_link);
            add(&[Hook::Miss], &[], translate::on_miss);
        } else {
            add(&returns, &[], frames::on_return);
        }
        emitter.align(64);
        Some(Trampolines {
            code: emitter.finish()?,
            offsets,
        })
    }

    pub fn offset(&self, hook: Hook) -> usize {
        self.offsets
            .iter()
            .find(|entry| entry.0 == hook)
            .expect("the mode has each hook that it uses")
            .1
    }
}
