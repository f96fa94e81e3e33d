# follow LABEL: counts a process that is already running.
follow() {
    load 2 60 ipc=2 > /dev/null &
    pmctop -p $! -n 2 -d 0.5 --format json | label "$1"
    kill $!; wait $!
}

ip link set lo up
pmctop serve 2> serving &
server=$!
await serving 1
perf stat -x, -e '{branches,branch-misses}' -- load 2 0.5 2>&1 | awk -F, '/^[^,]*,,branches/ { print "share-beside-serve", $5 }'
kill $server; wait $server

pmctop serve --leave-counters 0 2> said &
server=$!
await said 2
grep -c 'leave-counters' said | label warned
pmctop stat --format json -- load 2 0.5 ipc=2 2>&1 | label stat
follow followed
kill $server; wait $server

# perf's pinned group must outlive the trials of a monitor that starts on its CPU.
perf stat -x, -o pinned -e '{instructions,branches,branch-misses}:D' -- sh -c 'echo > started; exec load 0 60' > /dev/null &
await started 1
pmctop -C 0 -n 1 -d 0.2 --format json | label beside-pinned
kill $(pidof load); wait
awk -F, '/instructions/ { print "pinned-share", $5 }' pinned

pmctop --leave-counters 2 -d 0.5 --format json > out &
monitor=$!
await out 1
perf stat -x, -e '{branches,branch-misses}' -- load 2 0.5 2>&1 | awk -F, '/^[^,]*,,branches/ { print "perf-share", $5 }'
kill $monitor; wait $monitor
head -n 1 out | label leaving

perf stat -a -e '{instructions,branches,branch-misses,cache-misses,cache-references}' -o /dev/null -- \
    pmctop stat --format json -- load 2 0.3 2>&1 | label held
