// Birth and death lie in one inlined copy of a function, but in two different calls of it.
#include "../example.h"

#define INLINED static inline __attribute__((always_inline))

char *cached, *previous;

INLINED void refresh(int wanted) {
    free(cached);
    cached = NULL;
    if (!wanted) return;
    cached = malloc(32); // site: objects=100 stackable_objects=0 conservative=false optimistic=false home=serve
    USE(cached);
}

INLINED void rotate(int wanted) {
    char *next = NULL;
    if (wanted) next = malloc(32); // site: objects=100 stackable_objects=0 conservative=false optimistic=false home=serve
    USE(next);
    free(previous);
    previous = next;
}

FRAME void serve(void) {
    REPEAT(101) refresh(turn < 100);
    REPEAT(101) rotate(turn < 100);
}

int main(void) {
    serve();
    return 0;
}
