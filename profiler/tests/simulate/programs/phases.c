// usage: phases CALLS [escape|kill|fork|grow]
// Each call builds a list of 1,000 nodes of 32 bytes, with a scratch buffer of 104 for each, and a
// note of 16 that is freed one call later.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct node {
    struct node *next;
    char *note;
    long values[2];
};

static char *note, *kept;
static int escapes;

static long measure(int seed) {
    char *scratch = malloc(104);
    scratch[0] = seed;
    long value = scratch[0];
    if (escapes) {
        free(kept);
        kept = scratch;
    } else {
        free(scratch);
    }
    return value;
}

static struct node *push(struct node *next, int seed) {
    struct node *node = malloc(sizeof *node);
    node->next = next;
    node->note = note;
    node->values[0] = measure(seed);
    return node;
}

static void phase(void) {
    struct node *list = 0;
    for (int i = 0; i < 1000; i++) list = push(list, i);
    for (struct node *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

static void renew_note(void) {
    free(note);
    note = malloc(16);
}

int main(int count, char **words) {
    const char *mode = count > 2 ? words[2] : "";
    int calls = atoi(words[1]);
    escapes = !strcmp(mode, "escape");
    renew_note();
    if (!strcmp(mode, "fork")) {
        if (fork()) wait(0);
        else calls *= 2;
    }
    for (int call = 0; call < calls; call++) {
        renew_note();
        phase();
    }
    if (!strcmp(mode, "grow")) note = realloc(realloc(note, 1 << 20), 8);
    if (!strcmp(mode, "kill")) raise(SIGKILL);
    return 0;
}
