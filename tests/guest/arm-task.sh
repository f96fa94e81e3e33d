loop='i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done'
pmctop check --format json | label check
pmctop stat --format json -- sh -c "$loop" 2>&1 | label stat
perf_counts sh -c "$loop"

echo 2 > /proc/sys/kernel/perf_event_paranoid
su nobody -c 'workload spin 0 5 > /dev/null & pmctop -p $! -n 1 --format json' | label followed
