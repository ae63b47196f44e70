//! The records of one process.

use crate::Record;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Declares an enum that records store as a byte.
macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$each])* $variant = $code,)* }

        impl $name {
            /// The variant that a stored byte stands for.
            pub const fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

/// Declares a record. None has padding, and each is a multiple of 8 bytes long.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident = $kind:literal { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C)]
        pub struct $name { $($fields)* }

        impl Record for $name {
            const KIND: u32 = $kind;
        }
    };
}
pub(crate) use record;

/// An original (never translated) return address: a module and a virtual address in its ELF file.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(transparent)]
pub struct Place(pub u64);

impl Place {
    /// Generated code, or no place at all. Module ids start at 1.
    pub const UNKNOWN: Place = Place(0);
    const OFFSET_BITS: u32 = 40;

    /// The place at `offset` in the module with that id.
    pub const fn new(module: u32, offset: u64) -> Place {
        Place((module as u64) << Self::OFFSET_BITS | offset & ((1 << Self::OFFSET_BITS) - 1))
    }

    /// A [`Module::id`], or 0.
    pub const fn module(self) -> u32 {
        (self.0 >> Self::OFFSET_BITS) as u32
    }

    /// The address as the module's ELF file numbers it.
    pub const fn offset(self) -> u64 {
        self.0 & ((1 << Self::OFFSET_BITS) - 1)
    }
}

coded! {
    /// Why the shim stopped recording before the process ended.
    Stop {
        /// It did not.
        None = 0,
        /// The recording could not grow: a full disk, a size limit or a lost permission.
        File = 1,
        /// The shim's tables ran out of memory or address space.
        Memory = 2,
        /// The shim could not make or place its own machine code.
        Code = 3,
    }
}

record! {
    /// The first record of a process. Its text is the path of the executable. A forked child
    /// writes nothing until it allocates.
    Process = 1 {
        /// Its id in the kernel.
        pub pid: u32,
        /// Its parent's.
        pub parent: u32,
        /// 1 if no references were counted.
        pub quick: u8,
        /// 1 if the table of native functions was ignored.
        pub strict_native: u8,
        /// 1 once it has reached `exit` or `_exit` and, unless quick, finished the scan at exit.
        /// Without this every counted death is only optimistic.
        pub finished: u8,
        /// A [`Stop`].
        pub stop: u8,
        /// 1 if the executable defines `malloc` itself, and the shim could not divert it.
        pub own_malloc: u8,
        /// 1 if it was made by `fork` and has not called `exec`.
        pub forked: u8,
        /// 1 if a limit on address space left some memory without a shadow. Objects there, and
        /// objects stored there, were not seen to end.
        pub out_of_shadow: u8,
        /// Zero.
        pub reserved: u8,
    }
}

coded! {
    /// How the shim treats a module's code.
    Role {
        /// Its stores are counted, or would be but for the quick mode.
        Watched = 0,
        /// glibc, its loader, libgcc_s or the vDSO.
        Runtime = 1,
        /// A library that serves `malloc` or `GC_malloc`.
        Allocator = 2,
        /// The shim. Reports show none of its frames.
        Shim = 3,
        /// Native at the user's wish.
        Named = 4,
        /// Native because it cannot be translated safely.
        Untranslatable = 5,
    }
}

record! {
    /// A loaded ELF file. Its text is its absolute path. Each load has a new id.
    Module = 2 {
        /// What places call it; from 1.
        pub id: u32,
        /// A [`Role`].
        pub role: u8,
        /// 1 for the executable.
        pub is_program: u8,
        /// How much of `build_id` is used; 0 if it has none.
        pub build_id_length: u8,
        /// Zero.
        pub reserved: u8,
        /// The start of its GNU build id.
        pub build_id: [u8; 32],
    }
}

