start nginx www system.slice/nginx.service 0 200 ipc=1.4 ghz=2.8 uops=1.2 mpki=1.5 celsius=57 period=370 work=210
start indexer dev "$(container search)" 2 200 ipc=2.3 ghz=2.8 uops=1.05 mpki=0.8 celsius=66 period=830 work=610

# The database's queries fit in the cache at first, and then they do not.
query() {
    start postgres postgres "$(container db)" 4 "$@" ghz=2.7 uops=1.15 celsius=63
    wait $!
}
(query 22 ipc=1.5 mpki=3; query 200 ipc=0.35 mpki=34 frontend=0.05 bad=0.02) &
record 6 watts,mem_gbs
