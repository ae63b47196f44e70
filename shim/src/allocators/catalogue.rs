//! The allocators that are known by their symbols.

use crate::objects::record::traits::POINTER_FREE;
use stackable_format::allocators::Verb;

/// What an entry does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Alloc,
    /// The same, of whole pages.
    AllocPages,
    /// It returns a copy of a string.
    Text,
    Realloc,
    /// It changes a block's size in place, and returns the size that it has.
    Resize,
    Free,
    Reset,
    /// It answers a question about a block. Only a process with regions has it diverted.
    Asks,
    /// The rest are the collector's. This one's second argument is a kind.
    AllocKind,
    /// It returns a list of blocks; with `out`, of the kind in its second argument.
    Batch,
    /// It returns an object whose type is its second argument, which the collector keeps.
    AllocTyped,
    /// The same, and that argument is the object's finalizer.
    AllocFinalized,
    /// The collector will act on the death of every object of the kind in its first argument.
    Disclaims,
    /// It stores its second argument at its first.
    Stores,
    /// It hands its arguments to glibc's function of that name.
    Wraps,
    /// It takes roots away. Only a process with regions has it diverted.
    DropsRoots,
    /// The collector will act on the death of these arguments; one bit each.
    Keeps(u8),
    /// It only has to run as native code, as all of a shared collector does.
    Collects,
}

impl From<Verb> for Action {
    fn from(verb: Verb) -> Action {
        match verb {
            Verb::Alloc => Action::Alloc,
            Verb::Realloc => Action::Realloc,
            Verb::Free => Action::Free,
            Verb::Reset => Action::Reset,
        }
    }
}

/// How an allocator gets its memory, and takes it back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// From the kernel; a block from one such entry may be freed by any other.
    Heap,
    /// From the kernel, and takes it back unannounced.
    Collector,
    /// From anywhere, other allocators' blocks included.
    Pool,
}

/// Entries with one action and the same traits, as signatures with spaces between them.
pub type Row = (Action, u8, &'static str);

pub struct Family {
    /// A module has the family if it defines one of these, after one of the prefixes.
    pub markers: &'static [&'static str],
    pub prefixes: &'static [&'static str],
    pub kind: Kind,
    pub rows: &'static [Row],
}

use Action::*;

const C_ROWS: &[Row] = &[
    (
        Alloc,
        0,
        "malloc|valloc(size) calloc(count,size) memalign|aligned_alloc(_,size) posix_memalign(out,_,size)",
    ),
    (AllocPages, 0, "pvalloc(size)"),
    (
        Realloc,
        0,
        "realloc(block,size) reallocarray(block,count,size)",
    ),
    (Free, 0, "free|cfree|free_sized|free_aligned_sized(block)"),
];

pub const C: Family = Family {
    markers: &["malloc"],
    prefixes: &[""],
    kind: Kind::Pool,
    rows: C_ROWS,
};

pub const NEW: Family = Family {
    markers: &["_Znwm", "_Znam", "_ZnwmSt11align_val_t"],
    prefixes: &[""],
    kind: Kind::Pool,
    rows: &[
        (
            Alloc,
            0,
            "_Znwm|_Znam|_ZnwmRKSt9nothrow_t|_ZnamRKSt9nothrow_t(size) \
             _ZnwmSt11align_val_t|_ZnamSt11align_val_t(size) \
             _ZnwmSt11align_val_tRKSt9nothrow_t|_ZnamSt11align_val_tRKSt9nothrow_t(size)",
        ),
        (
            Free,
            0,
            "_ZdlPv|_ZdaPv|_ZdlPvm|_ZdaPvm|_ZdlPvRKSt9nothrow_t|_ZdaPvRKSt9nothrow_t(block) \
             _ZdlPvSt11align_val_t|_ZdaPvSt11align_val_t|_ZdlPvmSt11align_val_t|_ZdaPvmSt11align_val_t(block) \
             _ZdlPvSt11align_val_tRKSt9nothrow_t|_ZdaPvSt11align_val_tRKSt9nothrow_t(block)",
        ),
    ],
};

