// Allocator calls that must fail: overflowing sizes, bad alignment, a realloc that keeps its block.
// build: gcc -O2 -g -fno-builtin -o "$OUT" "$SRC"
// profile: churned=100 nested=3
#include "lib/heapwork.h"
#include <errno.h>
#include <malloc.h>

#define REFUSED(call) (errno = 0, CHECK((call) == NULL), CHECK(errno == ENOMEM), refusals++)

static volatile size_t largest = SIZE_MAX, vast = (size_t)1 << 62;

static long exercise(void *unused) {
    long refusals = 0;
    REFUSED(malloc(vast));
    REFUSED(malloc(largest));
    REFUSED(malloc(largest - 15)); // Wraps to a small size if a header is added to it.
    REFUSED(calloc(vast + 1, 4));  // The product wraps to 4.
    REFUSED(aligned_alloc(64, vast));
    REFUSED(memalign(4096, largest - 4095));
    REFUSED(valloc(vast));

    struct node *kept = node_new(node_new(NULL, 20), 22);
    REFUSED(realloc(opaque(kept), vast));
    REFUSED(realloc(opaque(kept), largest));
    REFUSED(reallocarray(opaque(kept), vast + 1, 4));
    churn(100);
    CHECK(list_drain(kept) == 42);

    void *result = &refusals;
    CHECK(posix_memalign(&result, 24, 8) == EINVAL && result == &refusals);
    CHECK(posix_memalign(&result, 64, vast) == ENOMEM && result == &refusals);
    return refusals + 2;
}

int main(void) { printf("ok refusals=%ld\n", nest(3, exercise, NULL)); }
