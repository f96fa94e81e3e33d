exec 2>/dev/null

label() { sed "s/^/$1 /"; }

# perf_counts PERF_STAT_ARGS...
perf_counts() { perf stat -x, -e cycles,instructions "$@" 2>&1 | awk -F, '{ print "perf-" $3, $1 }'; }

# interrupts_of_cpu3 LABEL: those that a watch could cause.
interrupts_of_cpu3() {
    awk -v label="$1" '/^ *(CAL|IWI):/ { sub(":", "", $1); counts = counts comma "\"" $1 "\":" $5; comma = "," }
        END { print label, "{" counts "}" }' /proc/interrupts
}

# await FILE LINES
await() { until [ "$(cat "$1" | wc -l)" -ge "$2" ]; do sleep 0.1; done; }
