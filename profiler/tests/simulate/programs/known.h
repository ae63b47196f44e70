// For programs that know their true deaths. Each makes BIRTHS objects of SIZE bytes and little
// else, and prints how many were live just after each birth.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { BIRTHS = 200, SIZE = 4096 };

static int births, live;
static unsigned char history[BIRTHS];

static void note_birth(void) { history[births++] = ++live; }

#define BORN(allocation) (note_birth(), allocation)

static int finish(void) { return write(1, history, births) != BIRTHS; }
