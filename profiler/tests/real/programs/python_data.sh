# module: python3
# test_ctypes runs ldconfig, which is static.
# warns: unrecorded-exec
export PYTHONMALLOC=malloc
$RUN /usr/bin/python3 -B -m test -v test_json test_re test_struct test_ctypes test_exceptions test_generators test_zlib >log 2>&1 || { tail -n 60 log >&2; exit 1; }
grep -o '^Ran [0-9]* tests\|^OK.*' log
