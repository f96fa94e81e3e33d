exec 2>/dev/null

label() { sed "s/^/$1 /"; }

# perf_counts PERF_STAT_ARGS...
perf_counts() { perf stat -x, -e cycles,instructions "$@" 2>&1 | awk -F, '{ print "perf-" $3, $1 }'; }

# await FILE LINES
await() { until [ "$(cat "$1" | wc -l)" -ge "$2" ]; do sleep 0.1; done; }
