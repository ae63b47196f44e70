// The owner ends in a jump to the allocator, so it has no frame at the birth.
#include "../example.h"

struct point { long x, y; };

__attribute__((noinline)) struct point *make_point(void) {
    return calloc(1, sizeof(struct point)); // site: objects=100 stackable_objects=0 optimistic=false function=make_point home=use_point
}

FRAME void use_point(void) {
    struct point *point = make_point();
    USE(point);
    free(point);
}

int main(void) {
    REPEAT(100) use_point();
    return 0;
}
