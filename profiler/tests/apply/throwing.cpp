#include <cstdio>
#include <stdexcept>
#include <vector>

static long total;

__attribute__((noipa)) static void check(int number) {
    if (number % 2) throw std::runtime_error("odd");
}

__attribute__((noipa)) static void work(int number) {
    std::vector<long> values(50, number);
    check(number);
    for (long value : values) total += value;
}

int main() {
    for (int number = 0; number < 100; number++) {
        try {
            work(number);
        } catch (const std::exception &error) {
            total += error.what()[0];
        }
    }
    std::printf("%ld\n", total);
}
