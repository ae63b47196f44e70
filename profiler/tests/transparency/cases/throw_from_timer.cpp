// A timer's handler throws out of a loop of pointer stores, so mostly from inside a barrier.
// build: g++ -O2 -g -fnon-call-exceptions -o "$OUT" "$SRC"
// profile: churned=500
#include "lib/heapwork.h"
#include <signal.h>

static void *volatile slot;
static volatile sig_atomic_t spinning;

// Only the loop may be thrown from, so an early signal is put off, and the timer never repeats.
static void on_timer(int number) {
    if (spinning) throw number;
    ualarm(2000, 0);
}

NOINLINE static void spin(void *object) {
    for (spinning = 1;; slot = nullptr) slot = object;
}

int main() {
    struct sigaction action = {};
    action.sa_handler = on_timer;
    action.sa_flags = SA_NODEFER | SA_RESTART;
    sigaction(SIGALRM, &action, nullptr);
    void (*volatile may_throw)(void *) = spin;
    void *object = malloc(8);
    int caught = 0;
    for (int i = 0; i < 50; i++) try {
        spinning = 0;
        ualarm(2000, 0);
        may_throw(object);
    } catch (int) {
        caught++;
        churn(10);
    }
    printf("ok caught=%d\n", caught);
}
