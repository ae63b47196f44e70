// The program that the command's tests run. It allocates at known sites, then does as it is told.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void *kept;
static volatile sig_atomic_t interrupts, terminated;

void scratch(void) { free(malloc(64)); }
void keeps(void) { kept = malloc(4096); }
void in_child(void) { free(malloc(32)); }

static void announce(const char *name) { close(creat(name, 0600)); }

static void await(const char *name) {
    while (access(name, F_OK) != 0) usleep(1000);
}

static void on_signal(int number) {
    if (number == SIGTERM) terminated = 1;
    else interrupts++;
    announce("signalled");
}

// Four calls at each of eight levels make 65,536 calling contexts, and so a large recording.
#define LEVEL(name, next) static void name(void) { next(), next(), next(), next(); }
static void leaf(void) { free(malloc(8)); }
LEVEL(level1, leaf) LEVEL(level2, level1) LEVEL(level3, level2) LEVEL(level4, level3)
LEVEL(level5, level4) LEVEL(level6, level5) LEVEL(level7, level6) LEVEL(branch, level7)

static void print_state(void) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        if (action.sa_handler == SIG_IGN) printf("ignores %d\n", number);
        if (sigismember(&blocked, number)) printf("blocks %d\n", number);
    }
    for (int descriptor = 0; descriptor < 64; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0) printf("has %d\n", descriptor);
}

int main(int argc, char **argv) {
    const char *order = argc > 1 ? argv[1] : "";
    for (int i = 0; i < 100; i++) scratch();
    keeps();
    if (!strcmp(order, "exit")) return atoi(argv[2]);
    if (!strcmp(order, "raise")) raise(atoi(argv[2]));
    if (!strcmp(order, "state")) print_state();
    if (!strcmp(order, "branch")) branch();
    if (!strcmp(order, "wait")) {
        announce("ready");
        await("go");
    }
    if (!strcmp(order, "count-interrupts")) {
        signal(SIGINT, on_signal);
        signal(SIGTERM, on_signal);
        announce("ready");
        while (!terminated) usleep(1000);
        return interrupts;
    }
    if (!strcmp(order, "close-stdout")) {
        close(STDOUT_FILENO);
        await("go");
    }
    if (!strcmp(order, "fork") || !strcmp(order, "daemon")) {
        if (fork() == 0) {
            if (!strcmp(order, "daemon")) await("go");
            in_child();
            announce("child-done");
        } else if (!strcmp(order, "fork")) {
            wait(NULL);
        }
    }
    return 0;
}
