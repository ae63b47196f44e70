// Under ulimit -v: takes all the address space there is, then allocates in what it gives back.
#include <stdlib.h>
#include <sys/mman.h>

enum { PIECE = 1 << 20, MOST = 4096 };
void *pieces[MOST], *kept[MOST];

void keeps(int index) { kept[index] = malloc(PIECE / 2); }

int main(void) {
    int count = 0;
    keeps(0);
    while (count < MOST && (pieces[count] = mmap(NULL, PIECE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED)
        count++;
    for (int index = count / 2; index < count; index += count / 4) {
        munmap(pieces[index], PIECE);
        keeps(index);
    }
    for (int index = 0; index < count / 2; index++) munmap(pieces[index], PIECE);
    return count == MOST;
}
