cpus=/sys/devices/system/cpu
more() { await out $(($(cat out | wc -l) + $1)); }
switches() { wget -qO- http://127.0.0.1:9761/metrics | grep '^pmctop_events_total{event="context_switches",cpu="5"' | cut -d' ' -f2; }
watched() { wget -qO- http://127.0.0.1:9762/metrics | grep "^pmctop_watch_$1{cpu=\"5\"" | cut -d' ' -f2; }
# await_complete 0|1
await_complete() {
    for try in $(seq 100); do [ "$(watched complete)" = "$1" ] && break; sleep 0.2; done
    watched complete | label complete
}

ip link set lo up
pmctop serve -d 0.2 &
pmctop serve -d 0.5 --watch 5 --thread tick --listen 9762 &
pmctop -d 1 --format json > out &
monitor=$!
more 2; switches | label exported
await_complete 1

echo 0 > $cpus/cpu5/online
more 2; switches | wc -l | label absent
await_complete 0
echo 1 > $cpus/cpu5/online
seen=$(cat out | wc -l)
await out $((seen + 2)); sed -n "$((seen + 2))p" out | label back
switches | label exported
await_complete 1
watched intrusions_total | label intrusions
taskset -c 5 sleep 0.1; more 2
watched intrusions_total | label intrusions

for pause in 2.2 0 0.1 0.4 0; do
    echo off > $cpus/smt/control; sleep $pause
    echo on > $cpus/smt/control; sleep $pause
    switches | label exported
done
await_complete 1
date -s '2001-02-03 04:05:06' > /dev/null
more 4
kill $monitor; wait $monitor && label report < out
