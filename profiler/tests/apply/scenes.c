/* Without arguments every site here is stackable, but for the list. An argument changes that. */
#include <assert.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define SCENE static __attribute__((noipa))

struct node { struct node *next; long value; };

static const char *mode = "";
static long total;
static char *kept[100];

SCENE int is(const char *name) { return strcmp(mode, name) == 0; }
SCENE void use(const char *block, size_t size) { while (size--) total += block[size]; }

SCENE void freed(int number) {
    char *text = malloc(40);
    memset(text, number, 40);
    use(text, 40);
    if (is("keep")) kept[number] = text; else free(text);
}

SCENE void dropped(int number) {
    char *zeros = calloc(10, 10);
    for (int at = 0; at < 100; at++) assert(zeros[at] == 0);
    memset(zeros, number, 100);
    use(zeros, 100);
    if (is("keep") && number == 7) { free(kept[7]); kept[7] = zeros; }
}

SCENE void ring(int number) {
    struct node *first = malloc(sizeof *first);
    struct node *second = malloc(sizeof *second);
    *first = (struct node){second, number};
    *second = (struct node){first, 1};
    use((char *)&first->next->next->value, 1);
}

SCENE void grown(size_t most) {
    char *text = malloc(1);
    text[0] = 1;
    for (size_t size = 1; size < most; size *= 2) {
        text = realloc(text, size * 2);
        assert(malloc_usable_size(text) >= size * 2);
        memcpy(text + size, text, size);
    }
    use(text, most);
    free(text);
}

SCENE void aligned(void) {
    void *page, *line = aligned_alloc(64, 64);
    assert(posix_memalign(&page, 4096, 10) == 0);
    assert((uintptr_t)line % 64 == 0 && (uintptr_t)page % 4096 == 0);
    free(line);
    free(page);
}

SCENE void recursive(int depth) {
    char *own = malloc(8);
    memset(own, depth, 8);
    if (depth > 1) recursive(depth - 1);
    use(own, 8);
}

static jmp_buf escape;

SCENE void jumping(void) {
    use(calloc(1, 32), 32);
    longjmp(escape, 1);
}

SCENE void endless(long turns) {
    for (long turn = 0; turn < turns; turn++) use(calloc(1, 200), 1);
}

SCENE void *release(void *block) {
    free(block);
    return NULL;
}

SCENE void handed(void) {
    void *block = malloc(24);
    pthread_t thread;
    if (!is("thread")) return (void)release(block);
    pthread_create(&thread, NULL, release, block);
    pthread_join(thread, NULL);
}

SCENE void forking(void) {
    char *text = malloc(8);
    strcpy(text, "both");
    fflush(stdout);
    if (is("fork") && fork() == 0) {
        text = realloc(text, 5000);
        freed(1);
        puts(text);
        free(text);
        exit(0);
    }
    wait(NULL);
    puts(text);
    free(text);
}

static ucontext_t outer, inner;

SCENE void pausing(void) {
    char *own = malloc(16);
    memset(own, 3, 16);
    if (is("fiber")) swapcontext(&inner, &outer);
    use(own, 16);
    free(own);
}

SCENE void fiber(void) {
    static char stack[1 << 16];
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, pausing, 0);
    swapcontext(&outer, &inner);
    freed(1);
    swapcontext(&outer, &inner);
}

static uintptr_t disguised;

SCENE void hiding(void) {
    char *block = calloc(1, 16);
    use(block, 16);
    if (is("hide")) disguised = ~(uintptr_t)block;
}

SCENE uintptr_t disguise(void *block) { return ~(uintptr_t)block; }

/* Its counts are wrong in the profile too, where only the frees show it. */
SCENE void masking(void) {
    static uintptr_t masked[1000];
    for (int at = 0; at < 1000; at++) masked[at] = disguise(calloc(1, 300));
    for (int at = 0; at < 1000; at++) use((char *)~masked[at], 300);
    for (int at = 0; at < 1000; at++) free((char *)~masked[at]);
}

SCENE struct node *push(struct node *next, long value) {
    struct node *node = malloc(sizeof *node);
    *node = (struct node){next, value};
    return node;
}

SCENE void listing(void) {
    struct node *list = NULL;
    for (long value = 0; value < 20000; value++) list = push(list, value);
    for (struct node *next; list; list = next) {
        total += list->value;
        next = list->next;
        free(list);
    }
}

int main(int count, char **arguments) {
    if (count > 1) mode = arguments[1];
    for (int number = 0; number < 100; number++) freed(number);
    for (int number = 0; number < 100; number++) dropped(number);
    for (int number = 0; number < 100; number++) ring(number);
    grown(is("huge") ? 1 << 27 : 1 << 16);
    aligned();
    recursive(100);
    if (!setjmp(escape)) jumping();
    endless(is("endless") ? 200000 : 100);
    handed();
    forking();
    is("fiber") ? fiber() : pausing();
    hiding();
    if (is("mask")) masking();
    listing();
    if (is("keep")) for (int number = 0; number < 100; number++) use(kept[number], 40);
    if (is("hide")) {
        kept[0] = (char *)~disguised;
        printf("hidden %x\n", kept[0][0] & 0xff);
    }
    printf("%ld\n", total);
}
