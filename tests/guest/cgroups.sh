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

screen() { tr -c ' -~' ' ' < /dev/vcs1 | fold -w 80; }
press() { keys /dev/tty1 "$(printf "$1")"; }
shows() { grep -qF "$1" /dev/vcs1; }
wait_for() { until shows "$1"; do sleep 0.2; done; }
wait_while() { while shows "$1"; do sleep 0.2; done; }
# Below the rows with the time, which moves on while a screen shows the past.
figures() { screen | tail -n +4; }
bite='brief.service, running bitten'

# report LABEL: the screen as one string, once the finding is on it.
report() { wait_for "$bite"; echo "$1 \"$(screen | tr -d '"\\\n')\""; }

# The list may have other episodes, so the quota's row is chosen by its place.
enter_episode() {
    press E; wait_for quota_throttle
    place=$(screen | awk '/start, UTC/ { head = NR } /quota_throttle/ { print NR - head; exit }')
    press g; for row in $(seq 2 $place); do press j; done
    press '\r'; wait_while 'Enter goes there'
}

# A quota bites for seven seconds, beside a recorder with a long delay and a screen with the default one.
start brief.service 6 name=bitten
TERM=linux pmctop <> /dev/tty1 >&0 & live=$!
pmctop record --dir always -d 5 --format json > recorded & recorder=$!
await recorded 1; wait_for bitten
echo '20000 100000' > $groups/brief.service/cpu.max; sleep 7; wait_for "$bite"
echo max > $groups/brief.service/cpu.max
await recorded $(($(wc -l < recorded) + 1))
kill $recorder $(pidof bitten)
wait_while "$bite"

press ,; wait_for 'THE PAST'
while shown=$(figures); ! echo "$shown" | grep -qF "$bite"; do
    press ,
    while [ "$(figures)" = "$shown" ]; do sleep 0.2; done
done
report rewound
press L; wait_while 'THE PAST'
enter_episode; wait_for 'THE PAST'; report entered-live
kill $live; wait

label recorded < recorded
pmctop replay always --summary --format json | tee summary | label summary
worst=$(grep -o '"quota_throttle".*' summary | grep -o '"worst_at":"[^.]*' | head -n 1 | sed 's/.*T//')
TERM=linux pmctop replay always <> /dev/tty1 >&0 &
wait_for following
enter_episode; wait_for "$worst UTC   paused"; report entered
kill $!; wait

for name in surveyed counted nobody on-screen; do tail -n 1 $name | label $name; done
