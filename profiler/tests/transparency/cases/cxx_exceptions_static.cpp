// C++ exceptions with the unwinder linked in and stripped, so no symbol of it can be interposed.
// build: g++ -O2 -s -static-libgcc -static-libstdc++ -o "$OUT" "$SRC"
// profile: objects=1700+
#include "lib/heapwork.h"
#include <stdexcept>
#include <vector>

static int cleanups;

struct Cleanup {
    ~Cleanup() { cleanups += churn(1); }
};

NOINLINE static long index_past_end(void *) {
    Cleanup cleanup;
    return std::vector<long>(8).at(churn(4));
}

NOINLINE static long translate(void *) {
    try {
        return nest(3, index_past_end, nullptr);
    } catch (const std::out_of_range &) {
        std::throw_with_nested(std::runtime_error("the lookup did not find its entry"));
    }
}

NOINLINE static long unwrap(void *) {
    try {
        nest(3, translate, nullptr);
    } catch (const std::runtime_error &outer) {
        try {
            std::rethrow_if_nested(outer);
        } catch (const std::out_of_range &) {
            return 1;
        }
    }
    return 0;
}

int main() {
    long caught = 0;
    for (int i = 0; i < 100; i++) caught += nest(1 + i % 4, unwrap, nullptr);
    CHECK(caught == 100 && cleanups == 100);
    printf("ok caught=%ld\n", caught);
}
