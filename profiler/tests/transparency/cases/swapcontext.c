// ucontext coroutines on heap stacks: interleaved, moved between threads, abandoned half-way.
// build: gcc -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=320 nested=232 unfinished=14 doubted
#include "lib/heapwork.h"
#include <pthread.h>
#include <ucontext.h>

enum { COUNT = 4, STEPS = 6, STACK = 128 << 10 };

static struct coroutine {
    ucontext_t self, resumer;
    void *stack;
    long total;
} coroutines[COUNT];

static long yield(void *argument) {
    struct coroutine *coroutine = argument;
    CHECK(swapcontext(&coroutine->self, &coroutine->resumer) == 0);
    return churn(10);
}

static void entry(int index) {
    struct coroutine *coroutine = &coroutines[index];
    for (int step = 0; step < STEPS; step++) coroutine->total += nest(2 + index, yield, coroutine);
}

static long resume(void *argument) {
    struct coroutine *coroutine = argument;
    return swapcontext(&coroutine->resumer, &coroutine->self);
}

static void *resume_all(void *unused) {
    for (int i = 0; i < COUNT; i++) CHECK(nest(3, resume, &coroutines[i]) == 0);
    return NULL;
}

// Gives each coroutine `turns` turns, every other one on a thread that then exits.
NOINLINE static long play(int turns) {
    for (int i = 0; i < COUNT; i++) {
        struct coroutine *coroutine = &coroutines[i];
        *coroutine = (struct coroutine){.stack = malloc(STACK)};
        getcontext(&coroutine->self);
        coroutine->self.uc_stack = (stack_t){.ss_sp = coroutine->stack, .ss_size = STACK};
        coroutine->self.uc_link = &coroutine->resumer;
        makecontext(&coroutine->self, (void (*)(void))entry, 1, i);
    }
    for (int turn = 0; turn < turns; turn++) {
        pthread_t thread;
        if (turn % 2 == 0) resume_all(NULL);
        else CHECK(!pthread_create(&thread, NULL, resume_all, NULL) && !pthread_join(thread, NULL));
    }
    long total = 0;
    for (int i = 0; i < COUNT; i++) {
        total += coroutines[i].total;
        free(coroutines[i].stack);
    }
    return total;
}

int main(void) {
    long abandoned = play(3), finished = play(STEPS + 1);
    CHECK(abandoned == COUNT * 2 * 55 && finished == COUNT * STEPS * 55);
    printf("ok abandoned=%ld finished=%ld\n", abandoned, finished);
}
