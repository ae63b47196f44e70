//! The distinct modules of a run, and their files, each opened when it is first needed.

use crate::Defect;
use crate::intern::Interner;
use crate::profile::{FileFault, Module};
use crate::recording::Recording;
use crate::symbols::Image;
use rustc_hash::FxHashMap;
use stackable_format::Role;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

/// From the ids that one process gave its modules to their indexes in the run.
pub type Loaded = FxHashMap<u32, u32>;

pub struct Modules {
    entries: Vec<Entry>,
    recorded: Option<SystemTime>,
}

struct Entry {
    module: Module,
    path: PathBuf,
    is_runtime: bool,
    image: OnceLock<Result<Image, FileFault>>,
}

impl Modules {
    /// Also returns what each process loaded.
    pub fn new(
        recording: &Recording,
        recorded: Option<SystemTime>,
    ) -> Result<(Modules, Vec<Loaded>), Defect> {
        let mut distinct = Interner::default();
        let mut loaded = Vec::new();
        for records in &recording.processes {
            let mut ids = Loaded::default();
            for (module, path) in &records.modules {
                let build_id = module.build_id.get(..module.build_id_length.into());
                let (build_id, role) = (build_id.zip(Role::from_code(module.role)))
                    .ok_or(Defect::Corrupt("a module has a bad record"))?;
                ids.insert(
                    module.id,
                    distinct.id((path, build_id, role, module.is_program != 0)),
                );
            }
            loaded.push(ids);
        }
        let entries =
            distinct
                .into_values()
                .into_iter()
                .map(|(path, build_id, role, is_program)| {
                    let module = Module {
                        path: String::from_utf8_lossy(path).into_owned(),
                        build_id: build_id.to_vec(),
                        role,
                        is_program,
                        is_rust: false,
                        fault: None,
                    };
                    let path = OsStr::from_bytes(path).into();
                    Entry {
                        is_runtime: module.is_runtime(),
                        module,
                        path,
                        image: OnceLock::new(),
                    }
                });
        Ok((
            Modules {
                entries: entries.collect(),
                recorded,
            },
            loaded,
        ))
    }

    pub fn ids(&self) -> std::ops::Range<u32> {
        0..self.entries.len() as u32
    }

    pub fn module(&self, id: u32) -> &Module {
        &self.entries[id as usize].module
    }

    pub fn path(&self, id: u32) -> &Path {
        &self.entries[id as usize].path
    }

    pub fn is_runtime(&self, id: u32) -> bool {
        self.entries[id as usize].is_runtime
    }

    /// A runtime never owns an object while user code is on the stack, so its DWARF stays unread.
    pub fn image(&self, id: u32) -> Option<&Image> {
        let Entry {
            module,
            path,
            is_runtime,
            image,
        } = &self.entries[id as usize];
        let open = || Image::open(path, &module.build_id, self.recorded, !is_runtime);
        image.get_or_init(open).as_ref().ok()
    }

    /// The modules as the profile keeps them.
    pub fn describe(&self, has_bad_dwarf: impl Fn(u32) -> bool) -> Vec<Module> {
        let describe = |(id, entry): (u32, &Entry)| {
            let fault = entry
                .image
                .get()
                .and_then(|image| image.as_ref().err().copied());
            let fault = fault.or(has_bad_dwarf(id).then_some(FileFault::BadDebugInfo));
            Module {
                is_rust: matches!(entry.image.get(), Some(Ok(image)) if image.is_rust),
                fault,
                ..entry.module.clone()
            }
        };
        (0..).zip(&self.entries).map(describe).collect()
    }
}
