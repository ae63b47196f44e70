// A program naming its own frames with backtrace(3) and _Unwind_Backtrace after they allocated.
// build: gcc -O2 -g -rdynamic -fno-optimize-sibling-calls -o "$OUT" "$SRC"
// profile: churned=69
#include "lib/heapwork.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <unwind.h>

static const char *const expected[] = {"inner", "middle", "outer", "main"};

static const char *name_of(void *return_address) {
    Dl_info info;
    return dladdr((char *)return_address - 1, &info) && info.dli_sname ? info.dli_sname : "?";
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *counter) {
    int *seen = counter;
    churn(2);
    CHECK(strcmp(name_of((void *)_Unwind_GetIP(context)), expected[*seen]) == 0);
    return ++*seen < 4 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

NOINLINE void inner(void) {
    churn(5);
    void *frames[16];
    CHECK(backtrace(frames, 16) >= 4);
    char **lines = backtrace_symbols(frames, 4);
    for (int i = 0; i < 4; i++) {
        CHECK(strcmp(name_of(frames[i]), expected[i]) == 0);
        CHECK(strstr(lines[i], expected[i]) != NULL);
    }
    free(lines);

    int seen = 0;
    _Unwind_Backtrace(visit, &seen);
    CHECK(seen == 4);
}

NOINLINE void middle(void) {
    churn(5);
    inner();
}

NOINLINE void outer(void) {
    churn(5);
    middle();
}

int main(void) {
    for (int i = 0; i < 3; i++) outer();
    puts("ok inner < middle < outer < main");
}
