//! The start, the forks and the end of a process, and the end of its threads.

use crate::allocators::{MALLOC_TRAITS, collector, pools};
use crate::frames::walk::{self, Start};
use crate::frames::{context, stacks};
use crate::modules::elf::Elf;
use crate::modules::next::{self, FoundObject, Next};
use crate::objects::record::traits;
use crate::objects::shadow::{self, Grain};
use crate::objects::{edges, store};
use crate::references::{exit_scan, roots::Exit};
use crate::settings::{Settings, settings};
use crate::system::cells::{Flag, Half, Word};
use crate::system::cold::on_stack;
use crate::system::local::local;
use crate::system::lock::{Latch, Lock};
use crate::system::{heap, kernel, memory};
use crate::{program, recording, regions, status, thread};

/// The process that is being recorded. A child of `vfork` shares this memory, but not this id.
static PROCESS: Half = Half::new(0);
static LOADER: [Word; 2] = [Word::new(0), Word::new(0)];
static SHIM: [Word; 2] = [Word::new(0), Word::new(0)];
/// The scan at exit holds this while it reads blocks that other threads might free.
static SCAN: Lock<()> = Lock::new(());
static SCANNING: Flag = Flag::new(false);

/// At a `free`. The loader frees a module's link map just after unmapping it, under its own lock.
#[inline(always)]
pub fn notice_unloading(caller: Start, block: usize) {
    // SAFETY: the call's own return slot.
    let address: usize = unsafe { memory::read(caller.slot()) };
    if (LOADER[0].get()..LOADER[1].get()).contains(&address) {
        program::with(|program| program.retire(block));
    }
}

pub fn is_in_shim(address: usize) -> bool {
    (SHIM[0].get()..SHIM[1].get()).contains(&address)
}

pub fn is_recorded_process() -> bool {
    kernel::process_id() == PROCESS.get()
}

fn locate(range: &[Word; 2], address: usize) -> Option<Elf> {
    let mut found = FoundObject::default();
    next::find_object(address, &mut found).then_some(())?;
    range[0].set(found.start);
    range[1].set(found.end);
    // SAFETY: callers ask only about modules that are never unloaded.
    Some(unsafe { Elf::new(found.link_map) })
}

/// Starts recording, if it can. If it cannot, the program runs as it would alone.
pub fn start<'a>(environment: impl Iterator<Item = &'a [u8]>) -> bool {
    let settings = Settings::parse(environment).install();
    if settings
        .only_child_of
        .is_some_and(|parent| parent != kernel::parent_id())
    {
        return false;
    }
    locate(&SHIM, start_hooks as *const () as usize);
    if !recording::open(&crate::modules::program_path()) {
        return false;
    }
    status::choose_mode(!settings.quick);
    crate::trace::choose(settings.trace && !settings.quick);
    start_hooks().is_some()
}

fn start_hooks() -> Option<()> {
    static MALLOC: Next = Next::new("malloc");
    static LOADER_SYMBOL: Next = Next::new("_dl_allocate_tls");
    locate(&LOADER, LOADER_SYMBOL.address())?;
    let allocator = locate(&[Word::new(0), Word::new(0)], MALLOC.address())?;

    let is_glibc = allocator.symbol(b"gnu_get_libc_version").is_some();
    MALLOC_TRAITS.set(if is_glibc { traits::SPACED } else { 0 });
    shadow::start(if is_glibc {
        Grain::GLIBC
    } else {
        Grain::PACKED
    })?;
    let table = memory::allow_for_limits();
    context::start(table / 2)?;
    if status::counting() {
        store::start(table)?;
        edges::start()?;
    }
    regions::start(table)?;
    program::start()?;
    program::with(|program| program.announce(false));
    thread::watch_exits(thread_ends);
    // SAFETY: registered first, so they run last before a fork and first after it.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child)) };
    PROCESS.set(kernel::process_id());
    status::begin();
    Some(())
}

/// `pthread_exit` and cancellation leave frames that never return.
extern "C" fn thread_ends(_: *mut libc::c_void) {
    walk::from_here(&mut |start| {
        thread::enter(|thread, local| {
            walk::at_event(thread, local, start);
            if crate::trace::is_on() {
                crate::trace::thread_ends(thread);
            }
            thread.exiting();
        });
    });
}

/// Every lock, in the order in which they nest.
fn latches() -> [&'static Latch; 9] {
    [
        &SCAN.latch,
        pools::latch(),
        regions::latch(),
        program::latch(),
        thread::latch(),
        stacks::latch(),
        store::latch(),
        recording::latch(),
        heap::latch(),
    ]
}

/// The signal mask of the thread that is forking. The locks make it one thread's at a time.
static FORKING_MASK: Word = Word::new(0);

static FORKING_IN_HOOK: Flag = Flag::new(false);

/// Forks in a way that runs no handlers, as `_Fork` does.
pub fn around_fork(fork: impl FnOnce() -> libc::pid_t) -> libc::pid_t {
    if !is_recorded_process() {
        return fork();
    }
    before_fork();
    let child = fork();
    if child == 0 {
        in_child()
    } else {
        after_fork()
    }
    child
}

extern "C" fn before_fork() {
    let mask = kernel::mask_signals(libc::SIG_SETMASK, u64::MAX);
    latches().into_iter().for_each(Latch::acquire);
    // glibc's own frames may be marked, and return while the locks are held.
    FORKING_IN_HOOK.set(!local().begin());
    FORKING_MASK.set(mask as usize);
}

fn release_latches() -> u64 {
    let (mask, in_hook) = (FORKING_MASK.get() as u64, FORKING_IN_HOOK.get());
    local().lose();
    // SAFETY: `before_fork` acquired them.
    latches()
        .into_iter()
        .for_each(|latch| unsafe { latch.release() });
    if !in_hook {
        local().end();
    }
    mask
}

extern "C" fn after_fork() {
    kernel::mask_signals(libc::SIG_SETMASK, release_latches());
}

/// The child starts a recording of its own, in which inherited objects and frames have no part.
extern "C" fn in_child() {
    let mask = release_latches();
    recording::forget_process();
    context::forget_all();
    stacks::forget_all();
    store::forget_all();
    pools::forget_all();
    regions::forget_all();
    thread::forget_all();
    PROCESS.set(kernel::process_id());
    if settings().only_child_of.is_none() {
        status::begin();
    }
    kernel::mask_signals(libc::SIG_SETMASK, mask);
}

/// Ends the recording, with the scan at exit if references were counted.
pub fn finish(exit: Start) {
    // An exit may come on a small stack, such as a signal handler's.
    const SCAN_STACK: usize = 1 << 20;
    if !is_recorded_process() || !recording::has_process() {
        return;
    }
    thread::enter(|thread, local| {
        walk::at_event(thread, local, exit);
        SCAN.with(|()| {
            SCANNING.set(true);
            if status::recording() {
                collector::record_totals();
                status::end();
                let (registers, rsp) = memory::callee_saved();
                let exit = Exit {
                    call: exit,
                    registers,
                    rsp,
                };
                let finished = !status::counting()
                    || memory::map_private(SCAN_STACK).is_some_and(|stack| {
                        // SAFETY: the stack was just mapped for this.
                        unsafe { on_stack(stack + SCAN_STACK, || exit_scan::run(thread, &exit)) }
                    });
                recording::update_process(|process| process.finished = finished.into());
            }
            SCANNING.set(false);
        });
    });
}

/// Before memory goes back to an allocator, which might unmap it.
#[inline(always)]
pub fn wait_for_exit_scan() {
    if SCANNING.get() && !local().is_busy() {
        SCAN.with(|()| {});
    }
}
