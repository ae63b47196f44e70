// thread_local and pthread key destructors that allocate, up to the last round of thread exit.
// build: g++ -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=1200 nested=400
#include "lib/heapwork.h"
#include <atomic>
#include <climits>
#include <pthread.h>
#include <string>

static std::atomic<long> objects, rounds;
static pthread_key_t key;

struct Late {
    std::string text = std::string(100, 'l');
    ~Late() { objects += nest(2, just_churn, nullptr) / 55; }
};

struct Early {
    std::string text = std::string(100, 'e');
    ~Early() {
        thread_local Late late; // First used while the thread is already exiting.
        objects += late.text.size() / 100;
    }
};

static void rearm(void *value) {
    long left = list_drain(static_cast<node *>(value)) - 1;
    rounds += nest(3, just_churn, nullptr) / 55;
    if (left > 0) pthread_setspecific(key, node_new(nullptr, left));
}

static long touch(void *) {
    thread_local Early early;
    pthread_setspecific(key, node_new(nullptr, PTHREAD_DESTRUCTOR_ITERATIONS));
    return early.text.size();
}

static void *busy(void *) { return (void *)nest(3, touch, nullptr); }

// This thread first meets the allocator inside a key destructor.
static void *idle(void *value) { return (void *)(intptr_t)pthread_setspecific(key, value); }

int main() {
    CHECK(pthread_key_create(&key, rearm) == 0);
    for (int i = 0; i < 20; i++) {
        pthread_t first, second;
        CHECK(pthread_create(&first, nullptr, busy, nullptr) == 0);
        CHECK(pthread_create(&second, nullptr, idle, node_new(nullptr, 1)) == 0);
        CHECK(pthread_join(first, nullptr) == 0 && pthread_join(second, nullptr) == 0);
    }
    CHECK(objects == 40 && rounds == 20 * (PTHREAD_DESTRUCTOR_ITERATIONS + 1));
    printf("ok objects=%ld rounds=%ld\n", objects.load(), rounds.load());
}
