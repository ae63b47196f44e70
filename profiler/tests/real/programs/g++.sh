# module: cc1plus
$RUN g++ -O2 -g -o containers "$REPOSITORY/examples/containers.cpp"
sha256sum containers
./containers
