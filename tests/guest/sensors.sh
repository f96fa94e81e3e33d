cpus=/sys/devices/system/cpu
cores=$(cut -d- -f1 $cpus/cpu*/topology/thread_siblings_list | sort -u)
healthy='ghz=3.6 ipc=1.5 mpki=20 frontend=0.2 bad=0.05'

# loads TRAITS_OF_CPU_2 TRAITS_OF_OTHERS: one thread of every core works. coretemp keeps a reading for a second.
loads() {
    [ -z "$pids" ] || { kill $pids; wait $pids; }
    pids=
    for cpu in $cores; do
        [ $cpu = 2 ] && traits=$1 || traits=$2
        load $cpu 600 $healthy $traits > /dev/null & pids="$pids $!"
    done
    sleep 1.5
}

# calls LABEL FLAGS...: how often the monitor interrupts each CPU in some refreshes. The shell and the kernel's threads
# cause interrupts too, so they are traced by sender. The scheduler's own calls bear the name of whichever task is
# running: one wakes a task, and with the other a tick asks an idle CPU to balance the load.
calls() {
    name=$1; shift; : > out
    tracing=/sys/kernel/tracing event=/sys/kernel/tracing/events/csd/csd_queue_cpu
    : > $tracing/trace; echo 'comm == "pmctop"' > $event/filter; echo 0 > $tracing/tracing_on; echo 1 > $event/enable
    pmctop -d 0.5 --format json "$@" > out &
    await out 1; echo 1 > $tracing/tracing_on; from=$(wc -l < out)
    await out $((from + 8)); echo 0 > $tracing/tracing_on; to=$(wc -l < out)
    kill $!; wait $!
    echo "$name-refreshes $((to - from))"
    for cpu in 0 2 3 4 5 6 7; do
        echo "$name-$cpu $(grep "csd_queue_cpu: cpu=$cpu " $tracing/trace | grep -vc -e sched_ttwu_pending -e nohz_csd_func)"
    done
}

# The shell and the tools stay on a thread that has no load.
taskset -p -c 1 $$ > /dev/null
loads celsius=77 celsius=61
pmctop -n 1 -d 2 -m thermal,memory --format json | label figures
pmctop -n 2 -d 0.5 --format json | label healthy
turbostat -n 1 -i 2 -s CPU,CoreTmp,PkgTmp,PkgWatt 2>&1 | awk -F'\t' '
    /^cpu0: PKG Limit #[12]/ { split($0, word, /[#:(]| Watts/); print "turbostat-limit-" word[3], word[5] + 0 }
    /^CPU\t/ { for (i = 1; i <= NF; i++) name[i] = $i; next }
    name[1] && NF > 1 { for (i = 2; i <= NF; i++) if ($i != "") print "turbostat-" name[i] "-" $1, $i }'

# perf_gbs LABEL EVENT BYTES_PER_UNIT: adds up the rate of each controller.
perf_gbs() {
    perf stat -x';' -a --no-merge -A -e "$2" sleep 2 2>&1 |
        awk -F';' -v name="$1" -v bytes="$3" '$2 + 0 > 0 { rate += $2 * bytes / $5 } END { print name, rate }'
}
if [ -d /sys/devices/amd_umc_0 ]; then
    perf_gbs perf-read amd_umc/event=0x0a,rdwrmask=1/ 64
    perf_gbs perf-write amd_umc/event=0x0a,rdwrmask=2/ 64
else
    perf_gbs perf-read uncore_imc/cas_count_read/ 1048576
    perf_gbs perf-write uncore_imc/cas_count_write/ 1048576
fi

if [ -d $cpus/intel_pstate ]; then
    calls default
    calls hands-off -m thermal --hands-off 2
    tail -n 1 out | label hands-off-figures
fi

loads 'ghz=1.2 celsius=100 limit=0x2' ''
pmctop -n 1 --format json | label hot
pmctop record -o hot.pmc -n 2 -d 0.5 --format json | label live
pmctop replay hot.pmc --format json | label replayed
loads ghz=1.2 ''
pmctop -n 1 --format json | label unexplained
[ -d $cpus/intel_pstate ] || exit 0

top=$(cat $cpus/cpu2/cpufreq/scaling_max_freq)
echo 1200000 > $cpus/cpu2/cpufreq/scaling_max_freq; sleep 0.2
pmctop -n 1 --format json | label capped
echo $top > $cpus/cpu2/cpufreq/scaling_max_freq

loads 'ghz=1.2 limit=0x400' 'ghz=1.2 limit=0x400'
pmctop -n 1 --format json | label reported-limit

# Without the registers, the watts must do. A package draws 20 W, and 12 W for each core.
rmmod msr
zones=$(ls -d /sys/class/powercap/intel-rapl:?)
watts=$((20 + 12 * $(echo $cores | wc -w) / $(echo $zones | wc -w)))
for zone in $zones; do echo ${watts}000000 > $zone/constraint_0_power_limit_uw; done
pmctop -n 1 --format json | label at-limit
