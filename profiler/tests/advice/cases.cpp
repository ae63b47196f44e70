// What advice must say in C++.
#include <memory>
#include <sstream>
#include <stdexcept>
#include <vector>

volatile long sink;

[[gnu::noinline]] static void thrown() {
    try {
        throw std::runtime_error("a message that is too long to be inline"); // @throw
    } catch (const std::exception &error) {
        sink = *error.what();
    }
}

[[gnu::noinline]] static void grown(int count) {
    std::vector<long> numbers;
    for (int index = 0; index < count; index++)
        numbers.push_back(index); // @vector
    sink = (long)numbers.data();
    sink = 0;
}

[[gnu::noinline]] static void boxed() {
    auto number = std::make_unique<long>(1); // @unique
    asm volatile("" : : "r"(number.get()) : "memory");
}

[[gnu::noinline]] static void streamed() {
    std::ostringstream stream;
    stream << "a message that is too long to be inline"; // @stream
    sink = stream.tellp();
}

int main() {
    for (int index = 0; index < 100; index++)
        thrown(), grown(index % 8 + 1), boxed(), streamed();
}
