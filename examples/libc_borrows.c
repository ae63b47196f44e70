// Everyday glibc functions that keep no pointer leave the conservative verdict standing.
// link: -pthread
#define _GNU_SOURCE
#include "example.h"
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

FILE *input;

FRAME int compare(const void *left, const void *right) { return left != right; }

FRAME void reads(void) {
    char *line = malloc(64); // site: conservative=true
    int number;
    rewind(input);
    USE(fgets(line, 64, input));
    USE(sscanf(line, "%d", &number));
    USE(strchr(line, ' '));
    free(line);
}

FRAME void reads_a_long_line(void) {
    size_t size = 4;
    char *line = malloc(size); // site: conservative=true
    rewind(input);
    USE(getline(&line, &size, input));
    free(line);
}

FRAME void parses(void) {
    char *rest, *text = strdup("12,x"); // site: conservative=true
    USE(strtol(text, &rest, 10));
    for (char *word = strtok_r(text, ",", &rest); word; word = strtok_r(NULL, ",", &rest)) USE(word);
}

FRAME void writes(void) {
    char line[256], *word = malloc(64); // site: conservative=true
    USE(write(STDOUT_FILENO, line, snprintf(line, sizeof line, "hello %s", strcpy(word, "x"))));
    USE(write(STDOUT_FILENO, word, 1));
}

FRAME void locks(void) {
    pthread_mutex_t *mutex = malloc(sizeof *mutex); // site: conservative=true
    pthread_mutex_init(mutex, NULL);
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    pthread_mutex_destroy(mutex);
    free(mutex);
}

FRAME void sorts(void) {
    char **names = malloc(4 * sizeof *names); // site: conservative=true
    REPEAT(4) names[turn] = calloc(1, 8); // site: objects=400 optimistic=true
    qsort(names, 4, sizeof *names, compare);
    USE(bsearch(names, names, 4, sizeof *names, compare));
}

FRAME void takes_results(int number) {
    char *text, *path = realpath("/", NULL); // site: conservative=true
    if (asprintf(&text, "%d", number) < 0) abort(); // site: conservative=true
    USE(path);
    free(text);
    free(path);
}

int main(void) {
    input = tmpfile();
    fputs("123456789 and more\n", input);
    REPEAT(100) reads(), reads_a_long_line(), parses(), writes(), locks(), sorts(), takes_results(turn);
    return 0;
}
