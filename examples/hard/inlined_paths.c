// Inlined owners with branches and loops. In the second half, birth and death lie in the same
// inlined code but in different calls of it.
#include "../example.h"
#include <stdio.h>

#define INLINED static inline __attribute__((always_inline))

struct node {
    struct node *next;
    long value;
};
volatile int yes = 1;
volatile size_t small = 24;
char *global;

INLINED void optional(size_t size) {
    char *block = NULL;
    if (size > 8) block = malloc(size); // site: objects=100 optimistic=true
    USE(block);
    if (yes) USE(size);
    free(block);
}

INLINED void list(int length) {
    struct node *head = NULL;
    for (int i = 0; i < length; i++) {
        struct node *node = malloc(sizeof *node); // site: objects=2400 optimistic=true
        node->next = head;
        head = node;
        USE(node);
    }
    while (head) {
        struct node *next = head->next;
        free(head);
        head = next;
    }
}

INLINED void per_turn(int turns) {
    for (int i = 0; i < turns; i++) {
        char *block = malloc(16); // site: objects=2400 optimistic=true
        USE(block);
        free(block);
    }
}

INLINED void jump_table(int kind) {
    char *block = malloc(40); // site: objects=100 optimistic=true
    USE(block);
    switch (kind % 7) {
    case 0: puts(""); break;
    case 1: block[0] = 1; break;
    case 2: block[3] = yes; break;
    case 3: fflush(stdout); break;
    case 4: block[9] = small; break;
    case 5: block[7] = 2, yes = 1;
    }
    USE(block);
    free(block);
}

INLINED void freed_last(void) {
    char *block = malloc(40); // site: objects=100 optimistic=true
    USE(block);
    free(block);
}

INLINED char *given(void) {
    char *block = malloc(40); // site: objects=100 optimistic=false
    USE(block);
    return block;
}

// Both may end in a jump to free.
__attribute__((noinline)) void ends_in_the_owner(void) { yes = 1, freed_last(); }
__attribute__((noinline)) void ends_after_the_owner(void) { free(given()); }

INLINED void *checked(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

FRAME void through_a_wrapper(void) {
    char *first = checked(10);  // site: optimistic=true function=through_a_wrapper
    char *second = checked(20); // site: optimistic=true function=through_a_wrapper
    USE(first);
    USE(second);
    free(first), free(second);
}

INLINED void batch(char **state, int first, int last) {
    if (first) *state = malloc(32); // site: optimistic=false
    USE(*state);
    if (last) free(*state), *state = NULL;
}

INLINED void global_batch(int first, int last) {
    if (first) global = malloc(32); // site: optimistic=false
    USE(global);
    if (last) free(global);
}

INLINED int step(char **previous, int *left) {
    free(*previous);
    if (--*left < 0) return 0;
    *previous = malloc(8); // site: optimistic=false
    USE(*previous);
    return 1;
}

INLINED void unrolled(char **previous, int wanted) {
    char *next = wanted ? malloc(32) : NULL; // site: optimistic=false
    USE(next);
    free(*previous);
    *previous = next;
}

INLINED void alternate(char **previous, int wanted) {
    char *next = wanted ? malloc(32) : NULL; // site: optimistic=false
    USE(next);
    free(*previous);
    *previous = next;
}

FRAME void batches(void) {
    char *state = NULL;
    for (int i = 0; i < 100 * yes; i++) batch(&state, i % 4 == 0, i % 4 == 3);
    for (int i = 0; i < 100 * yes; i++) global_batch(i % 4 == 0, i % 4 == 3);
}

FRAME void steps(int left) {
    char *state = NULL;
    while (step(&state, &left)) {}
}

FRAME void replacements(void) {
    char *state = NULL;
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) unrolled(&state, i < 2);
    for (int i = 0; i < 100 * yes; i++) alternate(&state, i % 2 == 0);
}

int main(void) {
    for (int i = 0; i < 100 * yes; i++) {
        optional(small), list(small), per_turn(small), jump_table(i);
        ends_in_the_owner(), ends_after_the_owner();
    }
    through_a_wrapper(), batches(), steps(100), replacements();
    return 0;
}
