// Frames with no unwind tables and no frame pointers, holding values that look like return addresses.
// build: gcc -O2 -s -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables -o "$OUT" "$SRC"
// profile: objects=708+
#include "lib/heapwork.h"

static long with_decoys(void *unused) {
    void *const caller = __builtin_return_address(0);
    void *volatile decoys[32];
    for (int i = 0; i < 32; i++) decoys[i] = i % 2 ? caller : (void *)&decoys[(i + 2) % 32];
    long sum = nest(2, just_churn, NULL);
    for (int i = 0; i < 32; i++) CHECK(decoys[i] == (i % 2 ? caller : &decoys[(i + 2) % 32]));
    return sum;
}

// Called by libc, so frames with tables lie between frames without.
static int compare(const void *a, const void *b) {
    CHECK(nest(2, with_decoys, NULL) == 55);
    return *(const int *)a - *(const int *)b;
}

static long sort(void *values) {
    qsort(values, 40, sizeof(int), compare);
    return 40;
}

int main(void) {
    int values[40];
    for (int i = 0; i < 40; i++) values[i] = i * 7 % 40;
    nest(3, sort, values);
    for (int i = 0; i < 40; i++) CHECK(values[i] == i);
    puts("ok sorted=40");
}
