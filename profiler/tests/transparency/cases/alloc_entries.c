// Every C allocator entry on its success path: contents, alignment, usable size and errno.
// build: gcc -O2 -g -fno-builtin -o "$OUT" "$SRC"
// profile: nested=3 objects=32+
#include "lib/heapwork.h"
#include <errno.h>
#include <malloc.h>

enum { UNTOUCHED = 4242 };

// Checks a block, fills all of its usable size, grows it, shrinks it and frees it.
NOINLINE static long use(void *block, size_t size, size_t alignment) {
    CHECK(block != NULL && (uintptr_t)block % alignment == 0);
    size_t usable = malloc_usable_size(block);
    CHECK(usable >= size);
    memset(block, 0x77, usable);
    unsigned char *bytes = realloc(block, usable + 200000);
    for (size_t i = 0; i < usable; i++) CHECK(bytes[i] == 0x77);
    free(realloc(bytes, 1));
    CHECK(errno == UNTOUCHED);
    return 1;
}

static long exercise(void *unused) {
    long blocks = 0;
    void *block;
    errno = UNTOUCHED;
    free(NULL);
    CHECK(malloc_usable_size(NULL) == 0);
    CHECK(realloc(malloc(40), 0) == NULL);
    blocks += use(malloc(0), 0, 16);
    blocks += use(malloc(33), 33, 16);
    blocks += use(malloc(1 << 20), 1 << 20, 16);
    blocks += use(realloc(NULL, 0), 0, 16);
    blocks += use(realloc(NULL, 70), 70, 16);
    blocks += use(reallocarray(malloc(8), 30, 7), 210, 16);
    blocks += use(strdup("from inside libc"), 17, 16);

    char *zeroed = calloc(11, 3);
    for (int i = 0; i < 33; i++) CHECK(zeroed[i] == 0);
    blocks += use(zeroed, 33, 16);

    for (size_t alignment = 8; alignment <= 1 << 16; alignment *= 8) {
        CHECK(posix_memalign(&block, alignment, 100) == 0);
        blocks += use(block, 100, alignment);
        blocks += use(aligned_alloc(alignment, 2 * alignment), 2 * alignment, alignment);
        blocks += use(memalign(alignment, 5), 5, alignment);
    }
    blocks += use(valloc(10), 10, 4096);
    blocks += use(pvalloc(10), 4096, 4096);
    return blocks;
}

int main(void) {
    long blocks = nest(3, exercise, NULL);
    CHECK(blocks == 25 && errno == UNTOUCHED);
    printf("ok blocks=%ld\n", blocks);
}
