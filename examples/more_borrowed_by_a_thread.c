// Another thread loads a reference and stores it nowhere, so no count shows that it still has it.
// link: -pthread
#include "example.h"
#include <pthread.h>
#include <semaphore.h>

struct box { char *volatile data; } global, *volatile shown;
sem_t asked, answered;
volatile char seen;

FRAME void *reader(void *unused) {
    REPEAT(3) {
        sem_wait(&asked);
        char *data = shown->data;
        sem_post(&answered);
        sem_wait(&asked);
        seen = *data;
        sem_post(&answered);
    }
    return unused;
}

FRAME void let_it_run(void) {
    sem_post(&asked);
    sem_wait(&answered);
}

FRAME void in_a_global(void) {
    global.data = calloc(1, 16); // site: objects=1 conservative=false
    shown = &global;
    let_it_run();
    global.data = NULL;
}

FRAME void in_an_object_older_than_the_thread(void) {
    shown->data = calloc(1, 16); // site: objects=1 conservative=false
    let_it_run();
    shown->data = NULL;
}

FRAME void in_a_local(void) {
    struct box local = {calloc(1, 16)}; // site: objects=1 conservative=false
    shown = &local;
    let_it_run();
    shown = NULL;
}

int main(void) {
    pthread_t thread;
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    shown = calloc(1, sizeof *shown);
    pthread_create(&thread, NULL, reader, NULL);
    in_an_object_older_than_the_thread();
    let_it_run();
    in_a_global();
    let_it_run();
    in_a_local();
    let_it_run();
    return pthread_join(thread, NULL);
}
