// Another thread frees the object while the owner happens to be running; nothing makes the owner wait.
// link: -pthread
#include "../example.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

_Atomic(char *) mailbox;

FRAME void *worker(void *unused) {
    char *job;
    while (!(job = atomic_exchange(&mailbox, NULL))) usleep(100);
    free(job);
    return unused;
}

FRAME void submit(void) {
    mailbox = malloc(32); // site: objects=1 conservative=false
    usleep(200000);
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    submit();
    return pthread_join(thread, NULL);
}
