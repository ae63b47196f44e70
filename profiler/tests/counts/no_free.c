// Preloaded ahead of the shim, this turns any program into one that never frees.
void free(void *block) { (void)block; }
