// Under a 1 GiB ulimit -v: allocate until malloc refuses, get at least half, free it and go on.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// run: ulimit -v 1048576 && exec $RUN "$OUT"
// profile: churned=2000 nested=8 warns=address-limit
#include "lib/heapwork.h"

enum { BLOCK_MIB = 4 };

static long exhaust(void *unused) {
    struct node *list = NULL, *block;
    for (int count = 0; (block = malloc(BLOCK_MIB << 20)); count++) {
        CHECK(count < 1024 / BLOCK_MIB);
        *block = (struct node){list, BLOCK_MIB};
        list = block;
    }
    return list_drain(list);
}

int main(void) {
    for (int round = 0; round < 2; round++) {
        CHECK(nest(4, exhaust, NULL) >= 512);
        churn(1000);
    }
    puts("ok refused and recovered");
}
