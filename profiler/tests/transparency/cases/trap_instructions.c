// Handlers resume after int3 and ud2, and see the address of the program's own instruction.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=20
#include "lib/heapwork.h"
#include <signal.h>
#include <ucontext.h>

static volatile sig_atomic_t traps;

static void on_trap(int number, siginfo_t *info, void *context) {
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    traps++;
    if (number == SIGILL) {
        CHECK(info->si_addr == (void *)*next);
        *next += 2;
    }
}

int main(void) {
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGILL, &action, NULL);
    churn(10);
    __asm__ volatile("int3; ud2");
    churn(10);
    CHECK(traps == 2);
    puts("ok");
}