record! {
    /// A node in a tree of calling contexts. From an object's context, parents give its *chain*:
    /// index 0 is the return address of the call to the allocator, index 1 that of the call to
    /// the function which made that call, and so on. Threads have trees of their own, so equal
    /// chains may have several ids.
    Context = 3 {
        /// What other records call it; from 1, and above its parent's.
        pub id: u32,
        /// The next frame out, or 0.
        pub parent: u32,
        /// The return address in this frame.
        pub place: Place,
        /// 1 if frames were left out between this frame and its parent: those of a recursion or, in
        /// a crowded tree, any. A chain is always a subsequence of the real stack.
        pub gap: u8,
        /// In an outermost frame, 1 if its caller could not be followed: code without unwind
        /// tables, a signal or the start of a fiber. 0 at the start of a thread.
        pub cut: u8,
        /// Zero.
        pub reserved: [u8; 6],
    }
}

/// The number of classes in [`Births::lifetimes`].
pub const LIFETIME_CLASSES: usize = 12;

/// The class of a lifetime, which is the number of later births on the object's stack that it
/// lived to see. Class `n` holds lifetimes below `4^n`, and the last all longer ones too.
pub const fn lifetime_class(lifetime: u64) -> usize {
    let class: usize = (u64::BITS + 1 - lifetime.leading_zeros()) as usize / 2;
    if class < LIFETIME_CLASSES {
        class
    } else {
        LIFETIME_CLASSES - 1
    }
}

record! {
    /// The objects born in one context. Other threads add records of their own for what they do to
    /// those objects, with `objects` 0: add counts with wrapping, and take the greatest peak.
    Births = 7 {
        /// A [`Context::id`].
        pub context: u32,
        /// The most that were alive at once.
        pub peak_live: u32,
        /// The most that were alive at once among those born at one depth of the real stack. It
        /// bounds one call of any frame that has no gap between it and the allocator.
        pub peak_live_at_depth: u32,
        /// The most machine frames that the real stack had at a birth. It passes the length of the
        /// chain by the frames that the gaps leave out.
        pub deepest: u32,
        /// How many were born.
        pub objects: u64,
        /// The first one's size. It is the largest size of each object that no [`Sizes`] counts.
        pub usual_size: u64,
        /// Objects by the [`lifetime_class`] of their death. A revived object may count twice.
        pub lifetimes: [u64; LIFETIME_CLASSES],
        /// Calls of `realloc` on them.
        pub reallocations: u64,
        /// How many were revived.
        pub revived: u64,
        /// The bytes of stack that were left at the deepest birth, or 0 if that is not known.
        pub stack_room: u64,
        /// The number of births on their stack before the latest death.
        pub last_death: u64,
    }
}

/// The number of classes in [`Sizes::objects`].
pub const SIZE_CLASSES: usize = 64;

/// The class of a size. Classes are 8 bytes wide up to 64, and then there are four to a doubling.
/// The last one has no upper limit.
pub const fn size_class(size: u64) -> usize {
    let below: u64 = size.saturating_sub(1);
    let shift: u32 = (below | 32).ilog2() - 2;
    let class: usize = (shift as usize - 3) * 4 + (below >> shift) as usize;
    if class < SIZE_CLASSES {
        class
    } else {
        SIZE_CLASSES - 1
    }
}

/// The largest size in a class.
pub const fn size_class_limit(class: usize) -> u64 {
    match class {
        0..8 => (class as u64 + 1) * 8,
        _ if class < SIZE_CLASSES - 1 => (class as u64 % 4 + 5) << (class / 4 + 2),
        _ => u64::MAX,
    }
}

record! {
    /// The objects of one context whose largest size is not its [`Births::usual_size`]. A context
    /// may have none of these, or several: add counts with wrapping, and take the extremes.
    Sizes = 8 {
        /// A [`Context::id`].
        pub context: u32,
        /// Zero.
        pub reserved: u32,
        /// The sum of their largest sizes.
        pub bytes: u64,
        /// The least size at birth; `u64::MAX` if there is none.
        pub min_size: u64,
        /// The largest size that any had.
        pub max_size: u64,
        /// Objects by the [`size_class`] of their largest size.
        pub objects: [u64; SIZE_CLASSES],
    }
}

