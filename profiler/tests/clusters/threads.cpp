// Workers handle requests of very different sizes, and make most of the allocations. A static map
// is freed after `main` has returned. HANDLE says whether `handle` is inlined.
#include <map>
#include <memory>
#include <thread>
#include <vector>

struct Tree {
    std::map<int, std::unique_ptr<Tree>> children;
};

static std::map<int, int> registry;

[[gnu::noinline]] static std::unique_ptr<Tree> grow(int depth) {
    auto tree = std::make_unique<Tree>();
    for (int child = 0; depth > 0 && child < 4; child++) tree->children[child] = grow(depth - 1);
    return tree;
}

[[gnu::always_inline]] inline size_t count(int depth) { return grow(depth)->children.size(); }

[[HANDLE]] inline size_t handle(int depth) { return count(depth) + 1; }

int main() {
    for (int key = 0; key < 500; key++) registry[key] = key;
    std::vector<std::thread> workers;
    for (int worker = 0; worker < 3; worker++)
        workers.emplace_back([] {
            for (int request = 0; request < 21; request++) handle(3 + request % 3);
        });
    for (auto &worker : workers) worker.join();
}
