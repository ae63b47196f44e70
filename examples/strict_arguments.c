// Without the table of native functions, exactly the objects that are arguments are doubted.
// options: --strict-native
// link: -lm
#include "example.h"
#include <math.h>
#include <stdio.h>

volatile size_t four = 4;
volatile double real = 3;

FRAME void printed_last(int n) {
    char *text = calloc(1, 8); // site: conservative=false optimistic=true
    printf("%d%d%d%d%d%d%d%d%d%d%d%d%d%d%s", n, n, n, n, n, n, n, n, n, n, n, n, n, n, text);
    free(text);
}

FRAME void not_printed(int n) {
    char buffer[32], *text = calloc(1, 8); // site: conservative=true
    USE(text);
    printf("%d", n);
    snprintf(buffer, sizeof buffer, "%d", n);
    USE(text);
    free(text);
}

FRAME void short_copy(void) {
    char *text = calloc(1, 8); // site: conservative=false native_call=memcpy
    memcpy(text, "abcdefgh", four);
    USE(text);
    free(text);
}

FRAME void after_a_float(void) {
    int *exponent = malloc(sizeof *exponent); // site: conservative=false native_call=frexp
    real = frexp(real, exponent);
    USE(exponent);
    free(exponent);
}

int main(void) {
    REPEAT(100) printed_last(turn), not_printed(turn), short_copy(), after_a_float();
    return 0;
}
