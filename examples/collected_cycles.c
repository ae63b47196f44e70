// Cycles under a garbage collector, which reuses their memory long before the scan at exit.
// link: -lgc
#include "example.h"
#include <gc.h>

struct link { struct link *next, *previous; long value; };

FRAME void dropped_pair(void) {
    struct link *first = GC_NEW(struct link); // site: objects=50000 conservative=true max_live_per_frame<=2 advice=local
    struct link *second = GC_NEW(struct link); // site: objects=50000 conservative=true
    first->next = second;
    second->next = first;
    USE(first);
}

FRAME struct link *make_pair(void) {
    struct link *first = GC_NEW(struct link); // site: objects=50000 stackable_objects=0 home=read_pair
    struct link *second = GC_NEW(struct link); // site: objects=50000 stackable_objects=0 home=read_pair
    first->next = second;
    second->next = first;
    return first;
}

FRAME long read_pair(void) {
    return make_pair()->next->value;
}

FRAME void doubly_linked(void) {
    struct link *head = NULL;
    REPEAT(5) {
        struct link *link = GC_NEW(struct link); // site: objects=250000 conservative=true max_live_per_frame=5
        link->next = head;
        if (head) head->previous = link;
        head = link;
    }
    USE(head);
}

FRAME void loops_in_a_long_call(void) {
    REPEAT(300000) {
        struct link *link = GC_NEW(struct link); // site: objects=300000 conservative=true
        link->next = link;
        USE(link);
    }
}

int main(void) {
    long sum = 0;
    GC_INIT();
    REPEAT(50000) {
        dropped_pair();
        sum += read_pair();
        doubly_linked();
    }
    loops_in_a_long_call();
    return sum != 0;
}
