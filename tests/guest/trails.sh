# The loop ticks on cpu3. Its sibling io ticks on cpu1, beside a stranger that switches far more often.
start /bin/chrt -f 50 programs pair 3 600 none 0 0; pair=$last
ctl=$(named $pair ctl); io=$(named $pair io); pinned $io 3; taskset -p -c 1 $io > /dev/null; /bin/chrt -f -p 10 $io
start taskset -c 1 sh -c 'while :; do usleep 100; done'
for try in 1 2 3; do
    gate unrelated -p $pair --for ${try}s
    if grep -q '"traced_s":[0-9.]*,"records":[1-9]' report && grep -q '"traced_cpus":\[\]' report; then break; fi
done
kill $last; /bin/chrt -f -p 50 $io

# A task on cpu1 wakes the loop, once. Nothing else reaches into cpu3.
pmctop watch -C 3 -p $pair --thread ctl --max-latency 10s --record r --force --format json > report &
watch=$!
descriptors() { ls /proc/$watch/fd | wc -l; }
until [ -s r ]; do sleep 0.1; done
sleep 2
# The kernel has business of its own there now and then. An interrupt of pmctop's would come in each try.
for try in 1 2 3; do
    usual=$(descriptors)
    kill -STOP $ctl; until grep -q stopped /proc/$ctl/status; do sleep 0.1; done
    start taskset -c 1 sh -c "kill -CONT $ctl; exec sleep 600"
    while grep -q stopped /proc/$ctl/status; do sleep 0.1; done
    before=$(interrupts_of_cpu3 '')
    until [ "$(descriptors)" -gt $((usual + 2)) ]; do sleep 0.2; done
    until [ "$(descriptors)" -le "$usual" ]; do sleep 0.2; done
    sleep 1; after=$(interrupts_of_cpu3 '')
    [ "$before" != "$after" ] || break
done
echo "from$before"; echo "to$after"
kill $watch; wait $watch; label lapse < report; stop; rm r

# There is time for one inversion, and low has woken nobody before it.
fails 'priority inversion' first-inversion --thread high --for 2.2s --max-run 300ms -- programs holder 3 1 none
