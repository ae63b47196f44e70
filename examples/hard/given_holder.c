// A callee hangs a new object on its caller's, which the caller holds where a scan may not look.
#include "../example.h"

struct node { struct node *child; long value; };
struct arguments { struct node *node; long first, second; };
struct __attribute__((packed)) unaligned { char tag; struct node *node; };
volatile int count = 5;

#define ATTACH(name) FRAME void name(struct node *node) { node->child = calloc(1, sizeof *node); USE(node); }
ATTACH(to_dropped) // site: objects=100 stackable_objects=0 escape=heap home=dropped
ATTACH(to_offset) // site: objects=100 optimistic=false
ATTACH(to_structure) // site: objects=100 optimistic=false
ATTACH(to_seventh) // site: objects=100 optimistic=false
ATTACH(to_packed) // site: objects=100 optimistic=false

FRAME void dropped(void) {
    struct node *node = calloc(1, sizeof *node); // site: objects=100 conservative=true
    to_dropped(node);
}

FRAME long indexed_from_one(void) {
    struct node *nodes = (struct node *)calloc(count, sizeof *nodes) - 1;
    __asm__("" : "+r"(nodes));
    to_offset(nodes + 1);
    return nodes[1].child->value;
}

FRAME long in_a_structure_argument(struct arguments arguments) {
    arguments.node = calloc(1, sizeof *arguments.node);
    USE(&arguments);
    to_structure(arguments.node);
    return arguments.node->child->value;
}

FRAME long in_a_stack_argument(int a, int b, int c, int d, int e, int f, struct node *node) {
    if (!node) node = calloc(1, sizeof *node);
    to_seventh(node);
    return node->child->value;
}

FRAME long in_a_packed_local(void) {
    struct unaligned local = {1, calloc(1, sizeof(struct node))};
    USE(&local);
    to_packed(local.node);
    return local.node->child->value;
}

int main(void) {
    long sum = 0;
    REPEAT(100) {
        dropped();
        sum += indexed_from_one() + in_a_structure_argument((struct arguments){0});
        sum += in_a_stack_argument(1, 2, 3, 4, 5, 6, NULL) + in_a_packed_local();
    }
    return sum != 0;
}
