// Functions that end in a jump to free. Build it with optimisation.
#include <stdlib.h>

#define APART __attribute__((noipa))

APART void use(char *text) { *text = 0; }

APART void owner(void) {
    char *text = malloc(32); // @owned
    use(text);
    free(text); // @last
}

APART void consume(char *text) {
    use(text);
    free(text); // @consume
}

APART int giver(void) {
    consume(malloc(32)); // @given
    return 0;
}

int main(void) {
    for (int index = 0; index < 100; index++)
        owner(), giver();
}
