// Recursion 100,000 frames deep: allocating only at the bottom, then in every frame.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=20 nested=100000
#include "lib/heapwork.h"

enum { DEPTH = 100000 };

NOINLINE static long dive(long depth) {
    long below = depth ? dive(depth - 1) : churn(10);
    return (long)opaque((void *)below) + 1;
}

int main(void) {
    CHECK(dive(DEPTH) == DEPTH + 56);
    CHECK(nest(DEPTH, just_churn, NULL) == 55);
    printf("ok depth=%d\n", DEPTH);
}
