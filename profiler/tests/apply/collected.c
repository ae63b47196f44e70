/* Without arguments the table's and the buffer's sites are stackable, and the leaves' is not. */
#include <assert.h>
#include <gc.h>
#include <stdio.h>
#include <string.h>

#define SCENE static __attribute__((noipa))

static long total;
static long *latest;
static char *kept;
static GC_hidden_pointer weak;

SCENE void leaf(long value) {
    latest = GC_MALLOC_ATOMIC(64);
    *latest = value;
}

/* Only the table keeps its leaves from the collector. */
SCENE void rooted(void) {
    long **table = GC_MALLOC(10 * sizeof *table);
    for (long at = 0; at < 500; at++) {
        if (at == 10) table = GC_REALLOC(table, 500 * sizeof *table);
        assert(table[at] == NULL);
        leaf(at);
        table[at] = latest;
    }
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

int main(int count, char **arguments) {
    GC_INIT();
    for (int number = 0; number < 20000; number++) buffer(number, count > 1 && number == 5);
    rooted();
    assert(!kept || (kept[0] == 5 && GC_REVEAL_POINTER(weak) == kept));
    printf("%ld\n", total);
}
