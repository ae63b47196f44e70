// Constants inside a function that decode as stores, a jump past a prefix, code that reads itself.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: nested=600
#include "lib/heapwork.h"

// Stores `value` in `slot` and returns the constant that lies among its instructions.
uint64_t store_and_load(struct node **slot, struct node *value);
// Exchanges NULL in `slot` for `value`, entering the instruction after its prefix unless `locked`.
void exchange(struct node **slot, struct node *value, long locked);
extern const unsigned char store_bytes[];
__asm__(".pushsection .text\n"
        ".type store_and_load, @function\n"
        "store_and_load: .cfi_startproc\n"
        "    jmp store_bytes\n"
        "1:  .byte 0x48, 0x89, 0x37, 0x48, 0x89, 0x07, 0x48, 0xb8\n"
        "store_bytes:\n"
        "    mov %rsi, (%rdi)\n"
        "    mov 1b(%rip), %rax\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size store_and_load, . - store_and_load\n"
        "    .byte 0x06, 0x0f, 0xff, 0xe8\n"
        ".type exchange, @function\n"
        "exchange: .cfi_startproc\n"
        "    xor %eax, %eax\n"
        "    test %rdx, %rdx\n"
        "    jz 2f\n"
        "    .byte 0xf0\n"
        "2:  cmpxchg %rsi, (%rdi)\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size exchange, . - exchange\n"
        ".popsection");

static long exercise(void *locked) {
    struct node *list = node_new(NULL, 1);
    CHECK(store_and_load(&list->next, node_new(NULL, 2)) == 0xb848078948378948);
    exchange(&list->next->next, node_new(NULL, 4), (long)locked);
    return list_drain(list);
}

int main(void) {
    for (intptr_t i = 0; i < 200; i++) CHECK(nest(3, exercise, (void *)(i & 1)) == 7);
    dprintf(STDOUT_FILENO, "ok constants intact\n");
    CHECK(memcmp(opaque((void *)store_bytes), "\x48\x89\x37", 3) == 0);
    puts("ok code reads as it was built");
}
