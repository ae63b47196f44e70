// Inlined owners that let an object out and later take it back, by ways that a trace of the freed
// pointer does not show. The call that frees it allocates nothing, so there is no second birth.
#include "../example.h"

#define INLINED static inline __attribute__((always_inline))

struct node {
    struct node *next;
    char *block;
};
volatile int yes = 1;
char *spare, *kept;

INLINED void append(char **text, int length, int is_last) {
    *text = realloc(*text, length); // site: objects=50 optimistic=false
    USE(*text);
    if (is_last) free(*text), *text = NULL;
}

INLINED void retire(char **current, int is_wanted) {
    struct node *garbage = malloc(sizeof *garbage);
    garbage->block = *current;
    *current = is_wanted ? malloc(32) : NULL; // site: objects=50 optimistic=false
    USE(garbage);
    free(garbage->block);
    free(garbage);
}

FRAME char *trade(char *block) {
    char *old = kept;
    kept = block;
    return old;
}

INLINED void retire_unseen(int is_wanted) {
    struct node *garbage = malloc(sizeof *garbage);
    garbage->block = trade(is_wanted ? malloc(32) : NULL); // site: objects=50 optimistic=false
    USE(garbage);
    free(garbage->block);
    free(garbage);
}

FRAME void *spare_alloc(size_t size) {
    char *block = spare;
    spare = NULL;
    return block ? block : malloc(size);
}

INLINED void recycle(int is_last) {
    char *block = spare_alloc(32); // site: objects=50 optimistic=false
    USE(block);
    if (is_last) free(block);
    else spare = block;
}

struct record {
    long numbers[6];
    char *block;
};
char **watched;

FRAME void trade_field(struct record *record) { record->block = trade(record->block); }
FRAME void trade_watched(void) { *watched = trade(*watched); }

INLINED void far_field(int is_wanted) {
    struct record record = {0};
    if (is_wanted) record.block = malloc(32); // site: objects=50 optimistic=false
    trade_field(&record);
    free(record.block);
}

INLINED void known_address(int is_wanted) {
    char *block = NULL;
    watched = &block;
    if (is_wanted) block = malloc(32); // site: objects=50 optimistic=false
    trade_watched();
    free(block);
}

INLINED void copy_bytes(char **other, int is_wanted) {
    char *block = NULL, *old;
    if (is_wanted) block = malloc(32); // site: objects=50 optimistic=false
    memcpy(&old, other, sizeof old * yes);
    memcpy(other, &block, sizeof old * yes);
    memcpy(&block, &old, sizeof old * yes);
    free(block);
}

int main(void) {
    char *text = NULL, *current = NULL;
    for (int i = 0; i < 100 * yes; i++) append(&text, i + 1, i % 2);
    for (int i = 0; i < 100 * yes; i++) retire(&current, i % 2 == 0);
    for (int i = 0; i < 100 * yes; i++) retire_unseen(i % 2 == 0);
    for (int i = 0; i < 100 * yes; i++) recycle(i % 2);
    for (int i = 0; i < 100 * yes; i++) far_field(i % 2 == 0);
    for (int i = 0; i < 100 * yes; i++) known_address(i % 2 == 0);
    for (int i = 0; i < 100 * yes; i++) copy_bytes(&current, i % 2 == 0);
    return 0;
}
