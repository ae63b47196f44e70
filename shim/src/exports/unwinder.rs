//! Lets unwinders through the shim's code, and keeps its frames out of backtraces.

use crate::code::{area, interrupted, unwind_table};
use crate::modules::next::{self, FoundObject, Next};
use crate::system::local::local;
use crate::{lifecycle, program, translate};
use libc::{Elf64_Phdr, c_int, c_void, dl_phdr_info};

/// libgcc asks this for each frame's unwind table. An area's own serves only its return markers.
#[unsafe(no_mangle)]
extern "C" fn _dl_find_object(address: usize, found: &mut FoundObject) -> c_int {
    let Some(area) = area::holding(address) else {
        return if next::find_object(address, found) {
            0
        } else {
            -1
        };
    };
    let mut table = area.start;
    if area::original_return(address + 1).is_none() {
        let made = program::with(|program| {
            unwind_table::for_one_address(address, interrupted::from(program, address)?)
        });
        let Some(made) = made.flatten() else {
            return -1;
        };
        local().unwind_table.set(made);
        table = local().unwind_table.as_ptr() as usize;
    }
    (
        found.flags,
        found.start,
        found.end,
        found.link_map,
        found.eh_frame_hdr,
    ) = (0, area.start, area.end, 0, table);
    0
}

type Visitor = extern "C" fn(*mut dl_phdr_info, usize, *mut c_void) -> c_int;

/// Older and other unwinders search this list instead. Each area follows the real modules.
#[unsafe(no_mangle)]
extern "C" fn dl_iterate_phdr(visit: Visitor, data: *mut c_void) -> c_int {
    static REAL: Next = Next::new("dl_iterate_phdr");
    // SAFETY: glibc has it, with this type.
    let mut result =
        unsafe { REAL.function::<extern "C" fn(Visitor, *mut c_void) -> c_int>() }(visit, data);
    let mut areas = area::all();
    while let Some(area) = areas.next().filter(|_| result == 0) {
        let size = area.len() as u64;
        let header = |p_type, p_flags| Elf64_Phdr {
            p_type,
            p_flags,
            p_offset: 0,
            p_vaddr: 0,
            p_paddr: 0,
            p_filesz: size,
            p_memsz: size,
            p_align: 8,
        };
        let headers = [
            header(libc::PT_LOAD, libc::PF_R | libc::PF_X),
            header(libc::PT_GNU_EH_FRAME, libc::PF_R),
        ];
        let mut info = dl_phdr_info {
            dlpi_addr: area.start as u64,
            dlpi_name: c"[stackable]".as_ptr(),
            dlpi_phdr: headers.as_ptr(),
            dlpi_phnum: headers.len() as u16,
            dlpi_adds: 0,
            dlpi_subs: 0,
            dlpi_tls_modid: 0,
            dlpi_tls_data: std::ptr::null_mut(),
        };
        // The short size keeps unwinders from caching these headers, which do not last.
        result = visit(
            &mut info,
            std::mem::offset_of!(dl_phdr_info, dlpi_adds),
            data,
        );
    }
    result
}

/// A personality routine sets the landing pad with this. Control must land in the translation.
#[unsafe(no_mangle)]
extern "C" fn _Unwind_SetIP(context: *mut c_void, landing_pad: usize) {
    static REAL: Next = Next::new("_Unwind_SetIP");
    local().leave_faulted_hook();
    let resumed = translate::resumption(landing_pad).unwrap_or(landing_pad);
    local().lose();
    // SAFETY: the shim links with libgcc_s, which has it with this type.
    unsafe { REAL.function::<extern "C" fn(*mut c_void, usize)>()(context, resumed) }
}

type Tracer = extern "C" fn(*mut c_void, *mut c_void) -> c_int;

/// Calls `visit` with the context and the return address of each of the program's own frames.
fn trace(mut visit: &mut dyn FnMut(*mut c_void, usize) -> c_int) -> c_int {
    static REAL: Next = Next::new("_Unwind_Backtrace");
    static GET_IP: Next = Next::new("_Unwind_GetIP");
    struct Trace<'a, 'b>(&'a mut &'b mut dyn FnMut(*mut c_void, usize) -> c_int, bool);

    extern "C" fn filter(context: *mut c_void, state: *mut c_void) -> c_int {
        // SAFETY: the state is the one below, and libgcc_s has the function with this type.
        let (Trace(visit, after_marker), address) = unsafe {
            (
                &mut *state.cast::<Trace>(),
                GET_IP.function::<extern "C" fn(*mut c_void) -> usize>()(context),
            )
        };
        let is_marker = area::original_return(address).is_some();
        // A marker's unwind rule gives an address inside the call.
        let return_address = address + usize::from(std::mem::replace(after_marker, is_marker));
        if area::holding(address).is_some() || lifecycle::is_in_shim(address) {
            0
        } else {
            visit(context, return_address)
        }
    }

    let mut state = Trace(&mut visit, false);
    // SAFETY: libgcc_s has it, with this type.
    unsafe {
        REAL.function::<extern "C" fn(Tracer, *mut c_void) -> c_int>()(
            filter,
            (&raw mut state).cast(),
        )
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Backtrace(visit: Tracer, data: *mut c_void) -> c_int {
    trace(&mut |context, _| visit(context, data))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn backtrace(addresses: *mut usize, size: c_int) -> c_int {
    const END_OF_STACK: c_int = 5;
    let mut count = 0;
    trace(&mut |_, address| {
        if count >= size || address == 0 {
            return END_OF_STACK;
        }
        // SAFETY: the caller's array has room for `size` addresses.
        unsafe { addresses.add(count as usize).write(address) };
        count += 1;
        0
    });
    count
}
