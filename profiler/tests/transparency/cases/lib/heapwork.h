// Heap work shared by the C and C++ cases: self-checking allocations in nested calls.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noipa))
#define SHARED static __attribute__((noipa, unused))
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__LINE__, #condition))

// Does not allocate, so it still works when the allocator is what is stuck.
static __attribute__((noreturn, unused)) void check_failed(int line, const char *text) {
    char message[160];
    int length = snprintf(message, sizeof message, "line %d: %.120s\n", line, text);
    _exit(write(STDOUT_FILENO, message, length) == length ? 99 : 98);
}

// Hides a pointer from the optimiser, so that the allocation behind it really happens.
SHARED void *opaque(void *pointer) { return pointer; }

struct node {
    struct node *next;
    long value;
};

SHARED struct node *node_new(struct node *next, long value) {
    struct node *node = (struct node *)malloc(sizeof *node + (value & 63));
    CHECK(node != NULL);
    node->next = next;
    node->value = value;
    return node;
}

// Frees a list and returns the sum of its values.
SHARED long list_drain(struct node *node) {
    long sum = 0;
    while (node) {
        struct node *next = node->next;
        sum += node->value;
        free(node);
        node = next;
    }
    return sum;
}

// Builds and frees a list of 1..count; returns its sum.
SHARED long churn(long count) {
    struct node *list = NULL;
    for (long i = 1; i <= count; i++) list = node_new(list, i); // site: churned
    long sum = list_drain(list);
    CHECK(sum == count * (count + 1) / 2);
    return sum;
}

// Returns body(argument), called below `depth` frames that each hold a heap block across the
// call and allocate again on the way out.
SHARED long nest(int depth, long (*body)(void *), void *argument) {
    struct node *held = node_new(NULL, depth); // site: held
    long result = depth > 1 ? nest(depth - 1, body, argument) : body(argument);
    CHECK(list_drain(node_new(held, 1)) == depth + 1); // site: late
    return result;
}

// A body for nest() that only allocates; returns 55.
SHARED long just_churn(void *unused) {
    (void)unused;
    return churn(10);
}
