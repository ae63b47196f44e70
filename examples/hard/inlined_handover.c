// Inlined owners that hand each object to a function which keeps it, and frees the one before.
// Birth and death lie in one inlined copy, and the new object is the argument of the call in which
// the old one dies.
#include "../example.h"

#define INLINED static inline __attribute__((always_inline))

volatile int yes = 1;
char *kept;

FRAME void keep(char *block) {
    char *old = kept;
    kept = block;
    free(old);
    USE(block);
}

INLINED void update(int is_last) {
    char *block = NULL;
    if (!is_last) block = malloc(32); // site: objects=99 optimistic=false stackable_objects=0
    USE(block);
    keep(block);
}

INLINED void update_often(int turns) {
    for (int i = 0; i < turns; i++)
        keep(malloc(32)); // site: objects=300 optimistic=false stackable_objects<=200
}

FRAME void consume(char *block) {
    free(block);
    USE(yes);
}

INLINED void give_away(void) {
    consume(malloc(32)); // site: objects=100 optimistic=true
}

int main(void) {
    for (int i = 0; i < 100 * yes; i++) update(i == 99 * yes);
    for (int i = 0; i < 100 * yes; i++) update_often(3 * yes);
    for (int i = 0; i < 100 * yes; i++) give_away();
    keep(NULL);
    return 0;
}
