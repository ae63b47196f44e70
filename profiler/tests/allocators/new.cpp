// Every form of new and delete. With -DREPLACED they are served by lists.c.
#include <cstdio>
#include <new>
#include <vector>

#define CALLED __attribute__((noinline))
#define USE(block) __asm__ volatile("" : : "r"(block) : "memory")

#ifdef REPLACED
extern "C" void *list_malloc(size_t);
extern "C" void list_free(void *);
CALLED void *operator new(size_t size) {
    if (void *block = list_malloc(size)) return block;
    throw std::bad_alloc();
}
CALLED void operator delete(void *block) noexcept { list_free(block); }
CALLED void operator delete(void *block, size_t) noexcept { list_free(block); }
#endif

struct Point { long x, y, z; };
struct alignas(128) Line { char bytes[128]; };
Point *kept;

CALLED void forms() {
    Point *one = new Point; // site: objects=10 bytes=240 conservative=true
    USE(one);
    delete one;
    Point *many = new Point[3]; // site: objects=10 bytes=720 conservative=true
    USE(many);
    delete[] many;
    Point *quiet = new (std::nothrow) Point; // site: objects=10 conservative=true
    USE(quiet);
    delete quiet;
    Line *line = new Line; // site: objects=10 bytes=1280 conservative=true
    USE(line);
    delete line;
    std::vector<int> numbers(9); // site: objects=10 bytes=360 conservative=true
    USE(numbers.data());
}

CALLED void keeps() {
    delete kept;
    kept = new Point; // site: objects=10 optimistic=false alive_at_exit=1
}

int main() {
    for (int i = 0; i < 10; i++) {
        forms();
        keeps();
        // Whatever follows an exception from the allocator is still seen.
        try {
            USE(operator new(size_t(1) << 60));
        } catch (const std::bad_alloc &) {
            std::puts("too large");
        }
    }
}
