// Four threads load, run and unload two libraries that throw and have thread-local storage.
// build: g++ -O2 -g -fPIC -shared -DLIBRARY -fno-gnu-unique -mtls-dialect=gnu2 -o "$OUT.0.so" "$SRC" && cp "$OUT.0.so" "$OUT.1.so" && g++ -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=7800
#include "lib/heapwork.h"
#include <string>

#ifdef LIBRARY
static __thread void *mine;
static std::string constructed(100, 'x');

extern "C" long work(long (*callback)(void *)) {
    mine = opaque(malloc(8));
    long sum = churn(3) + callback(nullptr);
    try {
        std::string unwound(50, 'y');
        opaque(unwound.data());
        throw 1;
    } catch (int one) {
        sum += one;
    }
    free(mine);
    return sum + constructed.size();
}
#else
#include <dlfcn.h>
#include <thread>

static void run(std::string program, int first) {
    for (int i = first; i < first + 150; i++) {
        std::string path = program + (i & 1 ? ".1.so" : ".0.so");
        void *library = dlopen(path.c_str(), i & 2 ? RTLD_LAZY : RTLD_NOW);
        CHECK(library != nullptr);
        auto work = (long (*)(long (*)(void *)))dlsym(library, "work");
        CHECK(work(just_churn) == 6 + 55 + 1 + 100);
        CHECK(dlclose(library) == 0);
    }
}

int main(int, char **argv) {
    std::thread threads[4];
    for (int i = 0; i < 4; i++) threads[i] = std::thread(run, argv[0], i);
    for (auto &thread : threads) thread.join();
    puts("ok");
}
#endif
