#!/bin/sh
# Writes an invented access log of 20,000 lines, the same each time.
awk 'function pick(n) { seed = seed * 16807 % 2147483647; return seed % n }
BEGIN {
    seed = 1998
    split("GET GET GET POST PUT DELETE", methods)
    split("200 200 200 200 201 304 404 500", statuses)
    split("users orders products invoices sessions", nouns)
    split("page sort limit utm_source utm_campaign lang", keys)
    for (line = 0; line < 20000; line++) {
        target = "/api/v2"
        for (depth = pick(2); depth >= 0; depth--) {
            target = target "/" nouns[1 + pick(5)]
            target = target "/" pick(9000)
        }
        pairs = pick(6)
        for (pair = 0; pair < pairs; pair++) {
            target = target (pair ? "&" : "?") keys[1 + pick(6)]
            target = target "=" pick(100)
        }
        printf "10.%d.%d.%d - - ", line % 7, line % 251, pick(256)
        printf "[02/Jan/2026:10:%02d:%02d +0000] ", line / 400, line % 60
        printf "\"%s %s HTTP/1.1\" ", methods[1 + pick(6)], target
        printf "%d ", statuses[1 + pick(8)]
        printf "%d ", pick(50000)
        print pick(1000)
    }
}'
