// A child frees a block of its parent's and gets the same address back. Storing that in the slot
// which held the old block is a new reference, though the slot's bits do not change.
#include "../example.h"
#include <sys/wait.h>
#include <unistd.h>

char *volatile current;

FRAME void renew(void) {
    free(current);
    current = malloc(24); // site: objects=3 conservative=false optimistic=false escape=global
}

int main(void) {
    current = malloc(24); // site: objects=1 alive_at_exit=1 optimistic=false
    REPEAT(3) {
        if (fork() == 0) {
            renew();
            current = NULL;
            exit(0);
        }
        wait(NULL);
    }
    return 0;
}
