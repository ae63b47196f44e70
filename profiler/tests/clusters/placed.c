// With an argument, it takes another way to `work`, and prints the chains of three births.
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static int shows;
void *volatile kept;

// Stands in for `malloc` at the same call, so that the chain is the one that the shim records.
FRAME static void *showing_malloc(size_t size) {
    void *chain[32];
    for (int depth = backtrace(chain, 32), index = 1; index < depth; index++)
        printf("%lx ", (unsigned long)chain[index]);
    puts("");
    return malloc(size);
}

static void *(*volatile allocator)(size_t) = malloc;

FRAME static void *xmalloc(size_t size) { return allocator(size); }

FRAME static void scratch(void) { free(xmalloc(24)); }

FRAME static void **grow(void **list) {
    void **cell = xmalloc(sizeof *cell);
    *cell = list;
    return cell;
}

__attribute__((noipa)) static void **jumping(void **list) { return grow(list); }

FRAME static void build(int length) {
    void **list = NULL;
    while (length--) list = jumping(list);
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
}

FRAME static void work(void) {
    scratch();
    build(shows ? 1 : 500);
    kept = grow(NULL);
}

FRAME static void another_way(void) {
    shows = 1;
    allocator = showing_malloc;
    work();
}

int main(int count, char **arguments) {
    if (arguments[count - 1] != arguments[0]) another_way();
    else work();
}
