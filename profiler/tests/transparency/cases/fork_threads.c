// fork while other threads allocate; fork handlers and the child allocate, and the child returns.
// build: gcc -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=380+ nested=200+
#include "lib/heapwork.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

enum { THREADS = 2, FORKS = 20 };

static atomic_int stop;

static void *allocate(void *unused) {
    while (!stop) {
        for (int i = 0; i < 100; i++) nest(4, just_churn, NULL);
        usleep(1);
    }
    return NULL;
}

static void handler(void) { churn(3); }
static long split(void *unused) { return fork(); }

int main(void) {
    pthread_t threads[THREADS];
    pthread_atfork(handler, handler, handler);
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, allocate, NULL));
    for (int i = 0; i < FORKS; i++) {
        pid_t child = nest(4, split, NULL);
        if (child == 0) (i % 2 ? exit : _exit)(nest(6, just_churn, NULL));
        int status;
        CHECK(child > 0 && waitpid(child, &status, 0) == child);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 55);
    }
    stop = 1;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    printf("ok children=%d\n", FORKS);
}
