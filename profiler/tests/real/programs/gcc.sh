# module: cc1
$RUN gcc -O2 -g -c -o cycles.o "$REPOSITORY/examples/cycles.c"
sha256sum cycles.o
