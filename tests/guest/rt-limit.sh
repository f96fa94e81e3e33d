# The spinner is held back for half of each second.
echo 500000 > /proc/sys/kernel/sched_rt_runtime_us
start /bin/chrt -f 50 workload spin 3 600; spinner=$last; pinned $spinner 3
mend rt-limit sched_rt_runtime -p $spinner --for 2.2s --max-preemption 300ms
stop
