// An exception can carry an object out of its owner, abandon it there, or have a destructor store it.
#include "example.h"

long *volatile saved;

struct Saver {
    long *value;
    ~Saver() { saved = value; }
};

FRAME void fail() {
    throw 1;
}

FRAME void thrown() {
    long *value = new long(0); // site: objects=100 stackable_objects=0 home=catch_pointer
    throw value;
}

FRAME long catch_pointer() {
    try {
        thrown();
    } catch (long *value) {
        return *value;
    }
    return 1;
}

FRAME void abandoned() {
    long *value = new long(0); // site: objects=100 conservative=true optimistic=true
    USE(value);
    fail();
    delete value;
}

FRAME void stored_while_unwinding() {
    Saver saver{new long(0)}; // site: objects=100 stackable_objects=0 escape=global
    fail();
}

FRAME void ignore_failure(void (*action)()) {
    try {
        action();
    } catch (int) {
    }
}

int main() {
    long sum = 0;
    REPEAT(100) sum += catch_pointer();
    REPEAT(100) ignore_failure(abandoned);
    REPEAT(100) ignore_failure(stored_while_unwinding);
    return sum != 0;
}
