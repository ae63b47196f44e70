// With GC_THREADS, the names of pthreads stand for the collector's wrappers.
#define GC_THREADS
#include <gc/gc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#define CALLED __attribute__((noinline))

struct job {
    long *number;
};

pthread_t thread;
sem_t has_read, may_end;
long total;

static void *takes_number(void *number) {
    sem_wait(&may_end);
    total += *(long *)number;
    return NULL;
}

static void *takes_job(void *job) {
    long *number = ((struct job *)job)->number;
    sem_post(&has_read);
    return takes_number(number);
}

CALLED void passes_an_object(void) {
    long *number = GC_malloc(8); // site: objects=20 conservative=false
    *number = 1;
    pthread_create(&thread, NULL, takes_number, number);
    total += 2;
}

CALLED void passes_its_frame(void) {
    struct job job = {GC_malloc(8)}; // site: objects=20 conservative=false
    *job.number = 4;
    pthread_create(&thread, NULL, takes_job, &job);
    sem_wait(&has_read);
}

static void *exits(void *unused) {
    long *number = GC_malloc(8); // site: objects=20 optimistic=false
    *number = 8;
    pthread_exit(number);
}

static void finish(void) {
    sem_post(&may_end);
    pthread_join(thread, NULL);
}

int main(void) {
    GC_INIT();
    sem_init(&has_read, 0, 0);
    sem_init(&may_end, 0, 0);
    for (int i = 0; i < 20; i++) {
        passes_an_object();
        finish();
    }
    for (int i = 0; i < 20; i++) {
        passes_its_frame();
        finish();
        void *number;
        pthread_create(&thread, NULL, exits, NULL);
        pthread_join(thread, &number);
        total += *(long *)number;
    }
    return printf("%ld\n", total) < 0;
}
