// A timer's handler takes backtraces wherever it lands, and each must reach the outermost frame.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=10+
#include "lib/heapwork.h"
#include <execinfo.h>
#include <signal.h>

static volatile sig_atomic_t samples;
static void *root;

static void *outermost(void) {
    void *frames[64];
    int count = backtrace(frames, 64);
    return count > 0 ? frames[count - 1] : NULL;
}

static void on_timer(int number) {
    CHECK(outermost() == root);
    samples++;
}

int main(void) {
    root = outermost();
    CHECK(root != NULL);
    signal(SIGALRM, on_timer);
    ualarm(500, 500);
    do churn(10);
    while (samples < 500);
    ualarm(0, 0);
    puts("ok");
}
