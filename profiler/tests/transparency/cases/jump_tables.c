// Switch tables, computed goto and indirect tail calls around pointer stores, as PIE and non-PIE.
// build: gcc -O2 -g -o "$OUT" "$SRC" && gcc -Os -s -fno-pie -no-pie -o "$OUT.fixed" "$SRC"
// run: $RUN "$OUT" && exec $RUN "$OUT.fixed"
// profile: nested=1200 objects=9600+
#include "lib/heapwork.h"

enum { PUSH, ADD, DOUBLE, SWAP, DROP, COPY, HALT };

static const unsigned char program[] = {PUSH, DOUBLE, PUSH, SWAP, COPY, ADD, ADD, PUSH, DROP, HALT};
static struct node *top, *other;

#define DO_PUSH top = node_new(top, 3)
#define DO_ADD top->next->value += top->value, DO_DROP
#define DO_DOUBLE top->value *= 2
#define DO_SWAP other = top->next, top->next = other->next, other->next = top, top = other
#define DO_DROP other = top, top = top->next, free(other)
#define DO_COPY top = node_new(top, top->value)

static long halt(void) {
    other = top, top = NULL;
    return list_drain(other);
}

static long by_switch(void *start) {
    for (const unsigned char *next = start;;) {
        switch (*next++) {
        case PUSH: DO_PUSH; break;
        case ADD: DO_ADD; break;
        case DOUBLE: DO_DOUBLE; break;
        case SWAP: DO_SWAP; break;
        case DROP: DO_DROP; break;
        case COPY: DO_COPY; break;
        case HALT: return halt();
        default: __builtin_unreachable(); // No bounds check gives the table's length away.
        }
    }
}

static long by_goto(void *start) {
    static const int offsets[] = {0, &&add - &&push, &&twice - &&push, &&swap - &&push,
                                  &&drop - &&push, &&copy - &&push, &&done - &&push};
    const unsigned char *next = start;
#define DISPATCH goto *(&&push + offsets[*next++])
    DISPATCH;
push: DO_PUSH; DISPATCH;
add: DO_ADD; DISPATCH;
twice: DO_DOUBLE; DISPATCH;
swap: DO_SWAP; DISPATCH;
drop: DO_DROP; DISPATCH;
copy: DO_COPY; DISPATCH;
done: return halt();
}

static long (*const steps[HALT + 1])(unsigned char *);
static long by_tail_call(void *next) { return steps[*(unsigned char *)next](next); }
#define STEP(name) static long step_##name(unsigned char *at) { DO_##name; return by_tail_call(at + 1); }
STEP(PUSH) STEP(ADD) STEP(DOUBLE) STEP(SWAP) STEP(DROP) STEP(COPY)
static long step_HALT(unsigned char *at) { return halt(); }
static long (*const steps[])(unsigned char *) = {step_PUSH, step_ADD,  step_DOUBLE, step_SWAP,
                                                 step_DROP, step_COPY, step_HALT};

int main(void) {
    for (int i = 0; i < 200; i++) {
        CHECK(nest(2, by_switch, (void *)program) == 15);
        CHECK(nest(2, by_goto, (void *)program) == 15);
        CHECK(nest(2, by_tail_call, (void *)program) == 15);
    }
    puts("ok result=15");
}
