// A child of vfork shares its parent's memory, but the handler that it installs is its own.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=10 nested=20
#include "lib/heapwork.h"
#include <signal.h>
#include <sys/wait.h>

static void in_parent(int number) { churn(10); }
static void in_child(int number) { CHECK(!"the child's handler stays in the child"); }

static long spawn(void *unused) {
    pid_t child = vfork();
    if (child == 0) {
        signal(SIGUSR1, in_child);
        execl("/nonexistent", "nonexistent", NULL);
        _exit(7);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return WEXITSTATUS(status);
}

int main(void) {
    signal(SIGUSR1, in_parent);
    for (int i = 0; i < 10; i++) CHECK(nest(2, spawn, NULL) == 7);
    raise(SIGUSR1);
    puts("ok");
}
