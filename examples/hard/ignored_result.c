// No instruction reads these results, so only a function's type tells them from a stale register.
#include "../example.h"

struct node { struct node *next; };
typedef struct node *const handle;
typedef void nothing;

FRAME handle make_list(void) {
    struct node *head = calloc(1, sizeof *head); // site: objects=100 stackable_objects=0 escape=returned home=ignores
    head->next = calloc(1, sizeof *head); // site: objects=100 stackable_objects=0 escape=heap home=ignores
    return head;
}

FRAME char *make_text(void) {
    return calloc(1, 8); // site: objects=100 stackable_objects=0 escape=returned home=ignores
}

FRAME char *passes_on(void) { return make_text(); }

struct slice { size_t length; char *data; };

// The second word of such a result is in rdx.
FRAME struct slice make_slice(void) {
    char *data = calloc(1, 24); // site: objects=100 stackable_objects=0 escape=returned home=ignores
    return (struct slice){24, data};
}

FRAME struct slice passes_on_a_slice(void) { return make_slice(); }

FRAME char *leaves_it_in_rdx(void) {
    char *data = calloc(1, 24); // site: objects=100 conservative=true
    __asm__ volatile("" : : "d"(data) : "memory");
    return NULL;
}

FRAME void *xalloc(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

FRAME void ignores(void) {
    USE(make_list());
    USE(passes_on());
    USE(passes_on_a_slice().length);
    USE(leaves_it_in_rdx());
    USE(xalloc(24)); // site: objects=100 conservative=true
    USE(xalloc(48)); // site: objects=100 conservative=true
}

FRAME char *base_case(int depth) {
    if (!depth) return calloc(1, 8); // site: objects=100 stackable_objects=0 home=base_case
    USE(base_case(depth - 1));
    return NULL;
}

FRAME nothing returns_nothing(void) {
    USE(calloc(1, 8)); // site: objects=100 conservative=true
}

FRAME double returns_a_float(void) {
    double *value = calloc(1, sizeof *value); // site: objects=100 conservative=true
    USE(value);
    return *value;
}

int main(void) {
    REPEAT(100) ignores(), base_case(3), returns_nothing(), returns_a_float();
    return 0;
}
