// exec below allocating frames: one that fails, one from a second thread, one with a bare environment.
// build: gcc -O2 -g -pthread -o "$OUT" "$SRC"
// profile: nested=3 unfinished=9 warns=unrecorded-exec
#include "lib/heapwork.h"
#include <errno.h>
#include <pthread.h>

static char *self;

static long exec_missing(void *unused) { return execl("./missing", "missing", (char *)NULL); }
static long exec_stage(void *stage) { return execl(self, self, stage, (char *)NULL); }
static void *exec_from_thread(void *stage) { return (void *)nest(3, exec_stage, stage); }

static long exec_bare(void *stage) {
    char pid[32];
    snprintf(pid, sizeof pid, "FORMER_PID=%d", getpid());
    return execle(self, self, stage, (char *)NULL, (char *[]){pid, NULL});
}

int main(int argc, char **argv) {
    pthread_t thread;
    self = argv[0];
    switch (argc > 1 ? atoi(argv[1]) : 0) {
    case 0:
        CHECK(nest(3, exec_missing, NULL) == -1 && errno == ENOENT);
        nest(3, exec_stage, "1");
        break;
    case 1:
        CHECK(pthread_create(&thread, NULL, exec_from_thread, "2") == 0);
        pthread_join(thread, NULL);
        break;
    case 2:
        nest(3, exec_bare, "3");
        break;
    case 3:
        CHECK(getenv("FORMER_PID") && atoi(getenv("FORMER_PID")) == getpid() && !getenv("PATH"));
        printf("ok stage 3, sum=%ld\n", nest(3, just_churn, NULL));
        return 7;
    }
    return 1;
}
