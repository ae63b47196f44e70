// What every generated program starts with. With -DLIBRARY, the native library that it calls.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct node {
    struct node *edge[2];
    unsigned long tag;
} node;

unsigned long native_peek(node *object);
void native_keep(node *object);
node *native_take(void);

#ifdef LIBRARY
static node *kept;
unsigned long native_peek(node *object) { return object ? object->tag : 0; }
void native_keep(node *object) { kept = object; }
node *native_take(void) {
    node *object = kept;
    kept = NULL;
    return object;
}
#else

#if defined(INLINABLE)
#define FUNCTION static inline
#elif defined(__clang__)
#define FUNCTION __attribute__((noinline, disable_tail_calls))
#else
#define FUNCTION __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

// The model takes every local for a reference. Using them all after each call makes that true of
// the machine code too, where the optimiser could otherwise end a life earlier than the model does.
// A real instruction must read them, since the shim judges a return register by the code after it.
#define USE_ALL()                                                                                  \
    __asm__ volatile("cmp %0, %1; cmp %2, %3; test %4, %4"                                         \
                     : : "r"(v0), "r"(v1), "r"(v2), "r"(v3), "r"(*out) : "cc", "memory")
// The site's number keeps the optimiser from merging two sites' calls.
#define BORN(object, site)                                                                         \
    __asm__ volatile("# site " #site : : "r"(object) : "memory");                                  \
    *object = (node){{NULL, NULL}, site + 1}
#define COIN() ((coin = coin * 1103515245u + 12345u) >> 16 & 1)

// Moves a reference out of a local. A variable in the caller would go on holding it at -O0.
static __attribute__((noinline, unused)) node *take(node **local) {
    node *object = *local;
    *local = NULL;
    return object;
}

node *g0, *g1, *g2, *spare;
jmp_buf *handler;
unsigned coin = 1;
unsigned long sum;
volatile size_t edges_size = sizeof g0->edge;
#endif
