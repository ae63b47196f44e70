// A buffer must be sized for the most that the object ever held.
#include "../example.h"

FRAME void read_and_trim(void) {
    char *text = malloc(1 << 24); // site: objects=10 max_size=16777216 advice=arena
    memset(text, 'x', 1 << 24);
    USE(text);
    text = realloc(text, 16);
    USE(text);
    free(text);
}

int main(void) {
    REPEAT(10) read_and_trim();
    return 0;
}
