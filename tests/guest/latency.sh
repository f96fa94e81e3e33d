# watched LABEL WATCH_ARGS...: prints the report, and what the command said of itself.
watched() {
    name=$1; shift
    pmctop watch -C 3 --format json -o report "$@" > own
    echo "$name-status $?"; label "$name" < report; label "$name-own" < own
}

# Once the loop runs, takes its CPU for 100 ms at a higher priority. It starts in the loop's sleep.
hog_after_start() {
    rm -f r; (until [ -s r ]; do sleep 0.1; done; sleep 1.5; workload hog 3 0.1 > /dev/null) &
}

# It may start on the isolated CPU, and each of its visits there raises an interrupt that is not ours.
for pid in $(pidof kcompactd0 kcompactd1); do taskset -p -c 0 "$pid" > /dev/null; done

# pmctop must then mount it for itself, and leave no mount behind.
umount /sys/kernel/tracing /sys/kernel/debug

hog_after_start
watched tick --record r --max-latency 50ms -- /bin/chrt -f 50 workload tick 3 5
pmctop replay r --format json | label tick-replayed

hog_after_start
watched cyclictest --record r -- cyclictest -q -m -p 50 -a 3 -i 10000 -l 400 --json=cyclictest.json
tr -d '\n' < cyclictest.json | label cyclictest-json; echo

# The waker runs on CPU 0.
hog_after_start
watched pipe --record r --thread pipe -- /bin/chrt -f 50 workload pipe 3 5

hog_after_start
watched breach --record r --warmup 1s --max-latency 50ms --stop-on-breach -- /bin/chrt -f 50 workload tick 3 100

# An ordinary thread's timer fires in a kernel thread, and the kernel moves it off a nohz_full CPU.
watched soft --record r --force --max-size 32k --trace-irqs -- workload tick 3 4
pmctop replay r --format json | label soft-replayed
echo "soft-size $(wc -c < r)"

watched lock --thread lock --max-run 60ms -- /bin/chrt -f 50 workload lock 3 2

# The first write runs a kworker on every CPU, and the second patches the kernel, which calls every CPU.
rm -f r
(until [ -s r ]; do sleep 0.1; done; sleep 1; echo 1 > /proc/sys/vm/stat_refresh; echo 1 > /proc/sys/kernel/sched_schedstats) &
watched visits --record r --trace-irqs -- /bin/chrt -i 0 load 3 4

# The kernel patches its code for a while after the events of the last watch are closed.
sleep 3; rm -f r
(until [ -s r ]; do sleep 0.1; done; sleep 2; interrupts_of_cpu3 from; sleep 5; interrupts_of_cpu3 to) &
watched load --record r --counters -- /bin/chrt -f 50 load 3 12 period=40 work=5 spike=20 ipc=2
wait
echo "tracefs-mounts $(grep -c tracefs /proc/mounts)"
