// One function for each thing that advice or an explanation must say. Build it without optimisation.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct list { struct list *next; char *text; };
char *latest;

static void varied(int index) {
    free(malloc(index < 90 ? 20 : index < 99 ? 70 : 100000)); // @varied
}

static void consume(char *text) {
    free(text); // @consume
}

static void given_away(void) {
    consume(malloc(32)); // @given
}

static void forgetful(void) {
    memset(malloc(32), 0, 32); // @leak
}

static void name(int keep) {
    char *text = malloc(40); // @name
    if (keep)
        latest = text; // @publish
    else
        free(text);
}
static void glance(void) { name(0); }
static void remember(void) { name(1); }

static void attach(struct list *list) {
    char *text = malloc(8); // @attached
    list->text = text; // @attach
}

static void with_list(void) {
    struct list *list = malloc(sizeof *list); // @holder
    attach(list);
    free(list->text); // @detach
    free(list);
}

static int compare(const void *left, const void *right) { return *(int *)left - *(int *)right; }

static void library(void) {
    static int numbers[2000];
    qsort(numbers, 2000, sizeof *numbers, compare); // @temporary
    fclose(fopen("/dev/null", "r")); // @foreign
}

static void buffered(void) {
    FILE *file = fopen("/dev/null", "w");
    char *buffer = malloc(512); // @buffer
    setvbuf(file, buffer, _IOFBF, 512); // @handed
    fclose(file);
    free(buffer);
}

static void calls_that_go(int index) {
    char *text;
    if (asprintf(&text, "%d", index) > 0) // @printed
        free(text);
    free(calloc(4, sizeof(int))); // @zeroed
    free(realloc(malloc(8), 64)); // @resized
}

static void several(size_t size) {
    void *blocks[3];
    for (int index = 0; index < 3; index++)
        blocks[index] = malloc(size); // @large
    for (int index = 0; index < 3; index++)
        free(blocks[index]);
    for (int index = 0; index < 3; index++)
        blocks[index] = malloc(24); // @few
    for (int index = 0; index < 3; index++)
        free(blocks[index]);
}

static void next_line(FILE *file) {
    char *line = NULL;
    getline(&line, &(size_t){0}, file); // @line
    free(line);
}

static void descend(int depth) {
    free(malloc(32)); // @recursive
    if (depth > 1)
        descend(depth - 1);
}

static void *on_small_stack(void *unused) {
    free(malloc(4000)); // @cramped
    return unused;
}

int main(void) {
    FILE *empty = fopen("/dev/null", "r");
    for (int index = 0; index < 100; index++) {
        varied(index), given_away(), forgetful(), glance(), remember();
        with_list(), library(), buffered(), calls_that_go(index), several(9000), next_line(empty);
        free(malloc(4000)); // @roomy
    }
    descend(3000);
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 24 << 10);
    return pthread_create(&thread, &small, on_small_stack, 0) || pthread_join(thread, 0);
}
