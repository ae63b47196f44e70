# gdb's errors are C++ exceptions. It starts the debugged program, which is profiled too.
# module: gdb
gcc -g -O0 -o cycles "$REPOSITORY/examples/cycles.c"
$RUN gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'info functions ^main$' -ex 'print absent' \
    -ex 'disassemble main' -ex 'python print(sum(range(1000)))' -ex 'print sizeof(long) * 3' ./cycles 2>&1
