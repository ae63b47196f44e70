// A small allocator with a free list for each size. Its memory is a static array, or with -DCHUNKS
// comes from malloc. NAME gives its entries their names.
#include <stdlib.h>
#include <string.h>

enum { CLASSES = 512, CHUNK = 1 << 14 };
static void *lists[CLASSES];
static char *next, *end;

void *NAME(malloc)(size_t size) {
    size_t class = (size + 15) / 16;
    if (class >= CLASSES) return NULL;
    void **block = lists[class];
    if (block) {
        lists[class] = *block;
        return block;
    }
    if (end - next < (long)(class + 1) * 16) {
#ifdef CHUNKS
        next = malloc(CHUNK);
#else
        static _Alignas(16) char memory[64][CHUNK];
        static int used;
        next = memory[used++];
#endif
        end = next + CHUNK;
    }
    *(size_t *)next = class;
    block = (void **)(next + 16);
    next += (class + 1) * 16;
    return block;
}

void NAME(free)(void *block) {
    if (!block) return;
    size_t class = ((size_t *)block)[-2];
    *(void **)block = lists[class];
    lists[class] = block;
}

void *NAME(realloc)(void *old, size_t size) {
    void *block = NAME(malloc)(size);
    size_t had = old ? ((size_t *)old)[-2] * 16 : 0;
    if (old) memcpy(block, old, had < size ? had : size);
    NAME(free)(old);
    return block;
}

void *NAME(calloc)(size_t count, size_t size) { return memset(NAME(malloc)(count * size), 0, count * size); }
