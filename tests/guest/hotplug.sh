cpus=/sys/devices/system/cpu
more() { await out $(($(cat out | wc -l) + $1)); }
switches() { wget -qO- http://127.0.0.1:9761/metrics | grep '^pmctop_events_total{event="context_switches",cpu="5"' | cut -d' ' -f2; }

ip link set lo up
pmctop serve -d 0.2 &
pmctop -d 1 --format json > out &
monitor=$!
more 2; switches | label exported

echo 0 > $cpus/cpu5/online
more 2; switches | wc -l | label absent
echo 1 > $cpus/cpu5/online
seen=$(cat out | wc -l)
await out $((seen + 2)); sed -n "$((seen + 2))p" out | label back
switches | label exported

for pause in 2.2 0 0.1 0.4 0; do
    echo off > $cpus/smt/control; sleep $pause
    echo on > $cpus/smt/control; sleep $pause
    switches | label exported
done
date -s '2001-02-03 04:05:06' > /dev/null
more 4
kill $monitor; wait $monitor && label report < out
