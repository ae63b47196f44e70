// Two libraries with different frame sizes and constants loaded and unloaded in turn at one address.
// build: for n in 1 2; do gcc -O2 -g -fPIC -shared -DVARIANT=$n -o "$OUT.$n.so" "$SRC" || exit; done; gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=260 nested=120
#include "lib/heapwork.h"

#ifdef VARIANT
static int calls;

__attribute__((destructor)) static void on_unload(void) { churn(3); }

long work(void *result) {
    char padding[VARIANT * 400];
    memset(opaque(padding), VARIANT, sizeof padding);
    *(struct node **)result = node_new(NULL, VARIANT);
    return nest(3, just_churn, NULL) * padding[sizeof padding - 1] + calls++;
}
#else
#include <dlfcn.h>

int main(int argc, char **argv) {
    void *previous = NULL;
    int reused = 0;
    for (int i = 0; i < 20; i++) {
        int variant = 1 + i % 2;
        char path[4096];
        snprintf(path, sizeof path, "%s.%d.so", argv[0], variant);
        void *library = dlopen(path, RTLD_LAZY);
        CHECK(library != NULL);
        void *work = dlsym(library, "work");
        struct node *outlives_library;
        CHECK(nest(3, work, &outlives_library) == 55 * variant);
        CHECK(dlclose(library) == 0 && dlopen(path, RTLD_LAZY | RTLD_NOLOAD) == NULL);
        CHECK(list_drain(outlives_library) == variant);
        reused += work == previous;
        previous = work;
    }
    fprintf(stderr, "address reused %d times\n", reused); // Not promised, so not on stdout.
    puts("ok loads=20");
}
#endif
