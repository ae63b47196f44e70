// Some globals are a mapping of a file that has shrunk, so the scan at exit cannot read them.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=10
#include "lib/heapwork.h"
#include <fcntl.h>
#include <sys/mman.h>

static char globals[1 << 16] __attribute__((aligned(4096)));

int main(void) {
    churn(10);
    int file = open("backing", O_RDWR | O_CREAT, 0600);
    CHECK(ftruncate(file, sizeof globals) == 0);
    CHECK(mmap(globals, sizeof globals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == globals);
    CHECK(ftruncate(file, 0) == 0);
    puts("ok");
}
