// A pool that threads share, across forks, signals and a jump out of it. At -O2 its callers keep
// values in the registers that it leaves alone.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLED __attribute__((noinline, noclone))

typedef struct { char *next, *end; } Pool;
static jmp_buf full;

static CALLED void *take(Pool *pool, size_t size) { return __atomic_fetch_add(&pool->next, size, __ATOMIC_RELAXED); }

CALLED void *take_or_jump(Pool *pool, size_t size) {
    if (pool->next + size > pool->end) longjmp(full, 1);
    return take(pool, size);
}

CALLED double sums(Pool *pool, double a, double b, long c, long d) {
    for (int i = 0; i < 20000; i++) {
        char *text = take(pool, 1 + i % 7); // site: objects=80000
        *text = 1;
        a += b * i, b += 0.5, c += d ^ i, d += c >> 3 & 7;
    }
    return a + b + c + d;
}

static void *work(void *pool) {
    for (int i = 0; i < 5; i++) {
        pid_t child = fork();
        if (!child) _exit(!take(pool, 3)); // site: objects=20
        while (waitpid(child, NULL, 0) < 0) {}
    }
    return (void *)(long)sums(pool, 1, 2, 3, 4);
}

static void tick(int signal) {}

int main(void) {
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    char *block = malloc(1 << 20);
    Pool pool = {block, block + (1 << 20)};
    if (!setjmp(full)) printf("%p\n", take_or_jump(&pool, 1 << 21));
    void *volatile later = malloc(33); // site: objects=1
    free(later);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, &pool);
    for (int i = 0; i < 4; i++) {
        void *sum;
        pthread_join(threads[i], &sum);
        printf("%ld\n", (long)sum);
    }
    free(block);
}
