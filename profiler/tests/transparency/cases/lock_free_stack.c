// Threads share a lock-free stack, so one often frees a node at the moment when the node's own
// thread is storing its address.
// build: gcc -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=60
#include "lib/heapwork.h"
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 6, PUSHES = 200000 };

static _Atomic(struct node *) top;
static atomic_long total;

static void *worker(void *unused) {
    for (long i = 0; i < PUSHES; i++) {
        struct node *node = node_new(NULL, 1), *seen = top;
        do node->next = seen;
        while (!atomic_compare_exchange_weak(&top, &seen, node));
        if (i % 2) total += list_drain(atomic_exchange(&top, NULL));
    }
    just_churn(NULL);
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, worker, NULL) == 0);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(total == THREADS * PUSHES);
    puts("ok");
}
