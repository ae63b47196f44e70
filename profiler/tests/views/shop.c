// One site of each kind, with known counts, for the tests of the page and the exports.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *ledger;

void total(void) {
    long *sum = malloc(32); // local
    *sum = 1;
    free(sum);
}

void label(int width) {
    char *text = malloc(width); // inline-buffer
    memset(text, 'x', width);
    free(text);
}

void print(void) {
    FILE *sink = fopen("/dev/null", "w");
    char *buffer = malloc(128); // native code keeps it for a while
    setvbuf(sink, buffer, _IOFBF, 128);
    fclose(sink);
    free(buffer);
}

char *receipt(void) {
    return malloc(48); // hoist
}

void checkout(void) {
    free(receipt());
}

void record(void) {
    ledger = malloc(4000); // escapes
}

int main(void) {
    for (int i = 0; i < 1000; i++)
        total();
    for (int i = 0; i < 600; i++)
        label(i % 3 ? 20 : 200);
    for (int i = 0; i < 300; i++)
        checkout();
    for (int i = 0; i < 40; i++)
        print();
    record();
}
