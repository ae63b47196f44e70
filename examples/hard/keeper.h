// A library with many ways to get hold of a pointer, which it keeps. Built with -DLIBRARY.
#pragma once

struct message { long kind; char *body; long length; };

void keep_by_value(struct message message);
void keep_by_address(struct message *message);
void keep_last(int count, ...);
void keep_seventh(long a, long b, long c, long d, long e, long f, char *body);
void keep_result(char *(*get)(void));
void keep_filled(void (*fill)(char **));
void enrol(struct message *message);
struct message *enrol_own(void);
void keep_enrolled(void);
int use_kept(void);

#ifdef LIBRARY
#include <stdarg.h>

static char *volatile kept;
static struct message own, *volatile enrolled;

void keep_by_value(struct message message) { kept = message.body; }
void keep_by_address(struct message *message) { kept = message->body; }
void keep_seventh(long a, long b, long c, long d, long e, long f, char *body) { kept = body; }
void keep_result(char *(*get)(void)) { kept = get(); }
void keep_filled(void (*fill)(char **)) { char *body; fill(&body); kept = body; }
void enrol(struct message *message) { enrolled = message; }
struct message *enrol_own(void) { return enrolled = &own; }
void keep_enrolled(void) { kept = enrolled->body; }
int use_kept(void) { int first = kept ? *kept : 0; kept = 0; return first; }

void keep_last(int count, ...) {
    va_list bodies;
    va_start(bodies, count);
    while (count--) kept = va_arg(bodies, char *);
    va_end(bodies);
}
#endif
