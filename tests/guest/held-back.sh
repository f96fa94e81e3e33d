# The spinner is held back for nine tenths of each second, so nearly every watch begins in a stop, and a short one often ends in it.
echo 100000 > /proc/sys/kernel/sched_rt_runtime_us
start /bin/chrt -f 50 workload spin 3 600; spinner=$last; pinned $spinner 3
for length in 0.5s 1s; do gate held-back -p $spinner --for $length --max-preemption 50ms; done
echo 950000 > /proc/sys/kernel/sched_rt_runtime_us
stop
