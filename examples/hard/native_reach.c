// Native code can reach an object that was never itself an argument.
// library: ../opaque.h
// options: --native libopaque.so
#include "../example.h"
#include "../opaque.h"

struct request { char *body; };

FRAME void through_a_heap_object(void) {
    struct request *request = malloc(sizeof *request); // site: objects=100 conservative=false optimistic=true
    request->body = calloc(1, 16); // site: objects=100 conservative=false optimistic=true
    opaque_borrow((const char *)request);
    free(request);
}

FRAME void through_a_stack_structure(void) {
    struct request request;
    request.body = calloc(1, 16); // site: objects=100 conservative=false optimistic=true
    opaque_borrow((const char *)&request);
}

int main(void) {
    REPEAT(100) through_a_heap_object();
    REPEAT(100) through_a_stack_structure();
    return 0;
}
