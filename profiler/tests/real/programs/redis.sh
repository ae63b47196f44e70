# module: redis
ask() { redis-cli -h 127.0.0.1 -p "$PORT" "$@"; }
$RUN redis-server --bind 127.0.0.1 --port "$PORT" --save '' --logfile log &
until ask ping >/dev/null 2>&1; do kill -0 $! && sleep 0.1; done
redis-benchmark -h 127.0.0.1 -p "$PORT" -q -n 10000 -c 8 -t set,get,incr,lpush,lrange_100,sadd,hset,zadd >/dev/null
$REPORT_NOW
ask get counter:__rand_int__
ask llen mylist
ask eval 'local sum = 0 for i = 1, 1000 do sum = sum + #tostring(i) end return sum' 0
ask eval 'return tostring(pcall(error))' 0
ask bgsave
while ask info persistence | grep -q bgsave_in_progress:1; do sleep 0.1; done
ask info persistence | grep last_bgsave_status
ask shutdown nosave
wait $!