pub const RUST: Family = Family {
    markers: &["__rust_alloc"],
    prefixes: &[""],
    kind: Kind::Pool,
    rows: &[
        (Alloc, 0, "__rust_alloc|__rust_alloc_zeroed(size)"),
        (Realloc, 0, "__rust_realloc(block,_,_,size)"),
        (Free, 0, "__rust_dealloc(block)"),
    ],
};

const JEMALLOC: Family = Family {
    markers: &["mallocx"],
    prefixes: &["", "je_", "_rjem_"],
    kind: Kind::Heap,
    rows: &[
        (Alloc, 0, "mallocx(size)"),
        (Realloc, 0, "rallocx(block,size)"),
        (Resize, 0, "xallocx(block,size)"),
        (Free, 0, "dallocx|sdallocx(block)"),
        (Asks, 0, "sallocx|malloc_usable_size(block)"),
    ],
};

/// Where a heap's standard entries have a prefix.
const PREFIXED: [Family; 2] = [
    Family {
        markers: &["malloc"],
        prefixes: &["je_", "_rjem_"],
        kind: Kind::Heap,
        rows: C_ROWS,
    },
    Family {
        markers: &["malloc_size"],
        prefixes: &["tc_"],
        kind: Kind::Heap,
        rows: C_ROWS,
    },
];

const TCMALLOC: Family = Family {
    markers: &["malloc_size"],
    prefixes: &["tc_"],
    kind: Kind::Heap,
    rows: &[
        (Asks, 0, "malloc_size(block)"),
        (
            Alloc,
            0,
            "malloc_skip_new_handler|new|new_nothrow|new_aligned|new_aligned_nothrow(size) \
             newarray|newarray_nothrow|newarray_aligned|newarray_aligned_nothrow(size)",
        ),
        (
            Free,
            0,
            "delete|delete_sized|delete_nothrow|delete_aligned|delete_sized_aligned|delete_aligned_nothrow(block) \
             deletearray|deletearray_sized|deletearray_nothrow|deletearray_aligned(block) \
             deletearray_sized_aligned|deletearray_aligned_nothrow(block)",
        ),
    ],
};

const MIMALLOC: Family = Family {
    markers: &["malloc_aligned", "heap_malloc", "zalloc_aligned"],
    prefixes: &["mi_"],
    kind: Kind::Heap,
    rows: &[
        (
            Alloc,
            0,
            "malloc|zalloc|malloc_small|zalloc_small|valloc|new|new_nothrow|new_aligned|new_aligned_nothrow(size) \
             malloc_aligned|zalloc_aligned|malloc_aligned_at|zalloc_aligned_at(size) \
             calloc|mallocn|new_n|calloc_aligned|calloc_aligned_at(count,size) \
             memalign|aligned_alloc(_,size) posix_memalign(out,_,size) \
             heap_malloc|heap_zalloc|heap_malloc_small|heap_alloc_new|heap_malloc_aligned(_,size) \
             heap_zalloc_aligned|heap_malloc_aligned_at|heap_zalloc_aligned_at(_,size) \
             heap_calloc|heap_mallocn|heap_alloc_new_n|heap_calloc_aligned|heap_calloc_aligned_at(_,count,size)",
        ),
        (AllocPages, 0, "pvalloc(size)"),
        (Asks, 0, "usable_size|malloc_size|malloc_usable_size(block)"),
        (Text, 0, "strdup|strndup|mbsdup|heap_strdup|heap_strndup()"),
        (
            Realloc,
            0,
            "realloc|reallocf|rezalloc|expand|_expand|new_realloc|realloc_aligned|rezalloc_aligned(block,size) \
             realloc_aligned_at|rezalloc_aligned_at(block,size) \
             reallocn|recalloc|reallocarray|new_reallocn|recalloc_aligned|recalloc_aligned_at(block,count,size) \
             aligned_recalloc|aligned_offset_recalloc(block,count,size) \
             heap_realloc|heap_reallocf|heap_rezalloc|heap_realloc_aligned|heap_rezalloc_aligned(_,block,size) \
             heap_realloc_aligned_at|heap_rezalloc_aligned_at(_,block,size) \
             heap_reallocn|heap_recalloc|heap_recalloc_aligned|heap_recalloc_aligned_at(_,block,count,size)",
        ),
        (
            Free,
            0,
            "free|cfree|free_size|free_aligned|free_size_aligned(block)",
        ),
    ],
};

