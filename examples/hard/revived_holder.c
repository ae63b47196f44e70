// Reviving an object revives everything that its death released.
#include "../example.h"

struct box { long *content; };
volatile unsigned long disguised;

FRAME void pack(void) {
    struct box *box = malloc(sizeof *box); // site: objects=100 stackable_objects=0 conservative=false optimistic=false
    box->content = calloc(1, sizeof(long)); // site: objects=100 stackable_objects=0 conservative=false optimistic=false
    USE(box);
    disguised = ~(unsigned long)box;
}

FRAME long unpack(void) {
    struct box *box = (struct box *)~disguised;
    long value = *box->content;
    free(box);
    return value;
}

int main(void) {
    long sum = 0;
    REPEAT(100) {
        pack();
        sum += unpack();
    }
    return sum != 0;
}
