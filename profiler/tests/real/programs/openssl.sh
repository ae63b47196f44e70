# Hand-written assembly, with data among the code.
# module: libcrypto
seq 200000 >plain
key=000102030405060708090a0b0c0d0e0f
$RUN sh -ec "
    for digest in sha1 sha256 sha512 sha3-256 blake2b512; do openssl dgst -\$digest plain; done
    for cipher in aes-256-cbc aes-256-ctr chacha20 camellia-256-cbc; do
        openssl enc -\$cipher -K $key$key -iv $key -in plain | cksum
    done
    for kind in rsa:2048 ed25519 'ec -pkeyopt ec_paramgen_curve:P-256'; do
        openssl req -x509 -newkey \$kind -noenc -keyout key -subj /CN=test -out certificate 2>/dev/null
        openssl verify -check_ss_sig -CAfile certificate certificate
    done"
