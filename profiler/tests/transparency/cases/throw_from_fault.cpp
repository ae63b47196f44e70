// Handlers throw from faulting stores, copies, virtual calls and divisions, and destructors run.
// build: g++ -O2 -g -fnon-call-exceptions -o "$OUT" "$SRC"
// profile: churned=170
#include "lib/heapwork.h"
#include <initializer_list>
#include <signal.h>

static int destroyed, caught;

struct Guard {
    void *block = opaque(malloc(100));
    ~Guard() { free(block), destroyed++; }
};

typedef long Words __attribute__((vector_size(16), aligned(8), may_alias));

struct Pair {
    void *first, *second;
    virtual void visit() {}
};

NOINLINE static void store(void **slot, void *value) { Guard guard; *slot = value; }
NOINLINE static void copy(Words *to, Words *from) { Guard guard; *to = *from; }
NOINLINE static void visit(Pair *pair) { Guard guard; pair->visit(); }
NOINLINE static int divide(int left, int right) { Guard guard; return left / right; }

template <class Body> static void attempt(Body body) {
    try {
        body();
    } catch (int) {
        caught++;
    }
    churn(10);
}

int main() {
    struct sigaction action = {};
    action.sa_handler = [](int number) { throw number; };
    action.sa_flags = SA_NODEFER;
    // An address that is not canonical raises SIGBUS if it is in rbp.
    for (int number : {SIGSEGV, SIGBUS, SIGFPE}) sigaction(number, &action, nullptr);
    Pair *pair = new Pair();
    const uintptr_t addresses[] = {0, 0x7000dead0000, 0xdeadbeefdeadbee8, uintptr_t(-8)};
    for (uintptr_t wild : addresses) {
        attempt([&] { store((void **)wild, pair); });
        attempt([&] { store((void **)wild, nullptr); });
        attempt([&] { copy((Words *)wild, (Words *)pair); });
        attempt([&] { visit((Pair *)wild); });
    }
    attempt([] { divide(1, 0); });
    CHECK(caught == 17 && destroyed == 17);
    puts("ok");
}
