# module: libclang-cpp
$RUN clang++ -std=c++17 -O2 -g -c -o containers.o "$REPOSITORY/examples/containers.cpp"
sha256sum containers.o
