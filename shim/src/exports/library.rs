//! The functions of glibc whose effects can be modelled only by standing around them.

use super::{Call, with_caller};
use crate::frames::walk;
use crate::modules::next::Next;
use crate::objects::witness;
use crate::references::bulk;
use crate::system::local::local;
use crate::{status, thread};

/// Sorting moves references between slots, but changes no count.
fn sort(real: &Next, [base, count, size, compare, data]: [usize; 5]) {
    // SAFETY: glibc has both functions; the ABI ignores an argument that one does not take.
    unsafe {
        real.function::<extern "C" fn(usize, usize, usize, usize, usize)>()(
            base, count, size, compare, data,
        )
    };
    if status::counting() && size >= size_of::<usize>() {
        walk::from_here(&mut |start| {
            thread::enter(|thread, local| {
                walk::at_event(thread, local, start);
                // SAFETY: it has just been sorted.
                unsafe { bulk::copy(thread, thread.stack, start.slot(), base, base, count * size) };
                witness::record(thread, start);
            });
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn qsort(base: usize, count: usize, size: usize, compare: usize) {
    static REAL: Next = Next::new("qsort");
    sort(&REAL, [base, count, size, compare, 0]);
}

#[unsafe(no_mangle)]
extern "C" fn qsort_r(base: usize, count: usize, size: usize, compare: usize, data: usize) {
    static REAL: Next = Next::new("qsort_r");
    sort(&REAL, [base, count, size, compare, data]);
}

fn jump(call: Call) -> usize {
    local().leave_faulted_hook();
    local().lose();
    call.forward()
}

with_caller! {
    longjmp => jump,
    _longjmp => jump,
    siglongjmp => jump,
    __longjmp_chk => jump,
}
