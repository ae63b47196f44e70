// A block of just over 4 GiB, used only at its ends: the rest must never become resident.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=200 nested=6
#include "lib/heapwork.h"
#include <malloc.h>
#include <sys/resource.h>

static long exercise(void *unused) {
    size_t size = ((size_t)4 << 30) + 64, last = size / sizeof(void *) - 1;
    struct node **block = opaque(malloc(size));
    CHECK(block != NULL && malloc_usable_size(block) >= size);
    block[0] = node_new(NULL, 20);
    block[last] = node_new(NULL, 22);
    churn(100);
    long sum = list_drain(block[0]) + list_drain(block[last]);
    free(block);
    return sum;
}

int main(void) {
    for (int i = 0; i < 2; i++) CHECK(nest(3, exercise, NULL) == 42);
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 400 << 10);
    puts("ok 4 GiB stayed untouched");
}
