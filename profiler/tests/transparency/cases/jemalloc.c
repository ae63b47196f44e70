// A program linked with jemalloc that mixes malloc and free with jemalloc's own entry points.
// build: gcc -O2 -g -fno-builtin -pthread -o "$OUT" "$SRC" -l:libjemalloc.so.2
// profile: churned=2000 nested=600
#include "lib/heapwork.h"
#include <pthread.h>

void *mallocx(size_t size, int flags);
size_t sallocx(const void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

static uint64_t allocated_by_this_thread(void) {
    uint64_t bytes;
    size_t size = sizeof bytes;
    CHECK(mallctl("thread.allocated", &bytes, &size, NULL, 0) == 0);
    return bytes;
}

static long exercise(void *unused) {
    uint64_t before = allocated_by_this_thread();
    void *block = malloc(5000);
    CHECK(allocated_by_this_thread() >= before + 5000);
    CHECK(sallocx(block, 0) >= 5000);
    sdallocx(block, 5000, 0);

    char *text = strcpy(mallocx(64, 0), "kept across realloc");
    text = realloc(text, 9000);
    CHECK(strcmp(text, "kept across realloc") == 0);
    free(text);
    return churn(10);
}

static void *repeat(void *unused) {
    for (int i = 0; i < 100; i++) CHECK(nest(3, exercise, NULL) == 55);
    return NULL;
}

int main(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, repeat, NULL) == 0);
    repeat(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
    puts("ok jemalloc served every block");
}