pub const BOEHM: Family = Family {
    markers: &["malloc"],
    prefixes: &["GC_"],
    kind: Kind::Collector,
    rows: &[
        (
            Alloc,
            0,
            "malloc|malloc_ignore_off_page|malloc_stubborn|malloc_uncollectable(size) \
             malloc_explicitly_typed|malloc_explicitly_typed_ignore_off_page(size) \
             debug_malloc_replacement(size) \
             debug_malloc|debug_malloc_ignore_off_page|debug_malloc_stubborn|debug_malloc_uncollectable(size) \
             calloc_explicitly_typed(count,size) memalign(_,size) posix_memalign(out,_,size)",
        ),
        (
            Alloc,
            POINTER_FREE,
            "malloc_atomic|malloc_atomic_ignore_off_page|malloc_atomic_uncollectable(size) \
             debug_malloc_atomic|debug_malloc_atomic_ignore_off_page|debug_malloc_atomic_uncollectable(size)",
        ),
        (
            AllocKind,
            0,
            "malloc_kind|malloc_kind_global|generic_malloc|generic_malloc_ignore_off_page(size) \
             generic_malloc_uncollectable|generic_or_special_malloc|debug_generic_or_special_malloc(size)",
        ),
        (
            AllocTyped,
            0,
            "gcj_malloc|gcj_malloc_ignore_off_page|debug_gcj_malloc(size)",
        ),
        (AllocFinalized, 0, "finalized_malloc(size)"),
        (Disclaims, 0, "register_disclaim_proc()"),
        (Stores, 0, "ptr_store_and_dirty|debug_ptr_store_and_dirty()"),
        (Wraps, 0, "pthread_create|pthread_exit|pthread_cancel()"),
        (DropsRoots, 0, "clear_roots|remove_roots()"),
        (
            Batch,
            0,
            "malloc_many(size) generic_malloc_many(size,_,out)",
        ),
        (
            Text,
            POINTER_FREE,
            "strdup|strndup|debug_strdup|debug_strndup()",
        ),
        (
            Realloc,
            0,
            "realloc|debug_realloc|debug_realloc_replacement(block,size)",
        ),
        (Free, 0, "free|debug_free(block)"),
        (
            Asks,
            0,
            "size|base|is_heap_ptr|is_visible|get_kind_and_size(block) \
             is_marked|set_mark_bit|clear_mark_bit(block)",
        ),
        (
            Keeps(0b101),
            0,
            "register_finalizer|register_finalizer_no_order|register_finalizer_ignore_self() \
             register_finalizer_unreachable|debug_register_finalizer|debug_register_finalizer_no_order() \
             debug_register_finalizer_ignore_self|debug_register_finalizer_unreachable()",
        ),
        (
            Keeps(0b11),
            0,
            "general_register_disappearing_link|register_long_link|move_disappearing_link|move_long_link()",
        ),
        (Keeps(1), 0, "register_disappearing_link|toggleref_add()"),
        (
            Collects,
            0,
            "gcollect|gcollect_and_unmap|try_to_collect|collect_a_little()",
        ),
    ],
};

/// The allocators that are libraries of their own, or are linked in whole.
pub fn libraries() -> impl Iterator<Item = &'static Family> {
    [&JEMALLOC, &TCMALLOC, &MIMALLOC, &BOEHM]
        .into_iter()
        .chain(&PREFIXED)
}

#[cfg(test)]
mod tests {
    use super::*;
    use stackable_format::allocators::Signature;

    #[test]
    fn every_row_parses_and_has_the_arguments_of_its_action() {
        for family in libraries().chain([&C, &NEW, &RUST]) {
            for &(action, _, signatures) in family.rows {
                for text in signatures.split_whitespace() {
                    let given = Signature::parse(text, "").unwrap().arguments;
                    let sized = matches!(action, Alloc | AllocPages | AllocKind | AllocTyped)
                        || matches!(action, AllocFinalized | Batch | Realloc | Resize);
                    assert_eq!(given.size.is_some(), sized, "{text}");
                    let takes_block = matches!(action, Realloc | Resize | Free | Asks);
                    assert_eq!(given.block.is_some(), takes_block, "{text}");
                }
            }
        }
    }
}
