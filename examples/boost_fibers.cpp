// Boost.Context switches stacks in its own assembly, and keeps them on the heap.
// link: -lboost_context
#include "example.h"
#include <boost/context/fiber.hpp>
#include <memory>
#include <vector>

using boost::context::fiber;

static std::unique_ptr<long> mailbox;

FRAME void yield(fiber &scheduler) { scheduler = std::move(scheduler).resume(); }

FRAME void across_a_yield(fiber &scheduler) {
    std::vector<int> numbers(16); // site: objects=100 optimistic=true home=across_a_yield
    USE(numbers.data());
    yield(scheduler);
    USE(numbers.data());
}

FRAME void post() {
    mailbox = std::make_unique<long>(1); // site: objects=100 stackable_objects=0 optimistic=false
    USE(mailbox.get());
}

FRAME fiber body(fiber &&scheduler) {
    REPEAT(50) {
        across_a_yield(scheduler);
        post();
    }
    return std::move(scheduler);
}

// Destroying a suspended fiber unwinds its stack with an exception.
FRAME fiber abandoned(fiber &&scheduler) {
    auto held = std::make_unique<long>(1); // site: objects=1 optimistic=true home=abandoned
    USE(held.get());
    yield(scheduler);
    return std::move(scheduler);
}

int main() {
    fiber first(body), second(body);
    while (first) {
        first = std::move(first).resume();
        second = std::move(second).resume();
    }
    fiber(abandoned).resume();
}
