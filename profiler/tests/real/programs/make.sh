# module: make
cat >Makefile <<'END'
VPATH = $(REPOSITORY)/examples
CFLAGS = -O2
all: cycles threads wrappers long_jump freed_later never_freed
END
$RUN make -s -j4
sha256sum cycles threads wrappers long_jump freed_later never_freed
