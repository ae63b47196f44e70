// A fiber's frames go on running while it is suspended, and one that never ends keeps its objects.
#include "example.h"
#include <ucontext.h>

ucontext_t scheduler, fiber;
char *volatile message;

FRAME void across_a_switch(void) {
    char *scratch = malloc(16); // site: objects=100 conservative=true optimistic=true
    USE(scratch);
    swapcontext(&fiber, &scheduler);
    free(scratch);
}

FRAME void shown_to_the_scheduler(void) {
    message = calloc(1, 16); // site: objects=100 conservative=false
    swapcontext(&fiber, &scheduler);
    message = NULL;
}

FRAME void never_resumed(void) {
    char *scratch = malloc(16); // site: objects=1 alive_at_exit=1 optimistic=false
    USE(scratch);
    swapcontext(&fiber, &scheduler);
    free(scratch);
}

FRAME void body(void) {
    REPEAT(100) across_a_switch();
    REPEAT(100) shown_to_the_scheduler();
    never_resumed();
}

int main(void) {
    static char stack[1 << 16];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, body, 0);
    REPEAT(201) swapcontext(&scheduler, &fiber);
    return 0;
}
