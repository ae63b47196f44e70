// Each resumption of a coroutine is a call of its own, so what lives across a suspension escapes.
// link: -std=c++20
#include "example.h"
#include <coroutine>
#include <vector>

struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};

Task two_steps() {
    std::vector<long> across(8); // site: objects=100 stackable_objects=0 optimistic=false
    USE(across.data());
    co_await std::suspend_always{};
    std::vector<long> within(8); // site: objects=100 conservative=true optimistic=true
    USE(within.data());
}

int main() {
    REPEAT(100) {
        Task task = two_steps();
        USE(&task);
        while (!task.handle.done()) task.handle.resume();
        task.handle.destroy();
    }
}
