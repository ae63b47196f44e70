// Inlined owners whose object is freed by the next call, which allocates nothing. Only `sum`
// lends its container to a function that leaves it alone.
#include "../example.h"
#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#define INLINED static inline __attribute__((always_inline))

volatile int calls = 100;
std::vector<int> offered;
int total;

FRAME void offer(std::vector<int> &numbers) { offered.swap(numbers); }

INLINED void search(int count) {
    std::vector<int> numbers;
    for (int index = 0; index < count; index++)
        numbers.push_back(index); // site: objects=50 optimistic=false
    offer(numbers);
}

FRAME void add_up(const std::vector<int> &numbers) {
    for (size_t index = 0; index < numbers.size(); index++) total += numbers[index];
}

INLINED void sum(int count) {
    std::vector<int> numbers;
    for (int index = 0; index < count; index++)
        numbers.push_back(index); // site: objects=50 optimistic=true
    add_up(numbers);
}

FRAME void sums() {
    for (int call = 0; call < calls; call++) sum(call % 2 == 0);
}

INLINED void extend(std::string &text, bool is_last) {
    std::string longer = std::move(text) + (is_last ? "" : "words that need the heap"); // site: objects=50 optimistic=false
    USE(longer.data());
    if (!is_last) text = std::move(longer);
}

INLINED void retire(std::unique_ptr<long> &current, bool is_wanted) {
    std::vector<std::unique_ptr<long>> garbage;
    garbage.push_back(std::move(current));
    if (is_wanted) current = std::make_unique<long>(1); // site: objects=50 optimistic=false
    USE(garbage.data());
}

INLINED void flush(std::list<int> &queue, bool is_wanted) {
    std::list<int> done;
    done.splice(done.end(), queue);
    if (is_wanted) queue.push_back(1); // site: objects=50 optimistic=false
    USE(&done);
}

INLINED void drain(std::map<int, int> &pending, bool is_wanted) {
    std::map<int, int> done;
    done.merge(pending);
    if (is_wanted) pending[1] = 1; // site: objects=50 optimistic=false
    USE(&done);
}

struct Recycler {
    std::unique_ptr<long> *pool;
    void operator()(long *number) const { pool->reset(number); }
};

INLINED void lease(std::unique_ptr<long> &pool, bool is_wanted) {
    long *number = is_wanted ? new long(1) : nullptr; // site: objects=50 optimistic=false
    std::shared_ptr<long> leased(number, Recycler{&pool});
    USE(&leased);
}

INLINED void share(std::shared_ptr<long> &cache, bool is_last) {
    if (!cache) cache = std::make_shared<long>(1); // site: objects=50 optimistic=false
    std::shared_ptr<long> mine = cache;
    USE(&mine);
    if (is_last) cache = nullptr;
}

INLINED void fail(std::unique_ptr<long> &slot, bool is_last) {
    std::unique_ptr<long> old = std::move(slot);
    if (is_last) throw 1;
    slot = std::make_unique<long>(1); // site: objects=50 optimistic=false
    USE(slot.get());
}

struct Guard {
    std::vector<int> *numbers;
    FRAME ~Guard() { numbers->swap(offered); }
};

INLINED void guard(int count) {
    std::vector<int> numbers;
    numbers.resize(count); // site: objects=50 optimistic=false
    Guard guard{&numbers};
}

INLINED void swap_rows(std::vector<std::string> &best, int count) {
    std::vector<std::string> mine(1);
    mine[0].append(count * 40, 'x'); // site: objects=50 optimistic=false
    std::swap_ranges(mine.begin(), mine.end(), best.begin());
}

int main() {
    std::vector<std::string> rows(1);
    std::string text;
    std::unique_ptr<long> current, pool, slot;
    std::shared_ptr<long> cache;
    std::list<int> queue;
    std::map<int, int> pending;
    for (int call = 0; call < calls; call++) search(call % 2 == 0);
    sums();
    for (int call = 0; call < calls; call++) guard(call % 2 == 0);
    for (int call = 0; call < calls; call++) swap_rows(rows, call % 2 == 0);
    for (int call = 0; call < calls; call++) extend(text, call % 2);
    for (int call = 0; call < calls; call++) retire(current, call % 2 == 0);
    for (int call = 0; call < calls; call++) flush(queue, call % 2 == 0);
    for (int call = 0; call < calls; call++) drain(pending, call % 2 == 0);
    for (int call = 0; call < calls; call++) lease(pool, call % 2 == 0);
    for (int call = 0; call < calls; call++) share(cache, call % 2);
    for (int call = 0; call < calls; call++) try {
        fail(slot, call % 2);
    } catch (int) {
    }
}
