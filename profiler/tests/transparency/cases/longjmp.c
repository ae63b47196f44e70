// Leaving allocating frames by fortified longjmp, siglongjmp from a handler and __builtin_longjmp.
// build: gcc -O2 -g -D_FORTIFY_SOURCE=2 -o "$OUT" "$SRC"
// profile: churned=3300 nested=4650 abandoned=5100
#include "lib/heapwork.h"
#include <setjmp.h>
#include <signal.h>

static jmp_buf plain;
static sigjmp_buf masked;
static void *builtin[5];

static long leave_plain(void *unused) { longjmp(plain, 1); }
static long leave_builtin(void *unused) { __builtin_longjmp(builtin, 1); }
static long leave_masked(void *unused) { siglongjmp(masked, 1); }
static void on_signal(int number) { nest(2, leave_masked, NULL); }
static long send_signal(void *unused) { return raise(SIGUSR1); }

// Returns at once after the jump, with the abandoned frames still below it.
NOINLINE static long with_plain(void *unused) {
    if (setjmp(plain)) return 1;
    nest(6, leave_plain, NULL);
    return 0;
}

// Reuses the abandoned stack for other frames.
NOINLINE static long with_masked(void *unused) {
    if (sigsetjmp(masked, 1)) return nest(8, just_churn, NULL) == 55;
    nest(4, send_signal, NULL);
    return 0;
}

NOINLINE static long with_builtin(void *unused) {
    if (__builtin_setjmp(builtin)) return churn(1);
    nest(5, leave_builtin, NULL);
    return 0;
}

int main(void) {
    signal(SIGUSR1, on_signal);
    long jumps = 0;
    for (int i = 0; i < 300; i++) {
        jumps += nest(1 + i % 3, with_plain, NULL);
        jumps += nest(1 + i % 4, with_masked, NULL);
        jumps += nest(1 + i % 5, with_builtin, NULL);
    }
    CHECK(jumps == 900);
    printf("ok jumps=%ld\n", jumps);
}
