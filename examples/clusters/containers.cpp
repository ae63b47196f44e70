// Standard containers, freed by their destructors.
#include <map>
#include <memory>
#include <string>

struct Book {
    std::string title;
};

struct Library {
    std::map<int, std::unique_ptr<Book>> books;
};

[[gnu::noinline]] static void shelve(Library &library, int number) {
    auto book = std::make_unique<Book>(); // cluster: count_books
    book->title.assign(40, 'a' + number % 26); // cluster: count_books
    library.books[number] = std::move(book); // cluster: count_books
}

[[gnu::noinline]] static size_t count_books() {
    auto library = std::make_unique<Library>(); // cluster: count_books key
    for (int number = 0; number < 1000; number++) shelve(*library, number);
    return library->books.size();
}

int main() { return count_books() != 1000; }
