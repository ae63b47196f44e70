#include "known.h"

static void *slots[16];

int main(void) {
    for (unsigned seed = 1; births < BIRTHS; seed = seed * 1103515245 + 12345) {
        void **slot = &slots[seed >> 28];
        if (*slot) {
            free(*slot);
            *slot = 0;
            live--;
        } else {
            *slot = BORN(malloc(SIZE));
        }
    }
    return finish();
}
