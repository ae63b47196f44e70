// setitimer signals landing anywhere in allocating code, on the normal stack and a sigaltstack.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=3000+ nested=912+
#include "lib/heapwork.h"
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { TICKS = 150, GUARD = 4096, ALTERNATE = 32 << 10 };

static char *alternate;
static struct node *ring;
static volatile sig_atomic_t ticks, expect_alternate, may_allocate;
static __thread volatile int is_main_thread;

static void arm(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100}}, NULL); }

static void on_tick(int number) {
    int saved = errno;
    char here;
    CHECK(is_main_thread);
    CHECK(((uintptr_t)&here - (uintptr_t)alternate < ALTERNATE) == expect_alternate);
    ring = ring->next;
    if (may_allocate) nest(3, just_churn, NULL);
    if (++ticks < TICKS) arm();
    errno = saved;
}

// The handler allocates only while this loop stays out of the allocator.
static long await_ticks(void *unused) {
    arm();
    while (ticks < TICKS)
        if (!may_allocate) nest(4, just_churn, NULL);
    return ticks;
}

static long phase(int flags, int handler_allocates) {
    ticks = 0;
    expect_alternate = flags == SA_ONSTACK;
    may_allocate = handler_allocates;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = flags}, NULL);
    return nest(3, await_ticks, NULL);
}

int main(void) {
    is_main_thread = 1;
    ring = node_new(NULL, 1);
    ring->next = node_new(ring, 2);
    char *area = mmap(NULL, GUARD + ALTERNATE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    alternate = area + GUARD;
    CHECK(mprotect(alternate, ALTERNATE, PROT_READ | PROT_WRITE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = ALTERNATE}, NULL) == 0);
    long total = 0;
    for (int i = 0; i < 4; i++) total += phase(i & 1 ? SA_ONSTACK : 0, i >> 1);
    CHECK(total == 4 * TICKS && ring->value == 1);
    printf("ok ticks=%ld\n", total);
}
