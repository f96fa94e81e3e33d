groups=/sys/fs/cgroup
echo +cpu > $groups/cgroup.subtree_control

# start CGROUP CPU TRAITS...
start() {
    group=$groups/$1; cpu=$2; shift 2
    mkdir -p $group
    sh -c "echo 0 > $group/cgroup.procs; exec load $cpu 600 $*" > /dev/null &
}

# Each has a CPU to itself, and they share a third.
start slow 0 ipc=0.4 mpki=30; start slow 4 ipc=0.4 mpki=30
start fast 2 ipc=2.5 mpki=1; start fast 4 ipc=2.5 mpki=1
start held.service 6 name=capped
echo '20000 100000' > $groups/held.service/cpu.max
sleep 1

pmctop --group-by cgroup -m default,saturation -n 2 --format json > surveyed
pmctop --group-by cgroup --tasks -n 2 --format json > counted
su nobody -c 'pmctop --group-by cgroup -m saturation -n 1 --format json' > nobody

# With no flags, on the virtual console, whose text can be read back.
TERM=linux pmctop <> /dev/tty1 >&0 &
for try in $(seq 60); do grep -q 'held.service, running capped' /dev/vcs1 && break; sleep 0.5; done
grep -c 'held.service, running capped' /dev/vcs1 > on-screen
kill $! $(pidof load capped); wait

# Nobody looks while a quota bites for seven seconds, and the delay is long.
start brief.service 6 name=bitten
pmctop record --dir always -d 5 --format json > recorded &
await recorded 1
echo '20000 100000' > $groups/brief.service/cpu.max; sleep 7
echo max > $groups/brief.service/cpu.max
await recorded $(($(wc -l < recorded) + 1))
kill $! $(pidof bitten); wait
label recorded < recorded
pmctop replay always --summary --format json | label summary

for name in surveyed counted nobody on-screen; do tail -n 1 $name | label $name; done
