// The process ends before a free or the scan at exit can revive the object.
#include "../example.h"
#include <sys/syscall.h>

volatile unsigned long disguised;

FRAME void keep(void) {
    disguised = ~(unsigned long)calloc(1, 16); // site: objects=1 conservative=false
}

int main(void) {
    keep();
    long status = *(char *)~disguised;
    __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(status) : "memory");
}
