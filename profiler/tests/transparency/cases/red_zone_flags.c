// Leaf code whose red zone, scratch registers and flags are all live across a pointer store.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: nested=256
#include "lib/heapwork.h"

// Keeps `seed` in 16 red-zone slots and 6 registers across the store; returns their sum.
long store_with_live_data(struct node **slot, struct node *value, long seed);
// Loads `flags`, does the store, and returns the flags found after it.
long store_with_live_flags(struct node **slot, struct node *value, long flags);
// Keeps `seed` in 6 scratch registers across a call to a leaf that stores, as -fipa-ra would.
long call_with_live_data(struct node **slot, struct node *value, long seed);
__asm__(".pushsection .text\n"
        ".type store_with_live_data, @function\n"
        "store_with_live_data: .cfi_startproc\n"
        "    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16; mov %rdx, -8*\\n(%rsp); .endr\n"
        "    .irp r, rax,rcx,r8,r9,r10,r11; mov %rdx, %\\r; .endr\n"
        "    mov %rsi, (%rdi)\n"
        "    .irp r, rcx,r8,r9,r10,r11; add %\\r, %rax; .endr\n"
        "    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16; add -8*\\n(%rsp), %rax; .endr\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size store_with_live_data, . - store_with_live_data\n"
        ".type store_with_live_flags, @function\n"
        "store_with_live_flags: .cfi_startproc\n"
        "    push %rdx; .cfi_adjust_cfa_offset 8\n"
        "    popf; .cfi_adjust_cfa_offset -8\n"
        "    mov %rsi, (%rdi)\n"
        "    pushf; .cfi_adjust_cfa_offset 8\n"
        "    pop %rax; .cfi_adjust_cfa_offset -8\n"
        "    cld\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size store_with_live_flags, . - store_with_live_flags\n"
        ".type call_with_live_data, @function\n"
        "call_with_live_data: .cfi_startproc\n"
        "    .irp r, rax,rcx,r8,r9,r10,r11; mov %rdx, %\\r; .endr\n"
        "    call leaf\n"
        "    .irp r, rcx,r8,r9,r10,r11; add %\\r, %rax; .endr\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size call_with_live_data, . - call_with_live_data\n"
        ".type leaf, @function\n"
        "leaf: .cfi_startproc\n"
        "    mov %rsi, (%rdi)\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size leaf, . - leaf\n"
        ".popsection");

enum { FLAGS = 0xcd5 }; // Carry, parity, adjust, zero, sign, direction, overflow.

// Each store overwrites the last heap reference to another block.
static long exercise(void *argument) {
    long flags = (long)argument;
    struct node *first = node_new(NULL, 1), *second = node_new(NULL, 2);
    struct node *holder = node_new(first, 4);
    CHECK(store_with_live_data(&holder->next, second, flags + 7) == 22 * (flags + 7));
    CHECK((store_with_live_flags(&holder->next, first, flags) & FLAGS) == flags);
    CHECK(call_with_live_data(&holder->next, second, flags + 7) == 6 * (flags + 7));
    return list_drain(holder) + list_drain(first);
}

int main(void) {
    int combinations = 0;
    for (long flags = 0; flags <= FLAGS; flags++)
        if ((flags & ~FLAGS) == 0) combinations += nest(2, exercise, (void *)flags) == 7;
    CHECK(combinations == 128);
    printf("ok combinations=%d\n", combinations);
}
