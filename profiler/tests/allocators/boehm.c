// Each way to get an object from the collector, and to have it watch one.
#define GC_THREADS
#include <gc/gc.h>
#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <stdio.h>

#define CALLED __attribute__((noinline))
#define USE(block) __asm__ volatile("" : : "r"(block) : "memory")

void *lists[GC_TINY_FREELISTS], *batch, *kept[50], *link, *last, **holder;
GC_word type[2], layout;
int finalized, disclaimed;

CALLED void entries(void) {
    USE(GC_gcj_malloc(24, type)); // site: objects=50 bytes=1200 conservative=true
    USE(GC_malloc_explicitly_typed(32, layout)); // site: objects=50 bytes=1600 conservative=true
    USE(GC_calloc_explicitly_typed(3, 32, layout)); // site: objects=50 bytes=4800 conservative=true
    USE(GC_malloc_kind(10, GC_I_PTRFREE)); // site: objects=50 bytes=500 conservative=true
    USE(GC_generic_malloc(10, GC_I_NORMAL)); // site: objects=50 bytes=500 conservative=true
    USE(GC_malloc_ignore_off_page(9000)); // site: objects=50 conservative=true
    USE(GC_memalign(64, 40)); // site: objects=50 bytes=2000 conservative=true
    USE(GC_strndup("a long text", 6)); // site: objects=50 bytes=350 conservative=true
    void *block = GC_debug_malloc(8, GC_EXTRAS); // site: objects=50 max_size=300 conservative=true
    GC_debug_free(GC_debug_realloc(block, 300, GC_EXTRAS));
    GC_free(GC_malloc_uncollectable(12)); // site: objects=50 conservative=true
    USE(0);
}

CALLED void takes_and_drops(void) {
    void *cell;
    GC_MALLOC_WORDS(cell, 4, lists); // site: objects=50 bytes=1600 conservative=true
    USE(cell);
}

CALLED void takes_and_keeps(int index) {
    GC_MALLOC_WORDS(kept[index], 4, lists); // site: objects=50 optimistic=false alive_at_exit=50
}

CALLED void fetches_ahead(void) {
    if (!batch) batch = GC_malloc_many(24); // site: objects=50 optimistic=false
}

CALLED void uses_what_was_fetched(void) {
    void *cell = batch;
    batch = GC_NEXT(cell);
    USE(cell);
}

static void finalize(void *object, void *data) {
    finalized++;
    USE(GC_malloc(5)); // site: function=finalize conservative=true
}

static void disclaim(void *object, void *data) {}
static const struct GC_finalizer_closure closure = {disclaim, NULL};

CALLED void watched_by_the_collector(void) {
    void *data = GC_malloc(16); // site: objects=50 optimistic=false
    void **object = GC_malloc(16); // site: objects=50 optimistic=false
    *object = GC_malloc(16); // site: objects=50 stackable_objects=0
    GC_register_finalizer(object, finalize, data, NULL, NULL);
    void *weak = GC_malloc(16); // site: objects=50 optimistic=false
    GC_general_register_disappearing_link(&link, weak);
    USE(GC_finalized_malloc(16, &closure)); // site: objects=50 optimistic=false
}

CALLED void kept_by_the_collector(void) {
    GC_word *own_type = GC_malloc_uncollectable(16); // site: objects=50 optimistic=false
    last = GC_gcj_malloc(24, own_type);
    struct GC_finalizer_closure *own = GC_malloc_uncollectable(16); // site: objects=50 optimistic=false
    *own = closure;
    USE(GC_finalized_malloc(16, own));
    USE(GC_generic_malloc(16, disclaimed)); // site: objects=50 optimistic=false
    USE(0);
}

// These share no free list with a pinned object, whose link the scan at exit would follow.
CALLED void stored_by_the_collector(void) {
    void *outliving = GC_malloc(200); // site: objects=50 stackable_objects=0
    GC_ptr_store_and_dirty(holder, outliving);
    void **local = GC_malloc(200); // site: objects=50 conservative=true
    void *inner = GC_malloc(200); // site: objects=50 conservative=true
    GC_ptr_store_and_dirty(local, inner);
    USE(0);
}

static int GC_CALLBACK lets_go(void *object) { return 0; }

int main(void) {
    GC_INIT();
    GC_init_gcj_malloc(0, NULL);
    GC_init_finalized_malloc();
    GC_word bits = 1;
    layout = GC_make_descriptor(&bits, 4);
    disclaimed = GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
    GC_register_disclaim_proc(disclaimed, lets_go, 1);
    holder = GC_malloc(200);
    for (int i = 0; i < 50; i++) {
        entries();
        takes_and_drops();
        takes_and_keeps(i);
        fetches_ahead();
        uses_what_was_fetched();
        watched_by_the_collector();
        kept_by_the_collector();
        stored_by_the_collector();
        if (i % 10 == 9) GC_gcollect();
    }
    // The scan at exit must have nothing to set right.
    last = *holder = NULL;
    return printf("%d\n", finalized > 0) < 0;
}
