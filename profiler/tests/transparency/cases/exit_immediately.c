// _exit while another thread allocates: atexit handlers must not run and stdio must not flush.
// build: gcc -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=1000+ nested=300+ unfinished=4+
#include "lib/heapwork.h"
#include <pthread.h>
#include <semaphore.h>

static sem_t started;

static void *allocate(void *unused) {
    for (;;) {
        for (int i = 0; i < 100; i++) nest(3, just_churn, NULL);
        sem_post(&started);
        usleep(1);
    }
    return NULL;
}

static void unwanted(void) { dprintf(STDOUT_FILENO, "atexit handler ran\n"); }
static long leave(void *unused) { _exit(42); }

int main(void) {
    pthread_t thread;
    atexit(unwanted);
    sem_init(&started, 0, 0);
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0 && sem_wait(&started) == 0);
    dprintf(STDOUT_FILENO, "ok leaving with 42\n");
    printf("this stays in the buffer\n");
    return nest(4, leave, NULL);
}
