# Each setting that the audit has a command for is wrong, and the sibling of cpu3 is busy.
cpupower -c 3 idle-set -E > /dev/null
for irq in /proc/irq/*/smp_affinity_list; do echo 0 > $irq; done
echo 3 > /proc/irq/4/smp_affinity_list
echo f > /sys/devices/virtual/workqueue/cpumask
echo 0-3 > /proc/sys/kernel/watchdog_cpumask
start workload spin 2 600; pinned $last 2
gate audit --for 0.5s --no-latency
stop; follow_audit
gate audit-followed --for 0.1s --no-latency

