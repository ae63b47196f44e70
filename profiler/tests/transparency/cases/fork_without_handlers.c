// _Fork runs no atfork handlers. Its children enter new code while a thread was loading a library.
// build: gcc -O2 -g -fPIC -shared -DLIBRARY -o "$OUT.so" "$SRC" && gcc -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=100
#include "lib/heapwork.h"

#ifdef LIBRARY
__attribute__((constructor)) static void on_load(void) { opaque(NULL); }
#else
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

static _Atomic int stop;
static void *volatile slot;

NOINLINE static int only_in_children(void) {
    slot = &stop;
    return 7;
}

static void *reload(void *path) {
    while (!stop) {
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library != NULL && dlclose(library) == 0);
    }
    return NULL;
}

int main(int argc, char **argv) {
    char path[4096];
    snprintf(path, sizeof path, "%s.so", argv[0]);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, reload, path) == 0);
    for (int i = 0; i < 300; i++) {
        pid_t child = _Fork();
        if (child == 0) _exit(only_in_children());
        int status;
        CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
    }
    stop = 1;
    pthread_join(thread, NULL);
    printf("ok %ld\n", churn(100));
}
#endif
