// Stores and calls through wild pointers fault with the address and code that they have alone.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=60
#include "lib/heapwork.h"
#include <setjmp.h>
#include <signal.h>

static const uintptr_t WILD[] = {0, 16, 0x7000dead0000, 0xdeadbeefdeadbee8, -8, 0x800000000000};
static sigjmp_buf escape;
static volatile sig_atomic_t faults;

static void on_fault(int number, siginfo_t *info, void *context) {
    printf("%p %d\n", info->si_addr, info->si_code);
    faults++;
    siglongjmp(escape, 1);
}

NOINLINE static void store(void **slot, void *value) { *slot = value; }
NOINLINE static long call(long (*function)(void)) { return function() + 1; }

int main(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    void *object = malloc(8);
    for (volatile int i = 0; i < 6; i++) {
        if (!sigsetjmp(escape, 1)) store((void **)WILD[i], NULL);
        if (!sigsetjmp(escape, 1)) store((void **)WILD[i], object);
        if (!sigsetjmp(escape, 1)) call((long (*)(void))WILD[i]);
        churn(10);
    }
    CHECK(faults == 18);
    puts("ok");
}
