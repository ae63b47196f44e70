// Plain, array, sized, aligned and nothrow new and delete, the new-handler and std::bad_alloc.
// build: g++ -std=c++17 -O2 -g -o "$OUT" "$SRC"
// profile: churned=6 nested=9 abandoned=3
#include "lib/heapwork.h"
#include <new>

static volatile size_t vast = size_t(1) << 62;
static int destroyed, handler_calls;

template <size_t Alignment> struct alignas(Alignment) Item {
    node *held = node_new(nullptr, 1);
    ~Item() { destroyed += list_drain(held); }
};

template <typename T> static T *checked(T *pointer) {
    CHECK(pointer && (uintptr_t)opaque(pointer) % alignof(T) == 0);
    return pointer;
}

template <typename T> NOINLINE static long every_form(void *) {
    delete checked(new T);
    delete[] checked(new T[3]);
    delete checked(new (std::nothrow) T);
    delete[] checked(new (std::nothrow) T[3]);
    operator delete(opaque(operator new(0)), size_t(0));
    operator delete(opaque(operator new(9, std::nothrow)), std::nothrow);
    return 0;
}

static long ask_too_much(void *) { return (long)opaque(operator new(vast)); }

int main() {
    nest(3, every_form<Item<8>>, nullptr);
    nest(3, every_form<Item<64>>, nullptr);
    nest(3, every_form<Item<8192>>, nullptr);
    CHECK(destroyed == 24);
    CHECK(opaque(operator new(vast, std::nothrow)) == nullptr);
    CHECK(opaque(operator new(vast, std::align_val_t(64), std::nothrow)) == nullptr);
    dprintf(STDOUT_FILENO, "ok destroyed=%d\n", destroyed);

    std::set_new_handler([] {
        churn(3);
        if (++handler_calls == 2) std::set_new_handler(nullptr);
    });
    try {
        nest(3, ask_too_much, nullptr);
    } catch (const std::bad_alloc &) {
        CHECK(handler_calls == 2);
        puts("ok bad_alloc");
        return 0;
    }
    return 1;
}
