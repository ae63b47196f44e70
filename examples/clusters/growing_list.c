// A list in a global that grows until the process ends. Its status line is replaced at every step,
// so an arena would keep thousands of dead ones.
#include "../example.h"

struct event {
    struct event *next;
    long *reading;
};

struct journal {
    struct event *first, *last;
    char *status;
} *journal;

FRAME static void append(long reading) {
    struct event *event = calloc(1, sizeof *event); // cluster: exit
    event->reading = malloc(sizeof reading); // cluster: exit
    *event->reading = reading;
    *(journal->last ? &journal->last->next : &journal->first) = event;
    journal->last = event;
    free(journal->status);
    journal->status = calloc(1, 80); // cluster: exit left-out
}

int main(void) {
    journal = calloc(1, sizeof *journal); // cluster: exit key
    for (long reading = 0; reading < 3000; reading++) append(reading);
}
