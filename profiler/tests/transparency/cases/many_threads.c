// Two thousand short threads, each freeing a block from its creator and handing one back.
// build: gcc -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=20000 nested=6000
#include "lib/heapwork.h"
#include <pthread.h>

enum { WAVES = 100, WIDTH = 20 };

static void *worker(void *gift) {
    return node_new(NULL, list_drain(gift) + nest(3, just_churn, NULL));
}

int main(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    long total = 0;
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[WIDTH];
        for (int i = 0; i < WIDTH; i++)
            CHECK(pthread_create(&threads[i], &attributes, worker, node_new(NULL, 1)) == 0);
        for (int i = 0; i < WIDTH; i++) {
            void *result;
            CHECK(pthread_join(threads[i], &result) == 0);
            total += list_drain(result);
        }
    }
    CHECK(total == WAVES * WIDTH * 56);
    printf("ok threads=%d\n", WAVES * WIDTH);
}
