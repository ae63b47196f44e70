// Allocation before and after main: .preinit_array, constructors, atexit, library destructors.
// build: g++ -O2 -g -fPIC -shared -DLIBRARY -o "$OUT.so" "$SRC" && g++ -O2 -g -o "$OUT" "$SRC" "$OUT.so"
// profile: churned=70 nested=21 unfinished=4
#include "lib/heapwork.h"
#include <string>

void stage(long digit);

#ifdef LIBRARY
static node *stages;

void stage(long digit) { stages = node_new(stages, digit + nest(3, just_churn, nullptr) - 55); }

__attribute__((constructor)) static void first() { stage(2); }

__attribute__((destructor)) static void last() {
    stage(7);
    long order = 0;
    for (node *each = stages; each; each = each->next) order = order * 10 + each->value;
    CHECK(order == 7654321 && list_drain(stages) == 28);
    printf("ok order=%ld\n", order);
}
#else
static void earliest() { stage(1); }
__attribute__((section(".preinit_array"), used)) static void (*const preinit)() = earliest;

static struct Global {
    std::string text = std::string(100, 'g');
    Global() { stage(3); }
    ~Global() { stage(6); }
} global;

static long leave(void *) { exit(5); }

int main() {
    stage(4);
    atexit([] { stage(5); });
    return nest(4, leave, nullptr);
}
#endif
