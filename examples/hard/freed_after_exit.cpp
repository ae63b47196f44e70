// A thread is unwound, and only then does a thread-local's destructor free the block. It runs so
// deep in the stack that the owner's frame, which has ended, still looks whole.
// link: -pthread
#include "../example.h"
#include <pthread.h>

struct Log {
    char *text = nullptr;
    FRAME ~Log() {
        char line[16384];
        USE(line);
        free(text);
    }
};
thread_local Log thread_log;

FRAME void give_up() {
    thread_log.text = (char *)malloc(12); // site: objects=3 stackable_objects=0 conservative=false optimistic=false
    pthread_exit(nullptr);
}

FRAME void be_cancelled() {
    thread_log.text = (char *)malloc(12); // site: objects=3 stackable_objects=0 conservative=false optimistic=false
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

FRAME void *run(void *job) {
    char request[4096];
    USE(request);
    ((void (*)())job)();
    return nullptr;
}

int main() {
    REPEAT(6) {
        pthread_t thread;
        pthread_create(&thread, nullptr, run, (void *)(turn < 3 ? give_up : be_cancelled));
        pthread_join(thread, nullptr);
    }
}
