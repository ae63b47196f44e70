// Memory stays level while blocks are freed with pointers to them left behind: by a thread that
// never allocates, and by a fiber that takes turns with another.
// build: gcc -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=10
#include "lib/heapwork.h"
#include <pthread.h>
#include <ucontext.h>

enum { BATCH = 2000, ROUNDS = 300, WARM = 20, MOST_GROWTH_KIB = 4096 };

static struct node *batch[BATCH], *volatile latest;
static pthread_barrier_t barrier;
static ucontext_t outer, inner;

static long peak_kib(void) {
    char line[128];
    long peak = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
    fclose(status);
    return peak;
}

static void check_level(void (*round)(void)) {
    for (int i = 0; i < WARM; i++) round();
    long before = peak_kib();
    for (int i = WARM; i < ROUNDS; i++) round();
    CHECK(before > 0 && peak_kib() - before < MOST_GROWTH_KIB);
}

static void *consume(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < BATCH; i++) {
            free(batch[i]->next);
            free(batch[i]);
        }
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

static void produce(void) {
    for (int i = 0; i < BATCH; i++) batch[i] = node_new(node_new(NULL, 1), 1);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

static void fiber(void) {
    for (;;) {
        latest = node_new(NULL, 1);
        free(latest);
        latest = NULL;
        swapcontext(&inner, &outer);
    }
}

static void take_turns(void) {
    for (int i = 0; i < BATCH / 2; i++) {
        free(node_new(NULL, 1));
        swapcontext(&outer, &inner);
    }
}

int main(void) {
    static char stack[1 << 16];
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&inner, fiber, 0);
    check_level(take_turns);

    pthread_t consumer;
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&consumer, NULL, consume, NULL) == 0);
    check_level(produce);
    CHECK(pthread_join(consumer, NULL) == 0);
    just_churn(NULL);
    puts("ok");
}
