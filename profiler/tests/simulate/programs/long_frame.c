// Objects that die in a frame which goes on running.
#include "known.h"

int main(void) {
    while (births < BIRTHS) {
        char *object = BORN(malloc(SIZE));
        *object = 1;
        object = 0;
        live--;
    }
    return finish();
}
