# probing LABEL WATCH_ARGS...: starts a watch, and returns once it has begun. `probed` ends it, by ending its probe.
probing() {
    name=$1; shift
    rm -f p; pmctop watch -C 3 --format json -o report --record p "$@" & watch=$!
    until [ -s p ] || ! kill -0 $watch; do sleep 0.1; done
}
probed() { kill $(pidof pmctop-probe); wait $watch; label "$name" < report; pmctop replay p --format json | label "$name-replayed"; }

# Both wait behind one hog. cyclictest has begun to measure when its second thread has slept a few times.
cyclictest -q -m -p 81 -a 3 -i 5000 --json=beside.json > /dev/null & peer=$!
until [ "$(cat /proc/$peer/task/*/status | awk '/^voluntary/ { sum += $2 } END { print sum }')" -gt 200 ]; do sleep 0.1; done
probing probe-tick --probe tick:5ms
workload hog 3 2 > /dev/null
kill $peer; wait $peer; probed
tr -d '\n' < beside.json | label probe-cyclictest; echo

# This hog is in the kernel. It is an ordinary task, so that the tick goes on and finds it there.
probing probe-spin --probe spin --stacks
renice -n 19 -p "$(pidof pmctop-probe)"
taskset -c 3 dd if=/dev/urandom of=/dev/null bs=64k & hog=$!
renice -n -20 -p $hog
until [ "$(cut -d ' ' -f 15 /proc/$hog/stat)" -ge 100 ]; do sleep 0.1; done
kill $hog; wait $hog; probed

# Nothing but the probe's own restraint is left to let other tasks run.
throttle=/proc/sys/kernel/sched_rt_runtime_us; runtime=$(cat $throttle); echo -1 > $throttle
pmctop watch -C all --probe tick:50us --probe-priority 99 --no-latency --for 1s --format json | label probe-everywhere
echo "$runtime" > $throttle
for _ in $(seq 600); do pidof pmctop-probe > /dev/null || break; sleep 0.1; done
echo "probes-left $(pidof pmctop-probe | wc -w)"
