/* Without arguments the table's and the buffer's sites are stackable, and the leaves' is not. */
#define GC_THREADS
#include <assert.h>
#include <gc.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define SCENE static __attribute__((noipa))

static _Atomic long total;
static char *kept;
static GC_hidden_pointer weak;

SCENE long *leaf(long value) {
    long *made = GC_MALLOC_ATOMIC(64);
    *made = value;
    return made;
}

/* Only the table keeps its leaves from the collector. */
SCENE void rooted(int drops_roots) {
    long **table = GC_MALLOC(10 * sizeof *table);
    for (long at = 0; at < 500; at++) {
        if (at == 10) table = GC_REALLOC(table, 500 * sizeof *table);
        assert(table[at] == NULL);
        table[at] = leaf(at);
    }
    if (drops_roots) GC_clear_roots();
    GC_gcollect();
    for (long at = 0; at < 2000; at++) leaf(-1);
    for (long at = 0; at < 500; at++) assert(*table[at] == at);
}

SCENE void finalize(void *object, void *data) {}

SCENE void buffer(int number, int is_odd) {
    char *text = GC_MALLOC_ATOMIC(2000);
    memset(text, number, 2000);
    assert(GC_size(text) >= 2000);
    total += text[1999];
    if (is_odd) {
        assert(GC_base(text + 100) == text);
        GC_REGISTER_FINALIZER(text, finalize, NULL, NULL, NULL);
        weak = GC_HIDE_POINTER(text);
        GC_general_register_disappearing_link((void **)&weak, text);
        kept = text;
    } else if (number % 10 == 0) {
        GC_FREE(text);
    }
}

static void *to_mark;
static GC_push_other_roots_proc push_stacks;

/* It ends in a tail call, which returns to the collector. */
SCENE void push_roots(void) {
    push_stacks();
    GC_set_mark_bit(to_mark);
}

/* As ECL does with its own stacks. */
SCENE void marked(int marks) {
    void *plain = GC_MALLOC_ATOMIC(100), *normal = GC_MALLOC(100);
    size_t size = 0;
    assert(GC_get_kind_and_size(plain, &size) == GC_I_PTRFREE && size >= 100);
    assert(GC_get_kind_and_size(normal, NULL) == GC_I_NORMAL);
    if (!marks) return;
    to_mark = plain;
    push_stacks = GC_get_push_other_roots();
    GC_set_push_other_roots(push_roots);
    GC_gcollect();
    assert(GC_is_marked(plain));
    GC_set_push_other_roots(push_stacks);
    to_mark = NULL;
}

SCENE void *worker(void *unused) {
    for (int turn = 0; turn < 20; turn++) rooted(0);
    return NULL;
}

int main(int count, char **arguments) {
    GC_INIT();
    const char *mode = count > 1 ? arguments[1] : "";
    for (int number = 0; number < 20000; number++) buffer(number, number == 5 && !strcmp(mode, "odd"));
    if (!strcmp(mode, "threads")) {
        pthread_t threads[3];
        for (int at = 0; at < 3; at++) pthread_create(&threads[at], NULL, worker, NULL);
        for (int at = 0; at < 3; at++) pthread_join(threads[at], NULL);
    }
    rooted(!strcmp(mode, "roots"));
    marked(!strcmp(mode, "marks"));
    assert(!kept || (kept[0] == 5 && GC_REVEAL_POINTER(weak) == kept));
    printf("%ld\n", total);
}
