// Arenas of packed, unaligned objects, in blocks from malloc, from mmap and from another arena.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CALLED __attribute__((noipa))
#define USE(block) __asm__ volatile("" : : "r"(block) : "memory")

typedef struct { char *base, *next; } Arena;

CALLED void *arena_take(Arena *arena, size_t size) {
    arena->next += size;
    return arena->next - size;
}

CALLED void arena_reset(Arena *arena) { arena->next = arena->base; }

Arena lasting, scratch;
char *names[40];

CALLED void resets_its_own(void) {
    for (int size = 1; size <= 9; size++) {
        names[size] = arena_take(&scratch, size); // site: objects=90 bytes=450 conservative=true
    }
    names[0] = arena_take(&lasting, 3); // site: objects=10 optimistic=false alive_at_exit<=10
    arena_reset(&scratch);
}

CALLED void leaves_it(int index) {
    names[index] = arena_take(&scratch, 5); // site: objects=40 optimistic=false home=resets_later
}

CALLED void drops_it(void) {
    USE(arena_take(&scratch, 13)); // site: objects=40 conservative=true
}

CALLED void resets_later(void) {
    for (int i = 0; i < 40; i++) leaves_it(i);
    for (int i = 0; i < 40; i++) drops_it();
    arena_reset(&scratch);
    USE(0);
}

CALLED char *points_inside(Arena *arena) {
    char *text = arena_take(arena, 11); // site: objects=8 optimistic=false home=frees_its_block
    return text + 10;
}

CALLED void frees_its_block(void) {
    char *block = malloc(4096); // site: objects=1 bytes=4096 optimistic=true
    Arena outer = {block, block};
    char *part = arena_take(&outer, 1024); // site: objects=1 optimistic=true
    Arena inner = {part, part};
    for (int i = 0; i < 8; i++) names[i] = points_inside(&inner);
    free(block);
    USE(0);
}

// Nothing refers to the block but by way of an object inside it.
CALLED void keeps_an_object(void) {
    char *block = malloc(64); // site: objects=1 optimistic=false alive_at_exit=1
    Arena arena = {block + 8, block + 8};
    names[39] = arena_take(&arena, 16); // site: objects=1 optimistic=false alive_at_exit=1
}

int main(void) {
    lasting.base = lasting.next = malloc(1000); // site: objects=1 alive_at_exit=1
    scratch.base = scratch.next = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 10; i++) resets_its_own();
    resets_later();
    frees_its_block();
    keeps_an_object();
    return puts("done") < 0;
}
