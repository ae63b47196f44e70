# The compiler itself, not rustup's proxy. It has jemalloc linked in.
# module: librustc_driver
$RUN "$(rustc --print sysroot)/bin/rustc" --edition=2021 -O --emit=obj "$REPOSITORY/examples/collections.rs"
sha256sum collections.o
