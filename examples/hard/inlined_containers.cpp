// The standard containers in owners that are all inlined into one loop.
#include "../example.h"
#include <map>
#include <memory>
#include <string>
#include <vector>

#define INLINED static inline __attribute__((always_inline))

volatile int many = 20;

INLINED void sized() {
    std::vector<int> v(many); // site: optimistic=true
    USE(v.data());
}

INLINED void shared() {
    auto p = std::make_shared<long>(1); // site: optimistic=true
    USE(p.get());
}

INLINED void growing() {
    std::vector<long> v;
    for (int i = 0; i < many; i++) v.push_back(i); // site: optimistic=true
    USE(v.data());
}

INLINED void text() {
    std::string s(many * 3, 'x'); // site: optimistic=true
    USE(s.data());
}

INLINED void appended() {
    std::string s;
    for (int i = 0; i < many; i++) s += "hello"; // site: optimistic=true
    USE(s.data());
}

INLINED void copied(const std::string &a) {
    std::string s = a; // site: optimistic=true
    USE(s.data());
}

INLINED void mapped() {
    std::map<int, int> m;
    for (int i = 0; i < many; i++) m[i] = 1; // site: optimistic=true
    USE(&m);
}

INLINED void unique() {
    auto p = std::make_unique<long>(1); // site: optimistic=true
    USE(p.get());
}

FRAME void fail() { throw 1; }

INLINED void thrown() {
    auto p = std::make_unique<long>(1); // site: optimistic=true
    USE(p.get());
    fail();
}

// From here on, each object outlives the call that made it.
INLINED void add(std::string &batch, bool last) {
    batch.append("some words that are long"); // site: optimistic=false
    USE(batch.data());
    if (last) std::string().swap(batch);
}

INLINED void push(std::vector<int> &v, bool last) {
    v.reserve(64); // site: optimistic=false
    USE(v.data());
    if (last) std::vector<int>().swap(v);
}

INLINED void keep(std::unique_ptr<long> &slot, bool wanted) {
    std::unique_ptr<long> next;
    if (wanted) next = std::make_unique<long>(1); // site: optimistic=false
    USE(next.get());
    slot = std::move(next);
}

INLINED std::vector<int> row() {
    std::vector<int> v(many); // site: optimistic=false home=user
    USE(v.data());
    return v;
}

INLINED void user() {
    auto v = row();
    USE(v.data());
}

int main() {
    std::string words(50, 'a'), batch;
    std::vector<int> numbers;
    std::unique_ptr<long> slot;
    for (int i = 0; i < many * 4; i++) {
        sized(), growing(), text(), appended(), copied(words);
        mapped(), unique(), shared();
        try {
            thrown();
        } catch (int) {
        }
        add(batch, i % 2), push(numbers, i % 2), keep(slot, i % 2 == 0), user();
    }
}