coded! {
    /// How an object ended.
    Ending {
        /// By `free`.
        Freed = 0,
        /// By losing its last reference, cycles included.
        Counted = 1,
        /// It was found unreachable at exit, but nothing shows since when. It is collectible, and
        /// has no home.
        Unreachable = 2,
        /// It was found alive at exit, and has no home.
        Alive = 3,
    }
}

coded! {
    /// The farthest place that ever held an object, nearest first.
    Escape {
        /// None was seen.
        Unknown = 0,
        /// A return register, or the frame of a caller.
        Returned = 1,
        /// Another object.
        Heap = 2,
        /// A global, a thread-local, or memory that the program mapped itself.
        Global = 3,
        /// Another thread.
        Thread = 4,
    }
}

/// Bits of [`Fate::doubts`]. Any of them makes a death only optimistic.
pub mod doubt {
    /// The object was an argument of a native function that may keep it.
    pub const HANDED: u8 = 1;
    /// The death is counted, and native code could have reached the object.
    pub const NATIVE_REACH: u8 = 2;
    /// The death is counted and another thread or fiber could have loaded the object, or it was
    /// freed on another thread.
    pub const SHARED: u8 = 4;
}

/// Bits of [`Fate::notes`].
pub mod note {
    /// The home is one of the frames of a recursion that the chain leaves out. It is no farther
    /// out than the frame at [`Fate::home`](super::Fate::home), and says nothing of inlined calls.
    pub const FOLDED_HOME: u8 = 1;
    /// Another object was born in the same context, at the same depth, while this one lived.
    pub const SECOND_BIRTH: u8 = 2;
    /// The death is counted. As its home returned, `rax` held this object or one that kept it
    /// alive, and no caller used that. If the function has a result, the object was returned.
    pub const WITH_RESULT: u8 = 4;
    /// The same for `rdx`, and a function whose result takes two registers.
    pub const WITH_SECOND_RESULT: u8 = 8;
}

/// [`Fate::home`] of an object that outlived every frame that could be followed, or has no home.
/// The outermost frame of a chain is never a home, since its end cannot be seen.
pub const NO_HOME: u32 = u32::MAX;

record! {
    /// Objects of one context that ended in the same way. Add equal fates with wrapping: a revival
    /// takes a death back by adding -1. Objects born but in no fate were not seen to end.
    Fate = 5 {
        /// A [`Context::id`].
        pub context: u32,
        /// The index in the chain of the machine frame that was their home, or [`NO_HOME`].
        pub home: u32,
        /// The return address in the home frame at the `free`. Unknown if the death is counted, if
        /// it came from another stack, or if the home frame jumped to `free`. After a tail call
        /// it lies in another function than the frame had at the birth.
        pub at: Place,
        /// An [`Ending`].
        pub ending: u8,
        /// An [`Escape`].
        pub escape: u8,
        /// Bits of [`doubt`].
        pub doubts: u8,
        /// Bits of [`note`].
        pub notes: u8,
        /// The [`NativeCall::id`] behind a native doubt, or 0.
        pub native_call: u32,
        /// How many ended so.
        pub objects: u64,
    }
}

record! {
    /// A native function that watched code called. Its text is its symbol, possibly mangled, or a
    /// description such as `generated code`.
    NativeCall = 6 {
        /// What fates call it; from 1.
        pub id: u32,
        /// Zero.
        pub reserved: u32,
    }
}

coded! {
    /// What a [`Witness`] saw happen to an object.
    Event {
        /// It was freed.
        Freed = 0,
        /// It was stored in a frame older than its home: through an out-parameter, say.
        StoredInFrame = 1,
        /// It was stored in an object that was born after it.
        StoredInYounger = 2,
        /// It was stored in an object that was born before it, or on another stack.
        StoredInOlder = 3,
        /// It was stored in a global, a thread-local, or memory that the program mapped itself.
        StoredInGlobal = 4,
        /// It was an argument of a native function that may keep it.
        Handed = 5,
    }
}

