// Trees with parent pointers, of very different sizes, one for each call. Nothing is freed: the
// collector is left to find them.
// link: -lgc
#include "../example.h"
#include <gc.h>

struct node {
    struct node *parent, *left, *right;
    int *literal;
};

struct unit {
    struct node *root;
};

FRAME static struct node *parse_literal(struct node *parent) {
    struct node *leaf = GC_MALLOC(sizeof *leaf); // cluster: compile
    leaf->parent = parent;
    leaf->literal = GC_MALLOC_ATOMIC(sizeof(int)); // cluster: compile
    *leaf->literal = 1;
    return leaf;
}

FRAME static struct node *parse(struct node *parent, int terms) {
    if (terms == 1) return parse_literal(parent);
    struct node *sum = GC_MALLOC(sizeof *sum); // cluster: compile
    sum->parent = parent;
    sum->left = parse(sum, terms / 2);
    sum->right = parse(sum, terms - terms / 2);
    return sum;
}

FRAME static struct unit *parse_unit(int terms) {
    struct unit *unit = GC_MALLOC(sizeof *unit); // cluster: compile key
    unit->root = parse(0, terms);
    return unit;
}

FRAME static int evaluate(const struct node *node) {
    return node->literal ? *node->literal : evaluate(node->left) + evaluate(node->right);
}

FRAME static int compile(int terms) { return evaluate(parse_unit(terms)->root) - terms; }

int main(void) {
    GC_INIT();
    int wrong = 0;
    for (int unit = 0; unit < 40; unit++) wrong |= compile(8 << unit % 8);
    return wrong;
}
