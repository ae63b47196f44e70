// A fiber's frames are its own, so an object may live across a yield and still be stackable.
#include "example.h"
#include <ucontext.h>

enum { FIBERS = 2, TURNS = 50 };
static ucontext_t scheduler, fibers[FIBERS];
static _Alignas(16) char stacks[FIBERS][1 << 16];
static int current, running = FIBERS;
static void *mailbox;

FRAME void yield(void) { swapcontext(&fibers[current], &scheduler); }

FRAME void across_a_yield(void) {
    char *buffer = malloc(64); // site: objects=100 conservative=true optimistic=true home=across_a_yield
    USE(buffer);
    yield();
    USE(buffer);
    free(buffer);
}

FRAME void never_freed(void) {
    char *buffer = malloc(64); // site: objects=100 optimistic=true home=never_freed
    USE(buffer);
    yield();
    USE(buffer);
}

// The other fiber frees it, in its own call of this function.
FRAME void post(void) {
    free(mailbox);
    mailbox = malloc(32); // site: objects=100 stackable_objects=0 optimistic=false
    USE(mailbox);
}

FRAME void body(void) {
    REPEAT(TURNS) {
        never_freed();
        across_a_yield();
        post();
    }
    running--;
}

int main(void) {
    for (current = 0; current < FIBERS; current++) {
        getcontext(&fibers[current]);
        fibers[current].uc_stack = (stack_t){.ss_sp = stacks[current], .ss_size = sizeof stacks[0]};
        fibers[current].uc_link = &scheduler;
        makecontext(&fibers[current], body, 0);
    }
    for (current = 0; running > 0; current = (current + 1) % FIBERS) swapcontext(&scheduler, &fibers[current]);
    free(mailbox);
    return 0;
}
