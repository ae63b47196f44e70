// The collector's C++ interface.
#include <cstdio>
#include <gc/gc_allocator.h>
#include <gc/gc_cpp.h>
#include <vector>

#define USE(block) __asm__ volatile("" : : "r"(block) : "memory")

struct Node : gc { long fields[3]; };
struct Closed : gc_cleanup { ~Closed() {} };

__attribute__((noinline)) void work() {
    USE(new Node); // site: objects=20 bytes=480 conservative=true
    USE(new (UseGC) long[5]); // site: objects=20 bytes=800 conservative=true
    USE(new Closed); // site: objects=20 optimistic=false
    std::vector<int, gc_allocator<int>> numbers(9); // site: objects=20 conservative=true
    USE(numbers.data());
}

int main() {
    GC_INIT();
    for (int i = 0; i < 20; i++) work();
    std::puts("done");
}
