// Clang makes one call of the two, and gives it no line.
#include <stdlib.h>

__attribute__((noinline)) void either(int large) {
    void *block;
    if (large)
        block = malloc(200);
    else
        block = malloc(10);
    __asm__ volatile("" : : "r"(block) : "memory");
    free(block);
}

int main(int argc, char **argv) { either(argc > 1); }
