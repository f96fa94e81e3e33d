mark() {
    awk -v label="$1" -v reports="$(cat out | wc -l)" '/^ *(CAL|RES|IWI|LOC):/ { sub(":", "", $1); counts = counts "\"" $1 "\":" $5 "," }
        END { print label, "{" counts "\"reports\":" reports "}" }' /proc/interrupts
}

# monitor LABEL FLAGS...
monitor() {
    name=$1; shift; : > out
    pmctop -d 0.5 --format json "$@" > out &
    await out 2; mark "$name-from"; await out 12; mark "$name-to"
    kill $!; wait $!; sleep 2
}

watch_spinner() {
    rm -f r; mark "$1-before"
    pmctop watch --record r --format json > report &
    until [ -s r ]; do sleep 0.1; done
    mark "$1-from"; sleep 5; mark "$1-to"
    kill $!; wait $!
    # The kernel patches its code back a second after the last event is closed.
    sleep 2; mark "$1-after"; label "$1-report" < report
}

workload spin 3 600 &
spinner=$!
sleep 8
monitor default
monitor tasks --group-by process
sed -n 12p out | label tasks-report
monitor read --hands-off none
watch_spinner normal

echo -1 > /proc/sys/kernel/sched_rt_runtime_us
echo 0 > /sys/kernel/debug/sched/fair_server/cpu3/runtime
/bin/chrt -f -p 50 $spinner
sleep 4
watch_spinner fifo
pmctop -n 2 -d 0.2 --hands-off none --format json | label hogged-monitor
pmctop check -C 2-3 --format json | label hogged-check
kill -9 $spinner

pmctop watch -C 1 --trace-irqs --format json -- workload spin 1 1 | tail -n 1 | label traced
su nobody -c 'pmctop -n 1 -d 0.1 --format json' | label nobody
