// The same objects from any allocator: GET(size), GROW(block, size) and PUT(block, size) are macros.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLED __attribute__((noinline))
#define USE(block) __asm__ volatile("" : : "r"(block) : "memory")

void *kept[5];

CALLED void freed_here(void) {
    void *block = GET(20); // site: objects=100 bytes=2000 conservative=true alive_at_exit=0
    USE(block);
    PUT(block, 20);
}

CALLED void *made(void) {
    return GET(44); // site: objects=10 function=made optimistic=false home=freed_by_caller
}

CALLED void freed_by_caller(void) {
    void *block = made();
    USE(block);
    PUT(block, 44);
    USE(0);
}

CALLED void dropped(void) {
    void *block = GET(28); // site: objects=50 conservative=true alive_at_exit=0
    USE(block);
}

CALLED void grown(int index) {
    void **holder = (void **)GET(20); // site: objects=5 max_size=3004 optimistic=false alive_at_exit=5
    *holder = GET(12); // site: objects=5 optimistic=false escape=heap alive_at_exit=5
    kept[index] = GROW(holder, 3004);
}

CALLED void grown_and_dropped(void) {
    void **holder = (void **)GET(20); // site: objects=5 max_size=900 conservative=true
    *holder = GET(12); // site: objects=5 conservative=true
    holder = (void **)GROW(holder, 900);
    USE(holder);
}

int main(void) {
#ifdef GC_INIT
    GC_INIT();
#endif
    for (int i = 0; i < 100; i++) freed_here();
    for (int i = 0; i < 10; i++) freed_by_caller();
    for (int i = 0; i < 50; i++) dropped();
    for (int i = 0; i < 5; i++) grown(i);
    for (int i = 0; i < 5; i++) grown_and_dropped();
    return puts("done") < 0;
}
