// Allocators in libraries that come and go.
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noinline)) void uses(const char *path, const char *get_name, const char *put_name) {
    void *library = dlopen(path, RTLD_NOW);
    void *(*get)(size_t) = dlsym(library, get_name);
    void (*put)(void *) = dlsym(library, put_name);
    void (*start)(void) = dlsym(library, "GC_init");
    if (start) start();
    put(get(24)); // site: objects=6 bytes=144 conservative=true
    if (*path == '.') dlclose(library);
}

int main(void) {
    for (int i = 0; i < 3; i++) {
        uses("./lists.so", "list_malloc", "list_free");
        uses("libgc.so.1", "GC_malloc", "GC_free");
    }
    return puts("done") < 0;
}
