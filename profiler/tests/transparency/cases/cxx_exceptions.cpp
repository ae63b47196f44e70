// C++ exceptions through allocating frames: rethrow, a qsort callback, a hand-over between threads.
// build: g++ -O2 -g -pthread -o "$OUT" "$SRC"
// profile: churned=1005+ nested=306 abandoned=911
#include "lib/heapwork.h"
#include <exception>
#include <string>
#include <thread>

static int live_errors, guards_run;

struct Error {
    std::string text = std::string(80, 'e');
    long code;
    explicit Error(long code) : code(code) { live_errors++; }
    Error(const Error &other) : code(other.code) { live_errors++; }
    ~Error() { live_errors--; }
};

NOINLINE static long raise_error(void *) { throw Error(churn(4)); }

// Throws and catches a second exception while the first is still unwinding.
struct Guard {
    ~Guard() {
        try {
            nest(2, raise_error, nullptr);
        } catch (const Error &) {
            guards_run++;
        }
    }
};

NOINLINE static long rethrow(void *) {
    Guard guard;
    try {
        return nest(3, raise_error, nullptr);
    } catch (Error &error) {
        error.code += churn(2);
        throw;
    }
}

static int compare(const void *a, const void *b) {
    churn(1);
    if (*(const int *)a == 500 || *(const int *)b == 500) throw Error(500);
    return *(const int *)a - *(const int *)b;
}

NOINLINE static long sort_badly(void *) {
    int values[600];
    for (int i = 0; i < 600; i++) values[i] = i * 7 % 600;
    qsort(values, 600, sizeof *values, compare);
    return -1;
}

NOINLINE static long hand_over(void *) {
    std::exception_ptr carried;
    std::thread([&] {
        try {
            nest(3, raise_error, nullptr);
        } catch (...) {
            carried = std::current_exception();
        }
    }).join();
    std::rethrow_exception(carried);
}

template <long (*Body)(void *)> NOINLINE static long code_of(void *) {
    try {
        return nest(4, Body, nullptr);
    } catch (const Error &error) {
        return error.code;
    }
}

int main() {
    for (int i = 0; i < 100; i++) CHECK(nest(1 + i % 5, code_of<rethrow>, nullptr) == 13);
    CHECK(nest(3, code_of<sort_badly>, nullptr) == 500);
    CHECK(nest(3, code_of<hand_over>, nullptr) == 10);
    CHECK(live_errors == 0 && guards_run == 100);
    printf("ok guards=%d live=%d\n", guards_run, live_errors);
}
