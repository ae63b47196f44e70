# When root runs this, the workers become `nobody`.
# module: nginx
chmod 755 .
seq 2000 >page.txt
cat >nginx.conf <<END
daemon off;
$DIRECTIVES
worker_processes 2;
pid nginx.pid;
events {}
http {
    access_log off;
    $(for use in client_body proxy fastcgi uwsgi scgi; do echo "${use}_temp_path temporary;"; done)
    server {
        listen 127.0.0.1:$PORT;
        root .;
        gzip on;
        gzip_types text/plain;
        rewrite ^/old/(.*)\$ /\$1;
    }
}
END
get() { curl -q -s --noproxy '*' --compressed "http://127.0.0.1:$PORT/$1"; }
$RUN /usr/sbin/nginx -p "$PWD" -c nginx.conf -e log &
until get page.txt >/dev/null; do kill -0 $! && sleep 0.1; done
wrk -t1 -c8 -d2s "http://127.0.0.1:$PORT/old/page.txt" >load
$REPORT_NOW
grep -c 'Socket errors\|Non-2xx' load || true
kill -HUP "$(cat nginx.pid)"
get old/page.txt | cksum
get absent | grep title
kill -QUIT "$(cat nginx.pid)"
wait $!
grep -c '\[alert\]\|\[emerg\]' log || true
