// Program, library and working directory named with spaces and non-ASCII letters; awkward arguments.
// build: gcc -O2 -g -fPIC -shared -DLIBRARY -o "$OUT.so" "$SRC" && gcc -O2 -g -o "$OUT" "$SRC"
// run: mkdir 'größe 日本' && cd 'größe 日本' && cp "$OUT" 'my prøgram' && cp "$OUT.so" 'plug ïn.so' && exec $RUN './my prøgram' '' 'two  words' --help '*' -- "$(printf '\377')"
// profile: churned=0+ nested=3+ objects=20+ warns=binary-changed
#include "lib/heapwork.h"

#ifdef LIBRARY
long work(void *unused) { return nest(2, just_churn, NULL); }
#else
#include <dlfcn.h>

int main(int argc, char **argv) {
    const char *expected[] = {"./my prøgram", "", "two  words", "--help", "*", "--", "\377"};
    CHECK(argc == 7);
    for (int i = 0; i < argc; i++) CHECK(strcmp(argv[i], expected[i]) == 0);

    char self[4096] = "";
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    CHECK(strstr(self, "/größe 日本/my prøgram") != NULL);

    void *library = dlopen("./plug ïn.so", RTLD_NOW);
    CHECK(library != NULL && unlink("plug ïn.so") == 0); // The mapping outlives its file.
    CHECK(nest(3, dlsym(library, "work"), NULL) == 55);
    printf("ok %s\n", argv[0]);
}
#endif
