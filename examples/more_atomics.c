// Thread-locals and atomics hold references like any other global; a failed exchange holds none.
#include "example.h"
#include <stdatomic.h>

_Thread_local char *current;
_Atomic(char *) latest;

FRAME void kept_by_the_thread(void) {
    current = calloc(1, 16); // site: objects=100 stackable_objects=0 escape=global alive_at_exit=1
}

FRAME void lent_to_the_thread(void) {
    current = calloc(1, 16); // site: objects=100 conservative=true optimistic=true
    USE(&current);
    current = NULL;
}

FRAME void published(void) {
    char *expected = latest;
    char *fresh = calloc(1, 16); // site: objects=100 stackable_objects=0 escape=global alive_at_exit=1
    atomic_compare_exchange_strong(&latest, &expected, fresh);
}

FRAME void beaten_to_it(void) {
    char *expected = NULL;
    char *fresh = calloc(1, 16); // site: objects=100 conservative=true optimistic=true
    atomic_compare_exchange_strong(&latest, &expected, fresh);
}

int main(void) {
    REPEAT(100) published();
    REPEAT(100) beaten_to_it();
    REPEAT(100) lent_to_the_thread();
    REPEAT(100) kept_by_the_thread();
    return 0;
}
