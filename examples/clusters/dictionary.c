// A dictionary that is built, searched, and then freed by a destructor.
#include "../example.h"
#include <stdio.h>

enum { BUCKETS = 64, WORDS = 2000 };

struct entry {
    struct entry *next;
    char *word;
};

struct dictionary {
    struct entry **buckets;
};

FRAME static unsigned bucket_of(const char *word) {
    unsigned hash = 0;
    while (*word) hash = hash * 31 + *word++;
    return hash % BUCKETS;
}

FRAME static struct dictionary *new_dictionary(void) {
    struct dictionary *made = malloc(sizeof *made); // cluster: load_index key
    made->buckets = calloc(BUCKETS, sizeof *made->buckets); // cluster: load_index
    return made;
}

FRAME static void add(struct dictionary *to, const char *word) {
    struct entry *entry = malloc(sizeof *entry); // cluster: load_index
    entry->word = strdup(word); // cluster: load_index
    entry->next = to->buckets[bucket_of(word)];
    to->buckets[bucket_of(word)] = entry;
}

FRAME static int has(const struct dictionary *in, int number) {
    char *word = malloc(16);
    snprintf(word, 16, "w%d", number);
    struct entry *entry = in->buckets[bucket_of(word)];
    while (entry && strcmp(entry->word, word)) entry = entry->next;
    free(word);
    return entry != NULL;
}

FRAME static void destroy(struct dictionary *gone) {
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        for (struct entry *entry = gone->buckets[bucket], *next; entry; entry = next) {
            next = entry->next;
            free(entry->word);
            free(entry);
        }
    free(gone->buckets);
    free(gone);
}

FRAME static int load_index(void) {
    struct dictionary *index = new_dictionary();
    char word[16];
    int found = 0;
    for (int number = 0; number < WORDS; number++) {
        snprintf(word, sizeof word, "w%d", number);
        add(index, word);
    }
    for (int number = 0; number < 2 * WORDS; number++) found += has(index, number);
    destroy(index);
    return found;
}

int main(void) { return load_index() != WORDS; }
