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

// Each path is a calling context of its own, which makes a large recording.
static void branch(int depth, unsigned path);
#define SIDE(name) static void name(int depth, unsigned path) { branch(depth - 1, path / 4); }
SIDE(north) SIDE(east) SIDE(south) SIDE(west)
static void branch(int depth, unsigned path) {
    void (*const sides[])(int, unsigned) = {north, east, south, west};
    if (depth == 0) free(malloc(8));
    else sides[path % 4](depth, path);
}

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
    if (!strcmp(order, "branch"))
        for (unsigned path = 0; path < 1 << 16; path++) branch(8, path);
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
