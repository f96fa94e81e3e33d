# cycled LABEL WATCH_ARGS...: prints the report, and what the command said of itself.
cycled() {
    name=$1; shift
    pmctop watch --format json -o report "$@" > own
    echo "$name-status $?"; label "$name" < report; label "$name-own" < own
}

for kind in catch-up skip timerfd; do
    cycled $kind -C 3 --max-missed 2 -- loops overrun 3 $kind
done

cycled threads -C 2,3 --chain sensor,motor --max-chain 200ms --record chain.pmc -- loops pipeline semaphore threads 2 3
pmctop replay chain.pmc --format json | label threads-replayed
cycled processes -C 1-3 --chain sensor,filter,motor --max-chain 200ms -- loops pipeline pipe processes 1 2 3

loops hop 1 2 & first=$!
loops hop 2 1 & second=$!
until [ "$(cat /proc/$first/comm /proc/$second/comm | xargs)" = "hop hop" ]; do sleep 0.1; done
cycled followed -p hop --for 2s --max-run hop=2s
kill $first $second; wait

