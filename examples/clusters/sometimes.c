// One site makes every label. Those of the catalogue join its cluster; those that are only shown,
// and the one that outlives it, do not.
#include "../example.h"

struct label {
    long id;
};

struct item {
    struct item *next;
    struct label *label, *shop;
};

struct item *volatile selected;

FRAME static struct label *make_label(long id) {
    struct label *label = malloc(sizeof *label); // cluster: take_stock some
    label->id = id;
    return label;
}

FRAME static struct item *stock(struct item *next, struct label *shop, long id) {
    struct item *item = malloc(sizeof *item); // cluster: take_stock key
    *item = (struct item){next, make_label(id), shop};
    return item;
}

FRAME static long show(const struct item *item) {
    struct label *shown = make_label(item->label->id);
    long id = shown->id;
    free(shown);
    return id;
}

FRAME static long take_stock(struct label *shop) {
    struct item *items = NULL;
    long sum = 0;
    for (long id = 0; id < 1000; id++) items = stock(items, shop, id);
    selected = items;
    for (struct item *item = items; item; item = item->next) sum += show(item);
    selected = NULL;
    for (struct item *next; items; items = next) {
        next = items->next;
        free(items->label);
        free(items);
    }
    return sum;
}

int main(void) {
    struct label *shop = make_label(-1);
    long sum = take_stock(shop);
    free(shop);
    return sum != 999 * 500;
}
