// Two threads take turns to free each other's objects, so that only one is ever live.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

enum { TURNS = 5000, SIZE = 100000 };

static sem_t turns[2];
static void *object;

static void *play(void *own) {
    for (int turn = 0; turn < TURNS; turn++) {
        sem_wait(own);
        free(object);
        object = malloc(SIZE);
        sem_post(&turns[own == &turns[0]]);
    }
    return 0;
}

int main(void) {
    pthread_t other;
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_create(&other, 0, play, &turns[1]);
    play(&turns[0]);
    return pthread_join(other, 0);
}
