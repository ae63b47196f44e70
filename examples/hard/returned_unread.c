// A returned pointer that no instruction of the caller reads: it stays in rdx as a third argument.
#include "../example.h"

struct slice { size_t length; char *data; };

FRAME struct slice make_slice(void) {
    char *data = calloc(1, 24); // site: objects=100 stackable_objects=0 conservative=false optimistic=false home=forward
    return (struct slice){24, data};
}

FRAME long last_byte(int bias, size_t length, const char *data) {
    return bias + data[length - 1];
}

FRAME long forward(void) {
    struct slice slice = make_slice();
    return last_byte(1, slice.length, slice.data);
}

int main(void) {
    long sum = 0;
    REPEAT(100) sum += forward();
    return sum != 100;
}
