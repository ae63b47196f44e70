// The first calls make no cycle, so the shim stops looking, and finds the later ones only at exit.
#include "known.h"

static int use_pair(int is_cycle) {
    void **first = BORN(malloc(SIZE)), **second = BORN(malloc(SIZE));
    *first = second;
    *second = is_cycle ? first : 0;
    return 2;
}

int main(void) {
    for (int turn = 0; turn < BIRTHS / 2; turn++) live -= use_pair(turn >= 20);
    return finish();
}
