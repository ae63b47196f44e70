// pthread_cancel and pthread_exit running cleanup handlers, built with and without -fexceptions.
// build: gcc -O2 -g -pthread -o "$OUT" "$SRC" && gcc -O2 -g -pthread -fexceptions -o "$OUT.eh" "$SRC"
// run: $RUN "$OUT" && exec $RUN "$OUT.eh"
// profile: churned=10000 abandoned=176
#include "lib/heapwork.h"
#include <pthread.h>
#include <semaphore.h>

static sem_t ready;
static long cleanups;
static long (*ending)(void *);

static long block(void *unused) {
    sem_post(&ready);
    for (;;) pause();
    return 0;
}

static long leave(void *unused) { pthread_exit(&cleanups); }

// malloc and free are not cancellation points, so the pending request must wait for the test.
static long allocate_while_pending(void *unused) {
    pthread_cancel(pthread_self());
    churn(5000);
    cleanups += 100;
    pthread_testcancel();
    return 0;
}

static void clean(void *list) { cleanups += list_drain(node_new(list, 0)); }

static long guarded(void *levels) {
    pthread_cleanup_push(clean, node_new(NULL, 1));
    nest(2, levels ? guarded : ending, (void *)((intptr_t)levels - 1));
    pthread_cleanup_pop(0);
    return 0;
}

static void *worker(void *unused) { return (void *)nest(2, guarded, (void *)2); }

static void *end_by(long (*how)(void *)) {
    pthread_t thread;
    void *result;
    ending = how;
    CHECK(pthread_create(&thread, NULL, worker, NULL) == 0);
    if (how == block) CHECK(sem_wait(&ready) == 0 && pthread_cancel(thread) == 0);
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

int main(void) {
    sem_init(&ready, 0, 0);
    for (int i = 0; i < 5; i++) {
        CHECK(end_by(block) == PTHREAD_CANCELED);
        CHECK(end_by(leave) == &cleanups);
    }
    CHECK(cleanups == 30);
    printf("ok cleanups=%ld\n", cleanups);
    fflush(stdout);
    CHECK(end_by(allocate_while_pending) == PTHREAD_CANCELED);
    CHECK(cleanups == 133);
    puts("ok pending");
}
