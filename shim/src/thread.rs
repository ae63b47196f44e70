//! Each thread's state, and the way into a hook.

use crate::frames::context::{Contexts, RUN};
use crate::frames::stack::Stack;
use crate::frames::stacks::{self, Visited};
use crate::frames::walk::Walked;
use crate::objects::store::{Known, SpareIds};
use crate::objects::tally::Ledger;
use crate::objects::witness::Pending;
use crate::references::{cycles::Schedule, sharing};
use crate::status;
use crate::system::cells::{Flag, Half, Word, forever};
use crate::system::cold::aside;
use crate::system::kernel;
use crate::system::local::{self, Local, local};
use crate::system::lock::{Latch, Lock};

/// Only its own thread uses it, and only inside a hook. When that thread is gone a new one takes
/// it over, so that memory follows the threads alive at once.
pub struct Thread {
    pub identity: &'static Identity,
    /// The shadow stack of the stack that it runs on, or `nowhere`.
    pub stack: &'static Stack,
    /// A stack that never has frames, for when none is known.
    pub nowhere: &'static Stack,
    pub visited: Visited,
    /// The calls of the latest walk: a brief one, or any other.
    pub brief: [Walked; RUN],
    pub walked: Vec<Walked>,
    pub contexts: Contexts,
    pub ledger: Ledger,
    pub spare_ids: SpareIds,
    pub cycles: Schedule,
    pub lane: crate::trace::Lane,
    /// The trait that says which register of a returning frame has kept alive what dies now, or 0.
    pub dying_with: u8,
    /// The depths of the frames that may be lent to opaque code.
    pub lent: Vec<u32>,
    /// What the running hook has yet to record.
    pub witnessed: Vec<Pending>,
    /// Room for the counted slots of an object that is moving, by offset.
    pub carried: Vec<(usize, u32)>,
    /// Room for the candidates that a sweep keeps. The private heap has one lock for all threads.
    pub kept: Vec<Known>,
}

/// What other threads may know of a [`Thread`].
#[derive(Default)]
pub struct Identity {
    /// The kernel's id of the thread.
    pub id: Half,
    pub pointer: Word,
    exiting: Flag,
}

/// Every state's identity and address.
static THREADS: Lock<Vec<(&'static Identity, usize)>> = Lock::new(Vec::new());
static EXIT_KEY: Half = Half::new(0);

pub fn latch() -> &'static Latch {
    &THREADS.latch
}

/// How much a hook's logic may do.
///
/// The frequent hooks first take a [`Glance`] and then make an [`Attempt`]. Those need few registers
/// saved and no state but the shadow stack. Each gives up at what is beyond it, and the same logic
/// then runs again at the next pace, in the end with the [`Thread`]. So whatever precedes an uncommon
/// or a rare step must be harmless to repeat.
///
/// Only the last pace defers signals. A handler has a stack of its own, and so changes no stamp or
/// list that the others are changing.
pub trait Pace {
    const THOROUGH: bool = true;

    /// Goes before a step that would cost the common case registers.
    #[inline(always)]
    fn uncommon(&self) -> Option<()> {
        Self::THOROUGH.then_some(())
    }

    /// Takes a step that needs the thread's state or the allocator.
    #[inline(always)]
    fn rare<R>(&mut self, _: impl FnOnce(&mut Thread) -> R) -> Option<R> {
        None
    }

    /// Takes a step that only a trace needs, if there is one. With a trace, the earlier paces are
    /// given nothing that it shows.
    #[inline(always)]
    fn traced(&mut self, _: impl FnOnce(&mut Thread)) -> Option<()> {
        None
    }
}

/// It sees only objects of its own stack, by untagged pointers.
#[derive(Default)]
pub struct Glance;

impl Pace for Glance {
    const THOROUGH: bool = false;
}

#[derive(Default)]
pub struct Attempt;

impl Pace for Attempt {}

impl Pace for Thread {
    #[inline(always)]
    fn rare<R>(&mut self, step: impl FnOnce(&mut Thread) -> R) -> Option<R> {
        Some(aside(|| step(self)))
    }

    #[inline(always)]
    fn traced(&mut self, step: impl FnOnce(&mut Thread)) -> Option<()> {
        crate::trace::is_on().then(|| aside(|| step(self)))
    }
}

/// Runs a hook, unless nothing is being recorded or this thread is inside one already.
#[inline(always)]
pub fn enter(hook: impl FnOnce(&mut Thread, &Local)) {
    let local = local();
    if !status::recording() || !local.begin() {
        return;
    }
    if local.thread.get() == 0 {
        aside(|| attach(local));
    }
    // SAFETY: the state is this thread's, and `begin` rules out a second borrow.
    hook(unsafe { &mut *(local.thread.get() as *mut Thread) }, local);
    local.end();
}

#[cold]
fn attach(local: &Local) {
    let state = THREADS.with(|threads| {
        if !threads.is_empty() {
            sharing::note_thread();
        }
        let gone = |identity: &Identity| {
            identity.exiting.get() && !kernel::thread_exists(identity.id.get())
        };
        let (identity, state) = threads
            .iter()
            .copied()
            .find(|each| gone(each.0))
            .unwrap_or_else(|| {
                let thread = Box::leak(Box::new(Thread::new()));
                threads.push((thread.identity, std::ptr::from_mut(thread) as usize));
                threads[threads.len() - 1]
            });
        identity.exiting.set(false);
        identity.id.set(kernel::thread_id());
        identity.pointer.set(local::thread_pointer());
        state
    });
    // SAFETY: the state is new, or its thread is gone.
    stacks::leave_all(unsafe { &mut *(state as *mut Thread) });
    local.thread.set(state);
    local.lose();
    // SAFETY: the key is ours, and among the first 32, which need no allocation.
    unsafe { libc::pthread_setspecific(EXIT_KEY.get(), state as _) };
}

impl Thread {
    fn new() -> Thread {
        let nowhere = stacks::nowhere();
        Thread {
            identity: forever(Identity::default()),
            stack: nowhere,
            nowhere,
            visited: Visited::default(),
            brief: [Walked::NONE; RUN],
            walked: Vec::new(),
            contexts: Contexts::default(),
            ledger: Ledger::new(),
            spare_ids: SpareIds::default(),
            cycles: Schedule::default(),
            lane: Default::default(),
            dying_with: 0,
            lent: Vec::new(),
            witnessed: Vec::new(),
            carried: Vec::new(),
            kept: Vec::new(),
        }
    }

    /// Says that the thread is running its last destructors.
    pub fn exiting(&self) {
        self.identity.exiting.set(true);
    }
}

/// Has `on_exit` called as each thread ends.
pub fn watch_exits(on_exit: unsafe extern "C" fn(*mut libc::c_void)) {
    // SAFETY: the key is written through a valid pointer.
    unsafe { libc::pthread_key_create(EXIT_KEY.0.as_ptr(), Some(on_exit)) };
}

/// The threads that have a state and still exist.
pub fn living() -> Vec<&'static Identity> {
    let all: Vec<_> = THREADS.with(|threads| threads.iter().map(|each| each.0).collect());
    all.into_iter()
        .filter(|identity| kernel::thread_exists(identity.id.get()))
        .collect()
}

/// In a forked child: every state is the parent's.
pub fn forget_all() {
    THREADS.with(Vec::clear);
    local().thread.set(0);
    local().lose();
}
