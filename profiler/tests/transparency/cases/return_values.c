// Struct, __int128, AVX, AVX-512 and long double values returned from frames that allocated.
// build: gcc -O2 -g -frounding-math -o "$OUT" "$SRC" -lm
// profile: churned=1051+ nested=153
#include "lib/heapwork.h"
#include <complex.h>
#include <fenv.h>
#include <immintrin.h>

struct integers { long a, b; };
struct reals { double a, b; };
struct mixed { long a; double b; };
struct large { long values[9]; };

#define ONE churn(1)

NOINLINE static struct integers integers(void) { return (struct integers){ONE + 1, ONE + 2}; }
NOINLINE static struct reals reals(void) { return (struct reals){ONE + 0.25, ONE + 0.5}; }
NOINLINE static struct mixed mixed(void) { return (struct mixed){ONE + 6, ONE + 0.75}; }
NOINLINE static struct large large(void) { return (struct large){{ONE, [8] = ONE + 8}}; }
NOINLINE static __int128 wide(void) { return (__int128)ONE << 100 | 5; }
NOINLINE static long double extended(void) { return ONE + 0x1p-60L; }
NOINLINE static long double complex pair(void) { return CMPLXL(ONE + 0.5L, ONE + 2.5L); }

#define VECTOR_CHECK(name, feature, type, lanes)                                                   \
    __attribute__((target(feature))) NOINLINE static type name##_value(void) {                     \
        type value;                                                                                \
        for (int i = 0; i < lanes; i++) value[i] = ONE + i;                                        \
        return value;                                                                              \
    }                                                                                              \
    __attribute__((target(feature))) NOINLINE static void name(void) {                             \
        type value = name##_value();                                                               \
        for (int i = 0; i < lanes; i++) CHECK(value[i] == 1 + i);                                  \
    }
VECTOR_CHECK(check_avx, "avx", __m256d, 4)
VECTOR_CHECK(check_avx512, "avx512f", __m512d, 8)

static long registers(void *unused) {
    CHECK(integers().a == 2 && integers().b == 3);
    CHECK(reals().a == 1.25 && reals().b == 1.5);
    CHECK(mixed().a == 7 && mixed().b == 1.75);
    CHECK(large().values[0] == 1 && large().values[8] == 9);
    CHECK(wide() == ((__int128)1 << 100 | 5));
    CHECK(creall(pair()) == 1.5L && cimagl(pair()) == 3.5L);
    if (__builtin_cpu_supports("avx")) check_avx();
    if (__builtin_cpu_supports("avx512f")) check_avx512();
    return 1;
}

static long precision(void *unused) { return extended() - 1 == 0x1p-60L; }

int main(void) {
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 50; i++) nest(3, registers, NULL);
    CHECK(fegetround() == FE_UPWARD && fetestexcept(FE_ALL_EXCEPT) == 0);
    dprintf(STDOUT_FILENO, "ok registers\n");
    CHECK(nest(3, precision, NULL));
    puts("ok 80-bit precision");
}
