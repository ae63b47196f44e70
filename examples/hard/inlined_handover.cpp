// Inlined owners whose local container is swapped or moved out of sight, so that what dies at the
// end of a call is the object of the call before. Only the last has seen no second birth.
#include <utility>
#include <vector>

#define INLINED static inline __attribute__((always_inline))
#define FRAME __attribute__((noinline))

volatile int calls = 100;
std::vector<int> offered, guarded;

FRAME void offer(std::vector<int> &numbers) { offered.swap(numbers); }

INLINED void search(int count) {
    std::vector<int> numbers;
    for (int index = 0; index < count; index++)
        numbers.push_back(index); // site: objects=99 optimistic=false stackable_objects<=1
    offer(numbers);
}

struct Guard {
    std::vector<int> numbers;
    FRAME ~Guard() { guarded = std::move(numbers); }
};

INLINED void guard(int count) {
    Guard guard;
    guard.numbers = std::vector<int>(count); // site: objects=99 optimistic=false stackable_objects<=1
}

int main() {
    for (int call = 1; call <= calls; call++) search(call < calls);
    for (int call = 1; call <= calls; call++) guard(call < calls);
}
