// What advice must say in C++.
#include <functional>
#include <list>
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
    sink = stream.str().back(); // @copy
}

[[gnu::noinline]] static void listed() {
    std::list<long> latest, all;
    for (int index = 0; index < 30; index++) {
        latest.push_back(index); // @window
        if (latest.size() > 3)
            latest.pop_front();
        all.push_back(latest.front()); // @nodes
    }
    sink = all.back();
}

[[gnu::noinline]] static void appended(const std::string &name) {
    std::string text;
    text += name + "!"; // @appended
    sink = text.back();
}

namespace {
struct Point { long x, y; };
}

[[gnu::noinline]] static void unnamed(int count) {
    std::vector<Point> points;
    for (int index = 0; index < count; index++)
        points.push_back({index, index}); // @unnamed
    asm volatile("" : : "r"(points.data()) : "memory");
}

[[gnu::noinline]] static void call(const std::function<long()> &function) { sink = function(); }

[[gnu::noinline]] static std::function<long()> callback(long a, long b, long c) {
    return [a, b, c] { return a + b + c; }; // @callback
}

[[gnu::noinline]] static void closed(long a, long b, long c) {
    call([a, b, c] { return a + b + c; }); // @lambda
    call(callback(a, b, c));
}

int main() {
    for (int index = 0; index < 100; index++) {
        thrown(), grown(index % 8 + 1), boxed(), streamed();
        listed(), unnamed(index % 8 + 1), closed(index, sink, sink);
        appended("a name that is too long to be inline");
    }
}
