// A new thread must be able to allocate while dl_iterate_phdr or dlopen holds a loader lock.
// build: gcc -O2 -g -pthread -fPIC -shared -Wl,-z,now -DLIBRARY -o "$OUT.so" "$SRC" && gcc -O2 -g -pthread -Wl,-z,now -o "$OUT" "$SRC"
// profile: churned=20 nested=12
#include "lib/heapwork.h"
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <time.h>

static void *allocate(void *unused) { return (void *)nest(4, just_churn, NULL); }

static long wait_for_allocating_thread(void *unused) {
    pthread_t thread;
    void *result;
    struct timespec deadline = {.tv_sec = time(NULL) + 8};
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0);
    CHECK(pthread_timedjoin_np(thread, &result, &deadline) == 0);
    return (long)result;
}

#ifdef LIBRARY
long loaded;

__attribute__((constructor)) static void on_load(void) {
    loaded = nest(2, wait_for_allocating_thread, NULL);
}
#else
static int visit(struct dl_phdr_info *info, size_t size, void *unused) {
    return nest(2, wait_for_allocating_thread, NULL);
}

int main(int argc, char **argv) {
    char path[4096];
    snprintf(path, sizeof path, "%s.so", argv[0]);
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL && *(long *)dlsym(library, "loaded") == 55);
    dprintf(STDOUT_FILENO, "ok dlopen\n");
    CHECK(dl_iterate_phdr(visit, NULL) == 55);
    dprintf(STDOUT_FILENO, "ok dl_iterate_phdr\n");
}
#endif
