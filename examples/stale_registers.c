// Pointers left behind in return registers keep nothing alive, whatever the caller does next.
#include "example.h"
#include <stdio.h>

struct node { struct node *next, *other; };
volatile int number;
volatile double real;

#define LIST { struct node *head = calloc(1, 16); USE(head); head->next = calloc(1, 16); USE(head); }
#define COPY { struct node *from = malloc(16), *to = malloc(16); *from = (struct node){from, to}; USE(from); *to = *from; USE(to); }
#define TEN(code) code code code code code code code code code code

FRAME void before_printf(void) LIST // site: objects=200 conservative=true
FRAME void before_fprintf(void) LIST // site: objects=200 conservative=true
FRAME void before_a_switch(void) LIST // site: objects=200 conservative=true
FRAME void before_deep_calls(void) LIST // site: objects=200 conservative=true
FRAME void before_long_code(void) LIST // site: objects=200 conservative=true
FRAME void before_a_conversion(void) COPY // site: objects=200 conservative=true

FRAME void depth_1(void) { USE(0); }
FRAME void depth_2(void) { depth_1(); }
FRAME void depth_3(void) { depth_2(); }
FRAME void depth_4(void) { depth_3(); }
FRAME void depth_5(void) { depth_4(); }
FRAME void depth_6(void) { depth_5(); }

FRAME void prints(void) { before_printf(); printf("%d\n", number); }
FRAME void prints_no_value(void) { before_fprintf(); fprintf(stdout, "100%%\n"); }
FRAME void calls(void) { before_deep_calls(); depth_6(); }
FRAME void runs_long(void) { before_long_code(); TEN(TEN(number = 0; number = 0; number = 0;)) }
FRAME void converts(void) { before_a_conversion(); real = number; }

FRAME void switches(void) {
    before_a_switch();
    switch (number) {
    case 0: number = 0; break;
    case 1: number = 7; break;
    case 2: depth_1(); break;
    case 3: number = 1; break;
    case 4: number++; break;
    case 5: number--; break;
    }
}

int main(void) {
    REPEAT(100) prints(), prints_no_value(), calls(), runs_long(), converts(), switches();
    return 0;
}
