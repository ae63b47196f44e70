// A recursion that allocates overflows its stack, and a handler on another stack jumps out of it.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=100
#include "lib/heapwork.h"
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf escape;
static volatile sig_atomic_t signals;
static void *volatile latest;

static void on_fault(int number) { siglongjmp(escape, 1); }
static void on_signal(int number) { signals++; }

NOINLINE static long descend(void) {
    void **block = opaque(malloc(16));
    latest = *block = block;
    long depth = descend();
    free(block);
    return depth + 1;
}

int main(void) {
    static char spare[65536];
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    signal(SIGUSR1, on_signal);
    for (volatile int i = 0; i < 5; i++)
        if (!sigsetjmp(escape, 1)) descend();
    raise(SIGUSR1);
    CHECK(signals == 1);
    printf("ok %ld\n", churn(100));
}
