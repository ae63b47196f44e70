// Threads are cancelled asynchronously in a loop of pointer stores, and their destructors run.
// build: g++ -O2 -g -pthread -fnon-call-exceptions -o "$OUT" "$SRC"
// profile: churned=300
#include "lib/heapwork.h"
#include <pthread.h>

static volatile bool spinning;
static void *volatile slot;

struct Guard {
    void *block = malloc(8);
    ~Guard() { free(block), churn(10); }
};

NOINLINE static void spin(void *object) {
    for (;; slot = nullptr) slot = object, spinning = true;
}

static void *run(void *) {
    Guard guard;
    void (*volatile may_throw)(void *) = spin;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    may_throw(guard.block);
    return nullptr;
}

int main() {
    for (int i = 0; i < 30; i++) {
        pthread_t thread;
        void *result;
        spinning = false;
        CHECK(pthread_create(&thread, nullptr, run, nullptr) == 0);
        while (!spinning) sched_yield();
        pthread_cancel(thread);
        CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    puts("ok");
}
