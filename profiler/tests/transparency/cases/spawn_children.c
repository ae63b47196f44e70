// vfork, posix_spawn, system and popen below allocating frames; no unknown child is left to reap.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=78 nested=78
#include "lib/heapwork.h"
#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>

static long reap(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static long by_vfork(void *path) {
    churn(3);
    pid_t child = vfork();
    if (child == 0) {
        execl(path, path, "child", (char *)NULL);
        _exit(9);
    }
    return reap(child);
}

static long by_spawn(void *path) {
    pid_t child;
    char *arguments[] = {path, "child", NULL};
    CHECK(posix_spawn(&child, path, NULL, NULL, arguments, environ) == 0);
    return reap(child);
}

static long by_system(void *command) { return WEXITSTATUS(system(command)); }

static long by_popen(void *command) {
    long number = 0;
    FILE *stream = popen(command, "r");
    CHECK(stream && fscanf(stream, "%ld", &number) == 1 && pclose(stream) == 0);
    return number;
}

int main(int argc, char **argv) {
    if (argc > 1) return nest(3, just_churn, NULL);
    for (int i = 0; i < 3; i++) {
        CHECK(nest(4, by_vfork, argv[0]) == 55);
        CHECK(nest(4, by_vfork, "./missing") == 9);
        CHECK(nest(4, by_spawn, argv[0]) == 55);
        CHECK(nest(4, by_system, "exit 4") == 4);
        CHECK(nest(4, by_popen, "echo 12") == 12);
    }
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    puts("ok children=15");
}
