# Each hog takes 600 ms of every 1,400.
late='--for 2.2s --max-latency 300ms'
start programs hog 3 60 0.6
fails_with '--probe-priority [0-9]*' probe $late --probe tick:10ms --probe-priority 50
passes probe-mended $late --probe tick:10ms $fix
fails_with 'chrt -f [0-9][0-9]*' restart $late -- chrt -f 50 workload tick 3 600
passes restart-mended $late -- $fix workload tick 3 600
start /bin/chrt -f 50 workload tick 3 600; loop=$last; pinned $loop 3
mend priority chrt -p $loop $late
start programs hog 3 99 0.6; taskset -p -c 0,3 $loop > /dev/null
mend move taskset -p $loop $late
stop

# The kernel gives a timer only to a CPU whose own next one is due sooner.
start /bin/chrt -f 60 workload tick 0 600; start programs hog 0 50 0.6
mend timer-elsewhere sysctl $late -- programs timerfd 3 600
stop
start programs hog 3 50 0.6
mend timer-here chrt $late -- programs timerfd 3 600
stop

slow='--thread high --for 3s --max-run 300ms'
start programs holder 3 1 none; named $last high > /dev/null
fails 'priority inversion' lock -p $last $slow --record r --force; stop
pmctop replay r --format json | label lock-replayed
start programs holder 3 1 inherit; named $last high > /dev/null
passes lock-mended -p $last $slow; stop
start programs holder 3 2 none; named $last high > /dev/null
fails 'is hands-off' hands-off -p $last $slow --stop-on-breach; stop

start programs hog 1 50 0.6; start programs call 3 1; named $last client > /dev/null
mend server chrt -p $last --for 3s --max-period 300ms; stop

# The fair server takes 50 ms of the loop's two seconds. Without it nothing preempts the loop, however the emulator stalls.
start workload spin 3 600; pinned $last 3; start programs hog 3 50 2; pinned $last 3
unbroken="-p $last --for 3s --max-preemption 25ms"
fails_with 'echo 0 > [a-z/]*fair_server/cpu3/runtime' fair-server $unbroken
sh -c "$fix" || sh -c "$(grep -o "first run '[^']*" report | cut -d "'" -f 2) && $fix" > /dev/null
passes fair-server-mended $unbroken; stop

start programs hog 3 0 600; spinner=$last; pinned $spinner 3; sleep 1
echo +cpu > /sys/fs/cgroup/cgroup.subtree_control; mkdir /sys/fs/cgroup/job
echo 200000 1000000 > /sys/fs/cgroup/job/cpu.max; echo $spinner > /sys/fs/cgroup/job/cgroup.procs
mend quota cpu.max -p $spinner --for 2s --max-preemption 300ms

set -f
alone='--for 1.5s --max-intrusions 0 --allow kworker/3* --allow ks* --allow kt* --allow rcu* --allow irq_work --allow migration'
echo 3 > /proc/irq/4/smp_affinity_list
start repeat 'echo > /dev/ttyS0'
mend irq /proc/irq -p $spinner $alone

echo 8 > /sys/devices/virtual/workqueue/cpumask
start repeat 'unshare -n true'
mend workqueue workqueue -p $spinner $alone
stop
