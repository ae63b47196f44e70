// Less obvious ways to return an object that nobody frees.
#include "example.h"
#include <stdarg.h>

struct weighted { double weight; char *data; };
struct large { long padding[5]; char *data; };

FRAME struct weighted beside_a_double(void) {
    return (struct weighted){1.0, calloc(1, 16)}; // site: objects=100 stackable_objects=0 escape=returned home=read_all
}

FRAME struct large in_memory(void) {
    return (struct large){.data = calloc(1, 16)}; // site: objects=100 stackable_objects=0 escape=returned home=read_all
}

FRAME struct large relay(void) {
    return in_memory();
}

FRAME char *by_its_end(void) {
    return (char *)calloc(1, 32) + 32; // site: objects=100 stackable_objects=0 escape=returned home=read_all
}

FRAME void by_variable_arguments(int count, ...) {
    va_list places;
    va_start(places, count);
    while (count--) *va_arg(places, char **) = calloc(1, 16); // site: objects=200 stackable_objects=0 escape=returned home=read_all
    va_end(places);
}

FRAME void by_the_allocator(void **place) {
    if (posix_memalign(place, 64, 100)) abort(); // site: objects=100 stackable_objects=0 escape=returned home=read_all
}

FRAME int read_all(void) {
    char *first, *second;
    void *aligned;
    by_the_allocator(&aligned);
    USE(aligned);
    by_variable_arguments(2, &first, &second);
    return *first + *second + *beside_a_double().data + *relay().data + by_its_end()[-1];
}

int main(void) {
    int sum = 0;
    REPEAT(100) sum += read_all();
    return sum;
}
