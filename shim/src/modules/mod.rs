//! The loaded modules: the executable and its libraries.

pub mod cfi;
pub mod elf;
pub mod next;
mod role;

use crate::code::area::Area;
use crate::settings::settings;
use crate::system::{kernel, memory};
use crate::translate::cache::{Cache, Point};
use crate::{recording, status};
use cfi::Cfi;
use elf::{Elf, Segment};
use next::{FoundObject, Next};
use stackable_format::{self as format, Place, Role};
use std::ops::Range;

static MALLOC: Next = Next::new("malloc");
const BUILD_ID: usize = 32;

/// The last part of a path.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

/// The executable's path. The kernel names the loader instead if that was run as a command.
pub fn program_path() -> Vec<u8> {
    // SAFETY: the auxiliary vector is always there, and its file name is a string.
    unsafe {
        match (
            libc::getauxval(libc::AT_BASE),
            libc::getauxval(libc::AT_EXECFN),
        ) {
            (0, name @ 1..) => kernel::absolute(std::ffi::CStr::from_ptr(name as _).to_bytes()),
            _ => kernel::read_link(c"/proc/self/exe").unwrap_or_default(),
        }
    }
}

pub struct Module {
    pub id: u32,
    pub elf: Elf,
    pub path: Vec<u8>,
    pub role: Role,
    pub range: Range<usize>,
    pub segments: Vec<Segment>,
    /// Room for the shim's code for this module, if there was any within reach.
    pub area: Option<Area>,
    pub cache: Cache,
    /// The loader may bind to its symbols: it is not in a namespace of `dlmopen`, nor has it run
    /// its destructors, after which another thread may unmap it at any moment.
    pub searchable: bool,
    cfi: Option<Option<Cfi>>,
}

impl Module {
    /// `unused` says that none of the module's code can be running.
    pub fn new(id: u32, found: &FoundObject, unused: bool) -> Module {
        // SAFETY: glibc has just named this module, and modules are retired when unloaded.
        let elf = unsafe { Elf::new(found.link_map) };
        let is_program = Elf::all().next() == Some(elf);
        let (path, start) = if is_program {
            // glibc gives only one segment of an executable that has holes between them.
            // SAFETY: the kernel's auxiliary vector is always there.
            let headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
            (program_path(), headers & !(memory::PAGE - 1))
        } else if elf.name().contains(&b'/') {
            (kernel::absolute(elf.name()), found.start)
        } else {
            (elf.name().to_vec(), found.start)
        };
        // SAFETY: as above.
        let segments = unsafe { elf::segments(start, elf.bias()) };
        let loaded = segments
            .iter()
            .filter(|segment| segment.kind == libc::PT_LOAD);
        let range = loaded.fold(found.start..found.end, |all, Segment { range, .. }| {
            all.start.min(range.start)..all.end.max(range.end)
        });
        let has_tables = segments
            .iter()
            .any(|segment| segment.kind == libc::PT_GNU_EH_FRAME);
        // The list of modules is safe to read only while no other thread can be changing it.
        let searchable = unused && Elf::all().any(|other| other == elf);
        let has_functions =
            has_tables || is_program || elf.symbols().any(|symbol| symbol.is_function());
        let role = role::role(&role::Facts {
            path: &path,
            is_shim: next::is_shim(elf),
            is_program,
            serves_malloc: range.contains(&MALLOC.address()),
            named_native: settings().names_native(&path),
            patchable: !status::counting() || searchable && has_tables || !has_functions,
            defines: &|name| elf.symbol(name.as_bytes()).is_some(),
        });
        Module {
            id,
            elf,
            path,
            role,
            range,
            segments,
            area: None,
            cache: Cache::default(),
            searchable,
            cfi: None,
        }
    }

    pub fn is_program(&self) -> bool {
        self.elf.name().is_empty()
    }

    pub fn file_name(&self) -> &[u8] {
        file_name(&self.path)
    }

    pub fn starts_function(&mut self, address: usize) -> bool {
        self.cfi()
            .and_then(|cfi| cfi.callable(cfi.number_of(address)?))
            .is_some()
    }

    /// The address of a `ret` that can stand in for a return address in this module. `_fini` has no
    /// unwind table, so an unwinder that gets there stops instead of going astray.
    pub fn borrow_return(&mut self) -> Option<usize> {
        if self.cache.borrowed_return == 0 {
            const RET: u8 = 0xc3;
            let text = self
                .segments(libc::PT_LOAD, libc::PF_X)
                .map(|segment| segment.range.start);
            let found = self.elf.fini().into_iter().chain(text).find_map(|start| {
                Some(
                    start
                        + self
                            .bytes_from(start)?
                            .iter()
                            .position(|&byte| byte == RET)?,
                )
            });
            self.cache.borrowed_return = found?;
        }
        Some(self.cache.borrowed_return)
    }

    /// The last point at or before an address, if that lies in a translation.
    pub fn point_before(&self, translated: usize) -> Option<Point> {
        self.cache.point_before(translated).filter(|_| {
            self.area
                .as_ref()
                .is_some_and(|area| translated < area.next())
        })
    }

    pub fn place(&self, address: usize) -> Place {
        Place::new(self.id, address.wrapping_sub(self.elf.bias()) as u64)
    }

    /// The segments of one kind that have all of `flags`.
    pub fn segments(&self, kind: u32, flags: u32) -> impl Iterator<Item = &Segment> {
        self.segments
            .iter()
            .filter(move |each| each.kind == kind && each.flags & flags == flags)
    }

    /// Its memory from `address` to the end of that segment.
    pub fn bytes_from(&self, address: usize) -> Option<&'static [u8]> {
        let segment = self
            .segments(libc::PT_LOAD, libc::PF_R)
            .find(|each| each.range.contains(&address))?;
        // SAFETY: a readable segment of a module that is loaded.
        Some(unsafe { memory::bytes(address..segment.range.end) })
    }

    /// Its unwind tables, read when first needed.
    pub fn cfi(&mut self) -> Option<&mut Cfi> {
        if self.cfi.is_none() {
            let header = self.segments(libc::PT_GNU_EH_FRAME, 0).next();
            let header = header.and_then(|segment| self.bytes_from(segment.range.start));
            self.cfi = Some(header.and_then(|header| Cfi::new(header, |at| self.bytes_from(at))));
        }
        self.cfi.as_mut()?.as_mut()
    }

    /// As much of it as a record holds; empty if it has none.
    pub fn build_id(&self) -> &[u8] {
        let id = self.segments(libc::PT_NOTE, 0).find_map(|notes| {
            elf::build_id(
                self.bytes_from(notes.range.start)?
                    .get(..notes.range.len())?,
            )
        });
        id.map_or(&[], |id| &id[..id.len().min(BUILD_ID)])
    }

    /// Writes its record.
    pub fn announce(&self) {
        let (mut build_id, length) = ([0; BUILD_ID], self.build_id().len());
        build_id[..length].copy_from_slice(self.build_id());
        let record = format::Module {
            id: self.id,
            role: self.role as u8,
            is_program: self.is_program().into(),
            build_id_length: length as u8,
            reserved: 0,
            build_id,
        };
        recording::add(record, &self.path);
    }
}
