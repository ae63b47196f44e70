// Lists that die in a long-lived function, but long before it returns: at each turn of a loop, and
// at the end of a first phase. Only the list that lasts is a cluster.
#include "../example.h"

struct cell {
    struct cell *next;
};

FRAME static struct cell *build(int length) {
    struct cell *list = NULL;
    while (length--) {
        struct cell *cell = malloc(sizeof *cell); // cluster: whole_call key some
        cell->next = list;
        list = cell;
    }
    return list;
}

FRAME static void destroy(struct cell *list) {
    for (struct cell *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

FRAME static int each_turn(int turns) {
    while (turns--) destroy(build(300));
    return 0;
}

FRAME static int first_phase(int turns) {
    destroy(build(1000));
    return each_turn(turns) + 1;
}

FRAME static int whole_call(int turns) {
    struct cell *list = build(1000);
    each_turn(turns);
    destroy(list);
    return 2;
}

int main(int count, char **arguments) {
    (void)arguments;
    volatile int sum = first_phase(count * 10);
    sum += whole_call(count * 10);
    return sum != 3;
}
