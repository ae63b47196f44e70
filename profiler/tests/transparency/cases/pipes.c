// A filter between two pipes: every byte passes through, and SIGPIPE is neither ignored nor blocked.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// run: seq 20000 | { $RUN "$OUT" || echo failed; } | cksum > got && seq 2 2 40000 | cksum | cmp - got && echo ok doubled
// profile: nested=40002
#include "lib/heapwork.h"
#include <signal.h>
#include <sys/stat.h>

static long double_line(void *unused) {
    char *line = NULL;
    size_t capacity = 0;
    long more = getline(&line, &capacity, stdin) > 0;
    if (more) printf("%ld\n", 2 * atol(line));
    free(line);
    return more;
}

int main(void) {
    struct stat in, out;
    CHECK(fstat(STDIN_FILENO, &in) == 0 && S_ISFIFO(in.st_mode));
    CHECK(fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode));
    sigset_t blocked;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGPIPE));
    CHECK(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    while (nest(2, double_line, NULL)) {}
}
