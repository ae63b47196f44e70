// Generated code that calls malloc and stores the result, rewritten in place, with and without CFI.
// build: gcc -O2 -g -o "$OUT" "$SRC"
// profile: nested=165 doubted
#include "lib/heapwork.h"
#include <sys/mman.h>
#include <unwind.h>

void __register_frame(void *table);
void __deregister_frame(void *table);

static unsigned char *code, *cursor;

#define EMIT(bytes) (cursor = mempcpy(cursor, bytes, sizeof bytes - 1))
#define EMIT_VALUE(type, value) (cursor = mempcpy(cursor, &(type){value}, sizeof(type)))

// Generates: long f(void **slot) { *slot = allocate(24); return result; }
static void generate(void *(*allocate)(size_t), int result) {
    CHECK(mprotect(code, 4096, PROT_READ | PROT_WRITE) == 0);
    cursor = code;
    EMIT("\x53\x48\x89\xfb");                        // push rbx; mov rbx, rdi
    EMIT("\xbf\x18\0\0\0");                          // mov edi, 24
    EMIT("\x48\xb8"), EMIT_VALUE(void *, allocate);  // mov rax, allocate
    EMIT("\xff\xd0\x48\x89\x03");                    // call rax; mov [rbx], rax
    EMIT("\xb8"), EMIT_VALUE(int, result);           // mov eax, result
    EMIT("\x5b\xc3");                                // pop rbx; ret
    CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
}

// Returns an .eh_frame table for the generated function.
static void *describe(void) {
    unsigned char *table = cursor = calloc(1, 64);
    EMIT("\x14\0\0\0\0\0\0\0\x01\0\x01\x78\x10");    // CIE header
    EMIT("\x0c\x07\x08\x90\x01\0\0\0\0\0\0");        // CFA is rsp+8; return address below it
    EMIT("\x1c\0\0\0\x1c\0\0\0");                    // FDE header
    EMIT_VALUE(void *, code), EMIT_VALUE(long, 31);  // The code it covers
    EMIT("\x41\x0e\x10\x83\x02\0\0\0");              // After the push: CFA is rsp+16; rbx saved
    return table;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *found) {
    *(int *)found |= _Unwind_GetRegionStart(context) == (uintptr_t)code;
    return _URC_NO_REASON;
}

// The unwinder allocates, under its own lock, when it first meets a registered table.
static void *trace_and_allocate(size_t size) {
    int found = 0;
    void *table = describe();
    __register_frame(table);
    _Unwind_Backtrace(visit, &found);
    CHECK(found);
    void *block = malloc(size);
    __deregister_frame(table);
    free(table);
    return block;
}

static void call_generated(void *(*allocate)(size_t), int result) {
    struct node *holder = node_new(NULL, 1);
    generate(allocate, result);
    CHECK(nest(3, (long (*)(void *))code, &holder->next) == result);
    *holder->next = (struct node){NULL, 2};
    CHECK(list_drain(holder) == 3);
}

int main(void) {
    code = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 50; i++) call_generated(malloc, i);
    dprintf(STDOUT_FILENO, "ok without tables\n");
    for (int i = 0; i < 5; i++) call_generated(trace_and_allocate, 100 + i);
    puts("ok with tables");
}
