# gate LABEL WATCH_ARGS...
gate() {
    name=$1; shift
    pmctop watch -C 3 --format json -o report "$@"; status=$?
    echo "$name-status $status"; label "$name" < report
    return $status
}

# A stall of the emulator can break any gate once. The fault recurs in each try, so a fix that does nothing fails all.
passes() { gate "$@" || gate "$@" || gate "$@"; }

# fails PATTERN LABEL WATCH_ARGS...: a short watch can miss its fault, as when the kernel keeps a timer away from the hog.
fails() {
    sign=$1; shift
    for try in 1 2 3 4 5 6; do
        if ! gate "$@" && grep -q -e "$sign" report; then break; fi
    done
}

# mend LABEL PATTERN WATCH_ARGS...: runs the command of the worst spike whose command matches, between two gates.
mend() {
    case=$1 pattern=$2; shift 2
    fails "\"command\":\"[^\"]*$pattern" "$case" "$@"
    fix=$(grep -o '"command":"[^"]*"' report | cut -d '"' -f 4 | grep -m 1 "$pattern")
    echo "$case-command \"$fix\""; sh -c "$fix" > /dev/null
    passes "$case-mended" "$@"
}

# fails_with PATTERN LABEL WATCH_ARGS...: for a fix that is no command of its own. What matches is then in $fix.
fails_with() {
    fails "$@"
    fix=$(grep -o -e "$1" report | head -n 1); echo "$2-command \"$fix\""
}

# follow_audit: runs each command that the audit of the last report gives.
follow_audit() { grep -oE "(Run|, or run|Move each with) '[^']*'" report | cut -d "'" -f 2 | sh > /dev/null; }

# start COMMAND...: runs it until `stop`. Its id is then in $last.
start() { "$@" > /dev/null & last=$!; started="$started $last"; }
stop() { kill -9 $started; wait; started=; }
pinned() { until grep -q "list:.$2\$" /proc/$1/status; do sleep 0.1; done; }
named() { until grep -qx "$2" /proc/$1/task/*/comm; do sleep 0.1; done; grep -lx "$2" /proc/$1/task/*/comm | cut -d / -f 5; }
repeat() { while sleep 0.2; do eval "$1"; done; }

for pid in $(pidof kcompactd0 kcompactd1); do taskset -p -c 0 "$pid" > /dev/null; done
