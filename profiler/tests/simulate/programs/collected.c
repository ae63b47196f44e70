// Cycles under Boehm's collector, which reuses their memory on the way.
#include "known.h"
#include <gc.h>

static int use_pair(int is_cycle) {
    void **first = BORN(GC_MALLOC(SIZE)), **second = BORN(GC_MALLOC(SIZE));
    *first = second;
    *second = is_cycle ? first : 0;
    return 2;
}

int main(void) {
    GC_INIT();
    for (int turn = 0; turn < BIRTHS / 2; turn++) {
        live -= use_pair(turn >= 20);
        if (turn % 25 == 0) GC_gcollect();
    }
    return finish();
}
