// A fault inside memcpy is left by siglongjmp. Later signals and allocations must still be seen.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=100
#include "lib/heapwork.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

static sigjmp_buf escape;
static volatile sig_atomic_t signals;
static volatile size_t length = 200;

static void on_fault(int number) { siglongjmp(escape, 1); }
static void on_signal(int number) { signals++; }

int main(void) {
    signal(SIGSEGV, on_fault);
    signal(SIGUSR1, on_signal);
    char *unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!sigsetjmp(escape, 1)) {
        opaque(memcpy(malloc(256), unreadable, length));
        CHECK(!"the copy faults");
    }
    raise(SIGUSR1);
    CHECK(signals == 1);
    printf("ok %ld\n", churn(100));
}
