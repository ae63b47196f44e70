/* With `disguise` it crashes only under poison; with `abort`, always. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define SCENE static __attribute__((noipa))

static volatile uintptr_t disguised;
static int zero;

SCENE void freed(void) {
    free(malloc(8));
    disguised = 0;
}

SCENE void dropped(void) {
    int **object = malloc(sizeof *object);
    *object = &zero;
    disguised = ~(uintptr_t)object;
}

int main(int count, char **arguments) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    freed();
    dropped();
    if (count > 1 && !strcmp(arguments[1], "abort")) abort();
    return count > 1 ? **(int **)~disguised : 0;
}
