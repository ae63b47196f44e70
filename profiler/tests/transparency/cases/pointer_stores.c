// Pointers moved by vector, string, unaligned, bytewise and atomic stores, disguised, or by the kernel.
// build: gcc -O2 -g -pthread -mcx16 -o "$OUT" "$SRC"
// profile: churned=2800 nested=270
#include "lib/heapwork.h"
#include <emmintrin.h>
#include <pthread.h>

enum { WAYS = 9, PUSHES = 5000 };

static __thread void *volatile in_tls;
static struct node *shared;

// Copies two pointers from `from` to `to`.
NOINLINE static void move(int way, void **to, void **from) {
    size_t words = 2;
    int ends[2];
    char *odd = malloc(32);
    switch (way) {
    case 0: _mm_store_si128((__m128i *)to, _mm_load_si128((__m128i *)from)); break;
    case 1: _mm_stream_si128((__m128i *)to, _mm_load_si128((__m128i *)from)), _mm_sfence(); break;
    case 2: __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory"); break;
    case 3: memcpy(to, opaque(memcpy(odd + 3, from, 16)), 16); break;
    case 4:
        for (int i = 0; i < 16; i++) ((volatile char *)to)[i] = ((char *)from)[i];
        break;
    case 5: CHECK(__sync_bool_compare_and_swap((__int128 *)to, 0, *(__int128 *)from)); break;
    case 6:
        in_tls = from[0], to[0] = in_tls;
        CHECK(__atomic_exchange_n(&to[1], from[1], __ATOMIC_SEQ_CST) == NULL);
        break;
    case 7: // For a while only disguised copies exist.
        for (int i = 0; i < 2; i++) to[i] = (void *)~(uintptr_t)from[i], from[i] = NULL;
        churn(50);
        for (int i = 0; i < 2; i++) to[i] = (void *)~(uintptr_t)to[i];
        break;
    case 8: // For a while only the kernel has them.
        CHECK(pipe(ends) == 0 && write(ends[1], from, 16) == 16);
        from[0] = from[1] = NULL;
        churn(50);
        CHECK(read(ends[0], to, 16) == 16 && close(ends[0]) == 0 && close(ends[1]) == 0);
        break;
    }
    free(odd);
}

static long exercise(void *way) {
    void **from = malloc(16), **to = calloc(2, 8);
    from[0] = node_new(NULL, 20);
    from[1] = node_new(NULL, 22);
    move((intptr_t)way, to, from);
    free(from);
    churn(20);
    long sum = list_drain(to[0]) + list_drain(to[1]);
    free(to);
    return sum;
}

static void *push_many(void *unused) {
    for (int i = 0; i < PUSHES; i++) {
        struct node *node = node_new(NULL, 1);
        while (!__atomic_compare_exchange_n(&shared, &node->next, node, 1, __ATOMIC_SEQ_CST,
                                            __ATOMIC_SEQ_CST)) {}
    }
    return NULL;
}

int main(void) {
    for (intptr_t i = 0; i < 10 * WAYS; i++) CHECK(nest(3, exercise, (void *)(i % WAYS)) == 42);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, push_many, NULL) == 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    CHECK(list_drain(shared) == 4 * PUSHES);
    printf("ok ways=%d pushes=%d\n", WAYS, 4 * PUSHES);
}
