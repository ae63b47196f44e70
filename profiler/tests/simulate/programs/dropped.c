// Lists that nobody frees, and that die as their home returns.
#include "known.h"

static void **push(void **next) {
    void **node = BORN(malloc(SIZE));
    *node = next;
    return node;
}

static int use_list(int length) {
    void **list = 0;
    for (int i = 0; i < length; i++) list = push(list);
    return length;
}

int main(void) {
    for (int turn = 0; turn < BIRTHS / 10; turn++) {
        live -= use_list(3);
        live -= use_list(7);
    }
    return finish();
}
