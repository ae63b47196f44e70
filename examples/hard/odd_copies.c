// Pointers that reach a global by copies which do not move them as whole, aligned words.
#include "../example.h"

struct value { char tag, small[7], *data; long first, second; } shelf;
char *slot;

FRAME void copy_payload(struct value *to, const struct value *from) {
    to->tag = 1;
    memcpy((char *)to + 1, (const char *)from + 1, sizeof *to - 1);
}

FRAME void all_but_the_tag(void) {
    struct value value = {.data = calloc(1, 16)}; // site: objects=100 optimistic=false
    copy_payload(&shelf, &value);
}

FRAME void swap(char *left, char *right, size_t bytes) {
    while (bytes--) {
        char byte = *left;
        *left++ = *right;
        *right++ = byte;
    }
}

FRAME void byte_by_byte(void) {
    char *data = calloc(1, 16); // site: objects=100 conservative=false
    swap((char *)&data, (char *)&slot, sizeof data);
}

int main(void) {
    int sum = 0;
    REPEAT(100) {
        all_but_the_tag();
        byte_by_byte();
        sum += *shelf.data + *slot;
        shelf.data = slot = NULL;
        USE(&shelf);
        USE(&slot);
    }
    return sum;
}
