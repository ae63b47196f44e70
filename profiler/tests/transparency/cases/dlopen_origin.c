// dlopen by bare name through the caller's $ORIGIN RUNPATH, also as a tail call after allocating.
// build: mkdir -p "$OUT.d/more" && gcc -O2 -g -fPIC -shared -DLEAF -o "$OUT.d/more/libleaf.so" "$SRC" && gcc -O2 -g -fPIC -shared -DPLUGIN -Wl,--enable-new-dtags,-rpath,'$ORIGIN/more' -o "$OUT.d/libplugin.so" "$SRC" && gcc -O2 -g -Wl,--enable-new-dtags,-rpath,"\$ORIGIN/${OUT##*/}.d" -o "$OUT" "$SRC"
// profile: churned=20 nested=8
#include "lib/heapwork.h"
#include <dlfcn.h>

#ifdef LEAF
long entry(void *unused) { return churn(10); }
#else
// dlopen finds its caller by the return address, which a tail call inherits from this frame.
NOINLINE static void *load_by_tail_call(const char *name) {
    churn(5);
    return dlopen(name, RTLD_NOW);
}

static long call_into(void *name) {
    void *library = dlopen(name, RTLD_NOW);
    CHECK(library != NULL && dlclose(library) == 0);
    library = load_by_tail_call(name);
    CHECK(library != NULL);
    return nest(2, dlsym(library, "entry"), NULL) + 1;
}

#ifdef PLUGIN
long entry(void *unused) { return nest(2, call_into, "libleaf.so"); }
#else
int main(void) {
    long result = nest(2, call_into, "libplugin.so");
    CHECK(result == 57);
    printf("ok result=%ld\n", result);
}
#endif
#endif
