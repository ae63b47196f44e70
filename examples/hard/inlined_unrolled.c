// Outer loops that the compiler unrolls. Of the first, only one call's birth and the next call's
// `free` are left.
#include "../example.h"

#define INLINED static inline __attribute__((always_inline))

INLINED void phase(char **state, int is_first) {
    if (is_first) *state = malloc(32); // site: objects=100 optimistic=false
    USE(*state);
    if (!is_first) free(*state);
}

FRAME void by_counter(void) {
    char *state = NULL;
    for (int turn = 0; turn < 2; turn++) phase(&state, turn == 0);
}

INLINED void scratch(int size) {
    char *block = malloc(size); // site: objects=200 optimistic=true
    USE(block);
    free(block);
}

FRAME void whole_calls(void) {
    for (int turn = 0; turn < 2; turn++) scratch(16 + turn);
}

int main(void) {
    REPEAT(100) by_counter(), whole_calls();
    return 0;
}
