// A cycle that leaves in a register never has a count of zero and never loses a counted reference.
#include "../example.h"

struct link { struct link *next; };

FRAME struct link *make_ring(void) {
    struct link *link = malloc(sizeof *link); // site: objects=100 stackable_objects=0 conservative=false optimistic=false home=use_ring
    link->next = link;
    return link;
}

FRAME int use_ring(void) {
    struct link *link = make_ring();
    return link->next == link;
}

int main(void) {
    int sum = 0;
    REPEAT(100) sum += use_ring();
    return sum != 100;
}
