// Advice in a recursion: every level pays for a local, and a builder's own calls add no distance.
#include "example.h"

struct tree { struct tree *left, *right, *parent; };

FRAME void shallow(int depth) {
    char *level = calloc(1, 24); // site: objects=1100 conservative=true max_live_per_frame=1 advice=local
    if (depth > 1) shallow(depth - 1);
    USE(level);
}

FRAME void deep(int depth) {
    char *level = malloc(24); // site: objects=5000 conservative=true advice=arena
    if (depth > 1) deep(depth - 1);
    USE(level);
    free(level);
}

FRAME struct tree *build(int depth, struct tree *parent) {
    struct tree *tree = malloc(sizeof *tree); // site: objects=6300 stackable_objects=0 home=use_tree advice=hoist
    tree->parent = parent;
    tree->left = depth ? build(depth - 1, tree) : NULL;
    tree->right = depth ? build(depth - 1, tree) : NULL;
    return tree;
}

FRAME int use_tree(void) {
    return build(5, NULL)->left == NULL;
}

int main(void) {
    int empty = 0;
    REPEAT(100) shallow(11);
    deep(5000);
    REPEAT(100) empty += use_tree();
    return empty;
}
