# module: nginx
# options: --allocator alloc=ngx_palloc|ngx_pnalloc|ngx_pcalloc(pool,size),reset=ngx_reset_pool|ngx_destroy_pool
# Its workers stay with this user, since they have too many sites for the room that they start with.
DIRECTIVES="user $(id -un) $(id -gn);"
. "$REPOSITORY/profiler/tests/real/programs/nginx.sh"
