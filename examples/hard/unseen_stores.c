// References made by something other than a plain aligned 8-byte store. Each is read after its owner ends.
#include "../example.h"
#include <stdint.h>
#include <unistd.h>

struct big { char *data; long padding[63]; } shelf;
struct __attribute__((packed)) odd { char kind[4]; char *data; int flags; } odd __attribute__((aligned(8)));
volatile uint64_t boxed;
char *rest, *table[2];
int channel[2];

FRAME void by_string_move(void) {
    struct big big = {0};
    big.data = calloc(1, 16); // site: objects=100 stackable_objects=0 conservative=false optimistic=false
    USE(&big);
    shelf = big;
}

FRAME void unaligned(void) {
    odd.data = calloc(1, 16); // site: objects=100 stackable_objects=0 conservative=false optimistic=false
    USE(&odd);
    odd.flags = 0;
}

FRAME void tagged_in_the_top_bits(void) {
    boxed = (uint64_t)calloc(1, 16) | 0xfffcull << 48; // site: objects=100 conservative=false
}

FRAME void stored_by_libc(void) {
    char *text = calloc(1, 16); // site: objects=100 conservative=false
    text[0] = '7';
    USE(strtol(text, &rest, 10));
}

FRAME void through_the_kernel(void) {
    char *job = calloc(1, 16); // site: objects=100 conservative=false
    if (write(channel[1], &job, sizeof job) != sizeof job) abort();
}

FRAME int descending(const void *left, const void *right) {
    return **(char *const *)right - **(char *const *)left;
}

FRAME void moved_by_qsort(void) {
    table[0] = calloc(1, 16); // site: objects=100 conservative=false
    table[1] = "z";
    qsort(table, 2, sizeof *table, descending);
    table[0] = NULL;
}

int main(void) {
    int sum = pipe(channel);
    REPEAT(100) {
        char *job;
        by_string_move();
        unaligned();
        tagged_in_the_top_bits();
        stored_by_libc();
        through_the_kernel();
        moved_by_qsort();
        if (read(channel[0], &job, sizeof job) != sizeof job) abort();
        sum += *shelf.data + *odd.data + *(char *)(boxed << 16 >> 16) + *rest + *job + *table[1];
        shelf.data = odd.data = rest = table[1] = job = NULL;
        boxed = 0;
        USE(&job);
    }
    return sum;
}
