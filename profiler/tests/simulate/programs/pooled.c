/* Ten turns of an arena. Each makes a list of 100 nodes, and a buffer that grows. */
#include <stdlib.h>

struct arena {
    char *chunk;
    size_t used;
} arena;

struct node {
    struct node *next;
    long value;
} *list;

void *arena_alloc(struct arena *arena, size_t size) {
    if (!arena->chunk) arena->chunk = malloc(1 << 20);
    arena->used += size;
    return arena->chunk + arena->used - size;
}

void *arena_grow(struct arena *arena, void *old, size_t size) { return arena_alloc(arena, size); }

void arena_reset(struct arena *arena) { arena->used = 0; }

void push(void) {
    struct node *node = arena_alloc(&arena, sizeof *node);
    node->next = list;
    list = node;
}

void buffer(void) { arena_grow(&arena, arena_alloc(&arena, 40), 400); }

int main(void) {
    for (int turn = 0; turn < 10; turn++) {
        for (int at = 0; at < 100; at++) push();
        buffer();
        /* Only the reset ends the list. */
        arena_reset(&arena);
        list = NULL;
    }
}
