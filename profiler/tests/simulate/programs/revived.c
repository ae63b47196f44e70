// Each object is counted dead while its pointer is disguised, and is freed later all the same.
#include "known.h"

static uintptr_t hidden[5];

static int hide(int index) {
    hidden[index] = ~(uintptr_t)BORN(malloc(SIZE));
    return 0;
}

int main(void) {
    while (births < BIRTHS) {
        for (int i = 0; i < 5; i++) hide(i);
        for (int i = 0; i < 5; i++, live--) free((void *)~hidden[i]);
    }
    return finish();
}
