# The emulator's interrupts are slow, and the kernel would lower its limit for them.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
profile() { name=$1; shift; rm -f result; pmctop profile -F 299 --format json -o result "$@" >/dev/null; label $name <result; }
nmis() { awk '/NMI/ { print $5 }' /proc/interrupts; }

# Each function runs for under a third of the time between two samples, so counts read at the samples would blend them.
parts='ipc=2 ghz=3 mpki=4 turn=1'
profile cycles -- load 1 7 $parts

load 5 60 $parts >/dev/null &
before=$(nmis)
profile misses -e cache-misses -C 3,5 --for 2
echo "nmis $(($(nmis) - before))"

echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/job
(echo 0 >/sys/fs/cgroup/job/cgroup.procs; exec load 0 60 name=inside >/dev/null) &
profile cgroup --cgroup /job --for 1
