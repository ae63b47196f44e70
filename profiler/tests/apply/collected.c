/* Without arguments the table's and the buffer's sites are stackable, and the leaves' is not. */
#define GC_THREADS
#include <assert.h>
#include <gc.h>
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
SCENE void rooted(void) {
    long **table = GC_MALLOC(10 * sizeof *table);
    for (long at = 0; at < 500; at++) {
        if (at == 10) table = GC_REALLOC(table, 500 * sizeof *table);
        assert(table[at] == NULL);
        table[at] = leaf(at);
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

SCENE void *worker(void *unused) {
    for (int turn = 0; turn < 20; turn++) rooted();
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
    rooted();
    assert(!kept || (kept[0] == 5 && GC_REVEAL_POINTER(weak) == kept));
    printf("%ld\n", total);
}
