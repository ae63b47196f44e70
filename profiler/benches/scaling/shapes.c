/* The ways in which a heap can be large: `shapes NAME N`. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define FRAME __attribute__((noipa))
#define USE(p) __asm__ volatile("" : : "r"(p) : "memory")

struct node {
    struct node *left, *right;
};

FRAME static void temporary(void) {
    void *block = malloc(24);
    USE(block);
    free(block);
}

/* N allocations, of which at most three are alive at once. */
FRAME static void *churn(void *count) {
    for (long made = 0; made < (long)count; made += 3) {
        struct node *outer = malloc(sizeof *outer), *inner = malloc(sizeof *inner);
        outer->left = inner;
        USE(outer);
        temporary();
        free(inner);
        free(outer);
    }
    return NULL;
}

/* A list of N nodes, which all die as the function returns. */
FRAME static void list(long count) {
    struct node *head = NULL;
    while (count--) {
        struct node *node = malloc(sizeof *node);
        node->left = head;
        head = node;
        USE(head);
    }
}

/* N nodes, each made by a call of its own; `split` says how many of the rest go to the left. */
FRAME static struct node *build(long count, long (*split)(long)) {
    if (count == 0) return NULL;
    struct node *node = malloc(sizeof *node);
    long left = split(count - 1);
    node->left = build(left, split);
    node->right = build(count - 1 - left, split);
    return node;
}

FRAME static void destroy(struct node *node) {
    if (!node) return;
    destroy(node->left);
    destroy(node->right);
    free(node);
    USE(0);
}

static long half(long count) { return count / 2; }
static long all(long count) { return count; }

static void *deep(void *count) {
    destroy(build((long)count, all));
    return NULL;
}

/* Runs `work` on each of some threads, with stacks of 1 GiB. */
static void on_threads(int threads, void *(*work)(void *), long count) {
    pthread_t ids[threads];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1L << 30);
    for (int i = 0; i < threads; i++)
        if (pthread_create(&ids[i], &attributes, work, (void *)count)) abort();
    for (int i = 0; i < threads; i++) pthread_join(ids[i], NULL);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const char *name = argv[1];
    long count = atol(argv[2]);
    if (!strcmp(name, "churn")) churn((void *)count);
    else if (!strcmp(name, "list")) list(count);
    else if (!strcmp(name, "tree")) destroy(build(count, half));
    else if (!strcmp(name, "recursion")) on_threads(1, deep, count);
    else if (!strcmp(name, "one-thread")) on_threads(1, churn, count);
    else if (!strcmp(name, "two-threads")) on_threads(2, churn, count);
    else return 2;
    return 0;
}
