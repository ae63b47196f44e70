// The only pointer to a block starts one element before it, and is stepped before each use.
#include "../example.h"

struct stack {
    char *top;
};

FRAME void push(struct stack *stack, char value) { *++stack->top = value; }

FRAME void init(struct stack *stack) {
    stack->top = (char *)malloc(60) - 1; // site: objects=10 stackable_objects=0 conservative=false optimistic=false home=work
    push(stack, '(');
}

FRAME void work(void) {
    struct stack stack;
    init(&stack);
    push(&stack, ')');
}

int main(void) {
    REPEAT(10) work();
    return 0;
}
