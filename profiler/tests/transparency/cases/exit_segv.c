// A heap pointer stored to an inaccessible page with no handler: SIGSEGV ends the process.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: unfinished=5
#include "lib/heapwork.h"
#include <signal.h>
#include <sys/mman.h>

static long store(void *page) {
    *(struct node *volatile *)page = node_new(NULL, 1);
    return 0;
}

int main(void) {
    struct sigaction current;
    void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    CHECK(sigaction(SIGSEGV, NULL, &current) == 0 && current.sa_handler == SIG_DFL);
    dprintf(STDOUT_FILENO, "ok about to fault\n");
    nest(5, store, page);
    puts("survived");
}
