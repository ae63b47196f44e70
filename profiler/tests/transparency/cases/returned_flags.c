// Hand-written functions that allocate, and then return a result in the carry flag.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: churned=600
#include "lib/heapwork.h"

void work(void) { churn(1); }

// Each calls a function that runs `work` and returns with `bit` in the carry flag, and returns that.
long after_add(long bit), after_pop(long bit), entering_the_epilogue(long bit);
__asm__(".pushsection .text\n"
        ".macro function name; .type \\name, @function; \\name: .cfi_startproc; .endm\n"
        ".macro done name; .cfi_endproc; .size \\name, . - \\name; .endm\n"
        ".macro grow; .cfi_adjust_cfa_offset 8; .endm\n"
        ".macro shrink; .cfi_adjust_cfa_offset -8; .endm\n"
        ".macro reader name, callee; function \\name\n"
        "    push %rax; grow; call \\callee; setc %al; movzbl %al, %eax; pop %rcx; shrink; ret\n"
        "    done \\name; .endm\n"
        "reader after_add, sets_after_add\n"
        "reader after_pop, sets_before_pop\n"
        "reader entering_the_epilogue, sets_and_jumps\n"
        "function sets_after_add\n"
        "    push %rdi; grow; call work; mov (%rsp), %rax; add $8, %rsp; shrink; shr %rax; ret\n"
        "    done sets_after_add\n"
        "function sets_before_pop\n"
        "    push %rdi; grow; call work; btq $0, (%rsp); pop %rax; shrink; ret\n"
        "    done sets_before_pop\n"
        // Without the bit, the flags are those of the addition, which does not carry.
        "function sets_and_jumps\n"
        "    push %rdi; grow; call work; btq $0, (%rsp); jc 2f\n"
        "    add $8, %rsp; shrink\n"
        "1:  ret; grow\n"
        "2:  pop %rax; shrink; jmp 1b\n"
        "    done sets_and_jumps\n"
        ".popsection");

int main(void) {
    for (long turn = 0; turn < 200; turn++) {
        long bit = turn / 3 % 2;
        CHECK(after_add(bit) == bit && after_pop(bit) == bit && entering_the_epilogue(bit) == bit);
    }
    printf("ok\n");
}
