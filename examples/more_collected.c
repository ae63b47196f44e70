// Under a garbage collector: a cycle that is returned, a block that grows, and one escape in thousands.
// link: -lgc
#include "example.h"
#include <gc.h>

struct link { struct link *next; long value; };
struct link *volatile remembered;

FRAME struct link *make_ring(void) {
    struct link *ring = GC_NEW(struct link); // site: objects=50000 stackable_objects=0 home=read_ring
    ring->next = ring;
    USE(ring);
    return ring;
}

FRAME long read_ring(void) {
    return make_ring()->next->value;
}

FRAME char *first_of_a_list(void) {
    char **list = GC_MALLOC(16); // site: objects=50000 max_size=400 conservative=true optimistic=true
    list[0] = GC_STRDUP(""); // site: objects=50000 stackable_objects=0 home=read_first
    list = GC_REALLOC(list, 400);
    USE(list);
    return list[0];
}

FRAME long read_first(void) {
    return *first_of_a_list();
}

FRAME void nearly_always_local(int number) {
    struct link *link = GC_NEW(struct link); // site: objects=50000 stackable_objects=49999 optimistic=false
    USE(link);
    remembered = number == 777 ? link : NULL;
}

int main(void) {
    long sum = 0;
    GC_INIT();
    REPEAT(50000) sum += read_ring() + read_first();
    REPEAT(50000) nearly_always_local(turn);
    return sum != 0;
}
