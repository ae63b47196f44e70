// A linked library wraps malloc and atoi through dlsym(RTLD_NEXT), once as a tail call.
// build: gcc -O2 -g -fPIC -shared -fno-builtin -DLIBRARY -o "$OUT.so" "$SRC" && gcc -O2 -g -fno-builtin -o "$OUT" "$SRC" "$OUT.so"
// profile: churned=0+ nested=30 objects=120+
#include "lib/heapwork.h"
#include <dlfcn.h>

enum { MARKED_SIZE = 12345 };

#ifdef LIBRARY
static int marked;

void *malloc(size_t size) {
    static void *(*next)(size_t);
    if (!next) next = dlsym(RTLD_NEXT, "malloc");
    marked += size == MARKED_SIZE;
    return next(size);
}

int marked_allocations(void) { return marked; }

// dlsym finds its caller by the return address, which a tail call inherits from this frame.
NOINLINE static void *find_next(const char *name) {
    churn(5);
    return dlsym(RTLD_NEXT, name);
}

int atoi(const char *text) {
    static int inside;
    CHECK(inside++ == 0);
    int (*next)(const char *) = find_next("atoi");
    CHECK(next != NULL);
    int result = next(text) + 1000;
    inside--;
    return result;
}
#else
int marked_allocations(void);

static long exercise(void *unused) {
    int (*parse)(const char *) = opaque(atoi);
    free(opaque(malloc(MARKED_SIZE)));
    return parse("17");
}

int main(void) {
    for (int i = 0; i < 10; i++) CHECK(nest(3, exercise, NULL) == 1017);
    CHECK(marked_allocations() == 10);
    puts("ok both wrappers ran");
}
#endif
