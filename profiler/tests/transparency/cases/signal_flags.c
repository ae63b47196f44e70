// One-shot and re-entrant handlers behave as asked, and sigaction reports the program's own flags.
// build: gcc -O2 -g -Wno-deprecated-declarations -o "$OUT" "$SRC"
// profile: churned=10
#include "lib/heapwork.h"
#include <signal.h>

static volatile sig_atomic_t depth;

static void allocate(int number) { churn(10); }

static void reenter(int number) {
    if (++depth < 5) raise(number);
    CHECK(depth == 5);
}

static void expect(int number, void (*handler)(int)) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    CHECK(action.sa_handler == handler);
    printf("%x\n", action.sa_flags);
}

int main(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = allocate, .sa_flags = SA_RESETHAND}, NULL);
    raise(SIGUSR1);
    expect(SIGUSR1, SIG_DFL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = reenter, .sa_flags = SA_NODEFER}, NULL);
    raise(SIGUSR2);
    signal(SIGINT, allocate);
    siginterrupt(SIGINT, 1);
    expect(SIGINT, allocate);
    printf("ok depth=%d\n", depth);
}
