// A SIGSEGV handler that checks the faulting address and instruction, then retries or skips it.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=400 nested=120
#include "lib/heapwork.h"
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

// Stores `value` in `slot` and returns 1.
long store(struct node **slot, struct node *value);
extern const char store_instruction[], store_done[];
__asm__(".pushsection .text\n"
        ".type store, @function\n"
        "store: .cfi_startproc\n"
        "    mov $1, %eax\n"
        "store_instruction:\n"
        "    mov %rsi, (%rdi)\n"
        "store_done:\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size store, . - store\n"
        ".popsection");

static struct node **page;
static volatile sig_atomic_t faults, skip;

static void on_fault(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(info->si_addr == &page[3]);
    CHECK(registers[REG_RIP] == (greg_t)store_instruction);
    faults++;
    if (skip) {
        registers[REG_RIP] = (greg_t)store_done;
        registers[REG_RAX] = 2;
    } else {
        mprotect(page, 4096, PROT_READ | PROT_WRITE);
    }
}

static long attempt(void *protection) {
    struct node *value = node_new(NULL, 5);
    page[3] = NULL;
    CHECK(mprotect(page, 4096, (intptr_t)protection) == 0);
    churn(10);
    long result = store(&page[3], value);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
    CHECK(page[3] == (skip ? NULL : value));
    free(value);
    return result;
}

int main(void) {
    page = aligned_alloc(4096, 4096);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    for (intptr_t i = 0; i < 40; i++) {
        skip = i & 1;
        CHECK(nest(3, attempt, (void *)(intptr_t)(i & 2 ? PROT_READ : PROT_NONE)) == 1 + skip);
    }
    CHECK(faults == 40);
    printf("ok faults=%d\n", faults);
}
