// The pools of the Apache Portable Runtime, whose cleanups run the program's code.
#include <apr_general.h>
#include <apr_pools.h>
#include <stdio.h>
#include <stdlib.h>

#define CALLED __attribute__((noinline))

void *kept, *rescued;

static apr_status_t rescue(void *holder) {
    rescued = *(void **)holder;
    return 0;
}

CALLED void request(apr_pool_t *server) {
    apr_pool_t *pool, *child;
    apr_pool_create(&pool, server);
    apr_pool_create(&child, pool);
    kept = apr_palloc(child, 20000); // site: objects=20 conservative=true
    void **holder = apr_palloc(pool, 12); // site: objects=20 conservative=true
    *holder = malloc(7); // site: objects=20 optimistic=false alive_at_exit=1
    apr_pool_cleanup_register(pool, holder, rescue, apr_pool_cleanup_null);
    kept = apr_palloc(server, 30); // site: objects=20 optimistic=false
    apr_pool_destroy(pool);
}

int main(void) {
    apr_pool_t *server;
    apr_initialize();
    apr_pool_create(&server, NULL);
    for (int i = 0; i < 20; i++) request(server);
    apr_pool_destroy(server);
    return puts("done") < 0;
}
