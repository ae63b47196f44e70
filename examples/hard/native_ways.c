// Native code gets hold of each of these objects, though never from an argument register.
// library: keeper.h
// options: --native libkeeper.so
#include "../example.h"
#include "keeper.h"

struct message global;
char *volatile current;

FRAME char *get(void) { return current; }
FRAME void fill(char **out) { *out = current; }

FRAME void by_value(void) {
    keep_by_value((struct message){1, calloc(1, 16), 16}); // site: objects=100 conservative=false optimistic=true
}

FRAME void by_value_and_freed(void) {
    struct message message = {1, calloc(1, 16), 16}; // site: objects=100 conservative=false optimistic=true
    keep_by_value(message);
    use_kept();
    free(message.body);
}

FRAME void through_a_global(void) {
    global.body = calloc(1, 16); // site: objects=100 conservative=false optimistic=true
    keep_by_address(&global);
    global.body = NULL;
}

FRAME void enrolled_first(void) {
    struct message message = {0};
    enrol(&message);
    message.body = calloc(1, 16); // site: objects=100 conservative=false optimistic=true
    keep_enrolled();
}

FRAME void post(struct message *message) {
    message->body = calloc(1, 16); // site: objects=100 conservative=false optimistic=true
    keep_enrolled();
    message->body = NULL;
}

FRAME void enrolled_by_the_caller(void) {
    struct message message = {0};
    enrol(&message);
    post(&message);
}

FRAME void in_its_own_memory(void) {
    struct message *message = enrol_own();
    message->body = calloc(1, 16); // site: objects=100 conservative=false optimistic=true
    keep_enrolled();
    message->body = NULL;
}

FRAME void on_the_stack(void) {
    keep_last(8, "", "", "", "", "", "", "", calloc(1, 16)); // site: objects=100 conservative=false optimistic=true
    keep_seventh(1, 2, 3, 4, 5, 6, calloc(1, 16)); // site: objects=100 conservative=false optimistic=true
}

FRAME void returned_by_a_callback(void) {
    current = calloc(1, 16); // site: objects=100 conservative=false optimistic=true
    keep_result(get);
    current = NULL;
}

FRAME void filled_in_by_a_callback(void) {
    current = calloc(1, 16); // site: objects=100 conservative=false optimistic=true
    keep_filled(fill);
    current = NULL;
}

int main(void) {
    void (*ways[])(void) = {by_value, by_value_and_freed, through_a_global, enrolled_first, enrolled_by_the_caller,
                            in_its_own_memory, on_the_stack, returned_by_a_callback, filled_in_by_a_callback};
    int sum = 0;
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) REPEAT(100) {
        ways[way]();
        sum += use_kept();
    }
    return sum;
}
