// A library that binds past the shim, by RTLD_DEEPBIND or in a namespace of its own, trades blocks
// with the program and finds its own symbols.
// build: gcc -O2 -g -fPIC -shared -DLIBRARY -o "$OUT.so" "$SRC" && gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=100
#include "lib/heapwork.h"
#include <dlfcn.h>

#ifdef LIBRARY
void *give(void) { return calloc(1, 100); }
void take(void *block) { free(block); }
int finds_itself(void) { return dlsym(RTLD_DEFAULT, "give") == (void *)give; }
#else
static void *(*give)(void);
static void (*take)(void *);

static void bind(void *library) {
    CHECK(library != NULL);
    give = dlsym(library, "give");
    take = dlsym(library, "take");
    CHECK(((int (*)(void))dlsym(library, "finds_itself"))());
}

int main(int argc, char **argv) {
    char path[4096];
    snprintf(path, sizeof path, "%s.so", argv[0]);
    bind(dlopen(path, RTLD_NOW | RTLD_DEEPBIND));
    for (int i = 0; i < 1000; i++) {
        free(give());
        void **block = malloc(100);
        take(*block = block);
    }
    void *apart = dlmopen(LM_ID_NEWLM, path, RTLD_LAZY);
    bind(apart);
    take(give());
    CHECK(dlclose(apart) == 0);
    printf("ok %ld\n", churn(100));
}
#endif
