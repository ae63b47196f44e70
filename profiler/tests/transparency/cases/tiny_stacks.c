// Threads with PTHREAD_STACK_MIN stacks that allocate with 6 KiB of the stack already in use.
// build: gcc -O2 -g -pthread -Wl,-z,now -o "$OUT" "$SRC"
// profile: churned=80 nested=32
#include "lib/heapwork.h"
#include <limits.h>
#include <pthread.h>

static void *worker(void *unused) {
    char ballast[6 << 10];
    memset(opaque(ballast), 0x5a, sizeof ballast);
    long sum = nest(4, just_churn, NULL);
    for (size_t i = 0; i < sizeof ballast; i++) CHECK(ballast[i] == 0x5a);
    return (void *)sum;
}

int main(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    for (int i = 0; i < 8; i++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, &attributes, worker, NULL) == 0);
        CHECK(pthread_join(thread, &result) == 0 && result == (void *)55);
    }
    puts("ok threads=8");
}
