// An allocator inside the program, whose entry is named by -DENTRY. It has jemalloc's message.
#include <stdio.h>

static _Alignas(16) char pool[1 << 16];
static size_t used;

void *ENTRY(size_t size) {
    if (size + 16 > sizeof pool - used) {
        fputs("<jemalloc>: out of memory\n", stderr);
        return NULL;
    }
    void *block = pool + used;
    used += (size + 15) & ~15ul;
    return block;
}

// The buffer of stdout is an object, so the report is not simply empty.
int main(void) { return !ENTRY(8) || puts("done") < 0; }
