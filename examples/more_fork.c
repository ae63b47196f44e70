// A child's objects join the same profile; one that it inherits is the parent's, and counts once.
#include "example.h"
#include <sys/wait.h>
#include <unistd.h>

char *volatile result;

FRAME void in_the_child(void) {
    char *scratch = malloc(16); // site: objects=3 conservative=true optimistic=true
    USE(scratch);
    result = malloc(16); // site: objects=3 alive_at_exit=3 escape=global
}

FRAME void run_child(void) {
    char *inherited = malloc(16); // site: objects=3 conservative=true optimistic=true
    USE(inherited);
    if (fork() == 0) {
        in_the_child();
        free(inherited);
        exit(0);
    }
    wait(NULL);
    free(inherited);
}

int main(void) {
    REPEAT(3) run_child();
    return 0;
}
