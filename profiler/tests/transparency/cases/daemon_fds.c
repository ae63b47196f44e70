// Daemon-style closing of every descriptor and dup2 over them; nothing else may write to the file.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=20000 nested=7998
#include "lib/heapwork.h"
#include <fcntl.h>
#include <sys/stat.h>

static long take_over(void *unused) {
    long limit = sysconf(_SC_OPEN_MAX);
    for (int fd = 3; fd < limit && fd < 4096; fd++) close(fd);
    closefrom(3);
    close(STDIN_FILENO);
    CHECK(open("/dev/null", O_RDONLY) == STDIN_FILENO);

    int journal = open("journal", O_WRONLY | O_CREAT | O_APPEND, 0600);
    CHECK(journal == 3 && write(journal, "start\n", 6) == 6);
    int last = (limit < 1024 ? limit : 1024) - 1;
    for (int fd = 4; fd <= last; fd++) CHECK(dup2(journal, fd) == fd);
    return last;
}

int main(void) {
    int last = nest(3, take_over, NULL);
    for (int i = 0; i < 2000; i++) nest(1 + i % 7, just_churn, NULL);
    for (int fd = 3; fd <= last; fd++) CHECK(fcntl(fd, F_GETFD) == 0);
    struct stat journal;
    CHECK(fstat(last, &journal) == 0 && journal.st_size == 6);
    puts("ok journal holds 6 bytes");
}
