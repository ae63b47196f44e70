// A library that prints, at exit, how many bytes the collector says that it has handed out.
#include <gc/gc.h>
#include <stdio.h>

__attribute__((destructor)) static void print_total(void) { fprintf(stderr, "total %zu\n", GC_get_total_bytes()); }
