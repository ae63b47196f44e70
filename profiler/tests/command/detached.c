// Calls daemon, which fails if it is given an argument: the process has forbidden itself to fork.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void *kept;

void afterwards(void) { kept = malloc(5); }

int main(int count, char **arguments) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAGAIN),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (count > 1) prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    int result = daemon(1, 0), error = errno;
    afterwards();
    FILE *file = fopen("result", "w");
    fprintf(file, "%s\n", result ? error == EAGAIN ? "failed" : "?" : getsid(0) == getpid() ? "detached" : "?");
    puts("printed");
}