record! {
    /// An example of something that happened to an object of a context, for explanations. Verdicts
    /// never rest on witnesses: a context has only a few, and may lack one for any event.
    Witness = 9 {
        /// The [`Context::id`] of the object's birth.
        pub context: u32,
        /// The [`Context::id`] of the event. Index 0 of its chain is the return address of the call
        /// to `free`, to the native function or to `memcpy`, or else one past the first byte of the
        /// store. The chain may stop short, with `cut` set.
        pub chain: u32,
        /// For a store in an object, the [`Context::id`] of that object's birth; else 0.
        pub holder: u32,
        /// For a `free`, the [`Fate::home`] of the object; else [`NO_HOME`].
        pub home: u32,
        /// For a store in a module's data, the slot's own address; else unknown.
        pub global: Place,
        /// For [`Event::Handed`], a [`NativeCall::id`]; else 0.
        pub native_call: u32,
        /// An [`Event`].
        pub event: u8,
        /// Zero.
        pub reserved: [u8; 3],
    }
}

coded! {
    /// What a [`Diversion`] says of a function.
    Sighting {
        /// Its calls are seen.
        Diverted = 0,
        /// It was found, but its calls cannot be seen.
        Refused = 1,
        /// The compiler has inlined it, so only some of its calls are seen.
        Inlined = 2,
        /// The compiler has made a variant of it, whose calls are not seen.
        Cloned = 3,
        /// The user named it as one that allocates.
        WantedAlloc = 4,
        /// The user named it as any other.
        Wanted = 5,
        /// The user named it, and it was called.
        Called = 6,
        /// What the user named as its size cannot be one.
        Misread = 7,
        /// The text is a description that could not be read.
        Unsound = 8,
    }
}

record! {
    /// Something about an entry of an allocator that the shim's exports do not stand before. Its
    /// text is the function's name.
    Diversion = 10 {
        /// The start of the function, or unknown.
        pub place: Place,
        /// A [`Sighting`].
        pub sighting: u8,
        /// 1 if the user named it.
        pub named: u8,
        /// The arguments that set the size of a block, one bit each.
        pub size_arguments: u8,
        /// Zero.
        pub reserved: [u8; 5],
    }
}

record! {
    /// What a garbage collector had handed out when the process ended. Each block counts with the
    /// size that the collector gave it, and again whenever a `realloc` moved it.
    Collected = 11 {
        /// The bytes of the blocks that the shim saw.
        pub seen: u64,
        /// The collector's own total.
        pub total: u64,
        /// How often it had collected.
        pub collections: u64,
        /// How long that had taken by its own clock; `u64::MAX` if it has none.
        pub milliseconds: u64,
    }
}

record! {
    /// The process started a program that will not load the shim. Its text is that file's name.
    Unrecorded = 12 {
        /// Zero.
        pub reserved: u64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_class_ends_at_its_limit() {
        let limits = [0, 7, 8, 11, 12, 62].map(size_class_limit);
        assert_eq!(limits, [8, 64, 80, 128, 160, 917_504]);
        for class in 0..SIZE_CLASSES - 1 {
            let limit = size_class_limit(class);
            assert_eq!([limit, limit + 1].map(size_class), [class, class + 1]);
        }
        assert_eq!([0, u64::MAX].map(size_class), [0, SIZE_CLASSES - 1]);
    }

    #[test]
    fn lifetime_classes_end_on_powers_of_four() {
        let classes = [0, 1, 3, 4, 15, 16, u64::MAX].map(lifetime_class);
        assert_eq!(classes, [0, 1, 1, 2, 2, 3, 11]);
    }

    #[test]
    fn a_place_keeps_both_parts() {
        let place = Place::new(70_000, 0x12_3456_789a);
        assert_eq!((place.module(), place.offset()), (70_000, 0x12_3456_789a));
    }
}
