// An inlined owner that swaps its local with its caller's, a word at a time, as Rust's `mem::swap`
// does when it is optimised for size. What it then frees is the object of the call before.
#include "../example.h"

volatile int words = 3;

static inline __attribute__((always_inline)) void rotate(char **best, int is_last) {
    char *mine[3] = {NULL, NULL, NULL};
    if (!is_last) mine[1] = malloc(32); // site: objects=99 optimistic=false stackable_objects=0
    for (int i = 0; i < words; i++) {
        char *word = best[i];
        best[i] = mine[i];
        mine[i] = word;
    }
    free(mine[1]);
}

int main(void) {
    char *best[3] = {NULL, NULL, NULL};
    for (int i = 0; i < 97 + words; i++) rotate(best, i == 99);
    return 0;
}
