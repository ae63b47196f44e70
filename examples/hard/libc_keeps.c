// Ways in which glibc keeps a pointer, stores it for the caller, or sends it out of the process.
#define _GNU_SOURCE
#include "../example.h"
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

int channel[2];
char *slot, **page;
volatile size_t two = 2;

FRAME int compare(const void *left, const void *right) { return left != right; }

FRAME void gathered_from_the_stack(void) {
    char *data = calloc(1, 8); // site: conservative=false
    if (writev(channel[1], &(struct iovec){&data, 8}, 1) != 8) abort();
}

FRAME void gathered_from_the_heap(void) {
    char **box = malloc(8);
    *box = calloc(1, 8); // site: conservative=false
    if (writev(channel[1], &(struct iovec){box, 8}, 1) != 8) abort();
    free(box);
}

FRAME void written_from_a_global(void) {
    slot = calloc(1, 8); // site: conservative=false
    if (write(channel[1], &slot, 8) != 8) abort();
    slot = NULL;
}

FRAME void separated(void) {
    slot = strdup("a,b"); // site: optimistic=false
    strsep(&slot, ",");
}

FRAME void tokenised(void) {
    strtok_r(strdup("a,b"), ",", &slot); // site: optimistic=false
}

FRAME void copied_as_wide_text(void) {
    char *data = calloc(1, 8); // site: conservative=false
    wmemcpy((wchar_t *)&slot, (wchar_t *)&data, two);
}

FRAME void appended(void) {
    char *data = calloc(1, 8); // site: conservative=false
    lsearch(&data, &slot, &(size_t){0}, 8, compare);
}

FRAME void queued(void) {
    sigqueue(getpid(), SIGURG, (union sigval){.sival_ptr = calloc(1, 8)}); // site: conservative=false
}

FRAME void hashed(void) {
    hsearch((ENTRY){"key", calloc(1, 8)}, ENTER); // site: conservative=false
}

FRAME void lent_as_a_buffer(void) {
    FILE *file = fopen("/dev/null", "w");
    char *buffer = malloc(4096); // site: conservative=false optimistic=true native_call=setvbuf
    setvbuf(file, buffer, _IOFBF, 4096);
    fclose(file);
    free(buffer);
}

FRAME char **new_page(void) {
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

FRAME void remapped(void) {
    char **old = page;
    *old = calloc(1, 8); // site: conservative=false
    page = mremap(old, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, new_page());
    munmap(old, 4096);
}

int main(void) {
    void (*ways[])(void) = {gathered_from_the_stack, gathered_from_the_heap, written_from_a_global, separated,
                            tokenised, copied_as_wide_text, appended, queued, lent_as_a_buffer, remapped};
    if (pipe(channel) != 0 || !hcreate(10)) return 1;
    page = new_page();
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) REPEAT(100) {
        ways[way]();
        slot = *page = NULL;
    }
    hashed();
    hdestroy();
    return 0;
}
