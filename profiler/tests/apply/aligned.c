/* The entries that Rust's allocator crates call, which all take an alignment. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#ifdef MIMALLOC
#include <mimalloc.h>
#define GET(size, alignment) mi_zalloc_aligned(size, alignment)
#define GROW(block, size, alignment) mi_realloc_aligned(block, size, alignment)
#define PUT(block) mi_free(block)
/* Version 2.0.9 itself fails to raise the alignment of a small block. */
#define STRICTER 1
#else
#include <jemalloc/jemalloc.h>
#define GET(size, alignment) mallocx(size, MALLOCX_ALIGN(alignment) | MALLOCX_ZERO)
#define GROW(block, size, alignment) rallocx(block, size, MALLOCX_ALIGN(alignment))
#define PUT(block) dallocx(block, 0)
#define STRICTER 8
#endif

#define SCENE static __attribute__((noipa))

SCENE int is_aligned(void *block, size_t alignment) { return (uintptr_t)block % alignment == 0; }

SCENE void aligned(size_t alignment) {
    char *first = GET(24, alignment), *second = GET(24, alignment);
    assert(is_aligned(first, alignment) && is_aligned(second, alignment) && second[23] == 0);
    memset(second, 7, 24);
    second = GROW(second, 48, alignment * STRICTER);
    assert(is_aligned(second, alignment * STRICTER) && second[23] == 7);
    PUT(first);
    PUT(second);
}

int main(void) {
    for (size_t alignment = 8; alignment <= 4096; alignment *= 2) aligned(alignment);
}
