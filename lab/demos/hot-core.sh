start nginx www system.slice/nginx.service 0 200 ipc=1.3 ghz=2.9 uops=1.2 mpki=2 celsius=58 period=370 work=170
start postgres postgres "$(container db)" 2 200 ipc=1.1 ghz=2.9 uops=1.15 mpki=4 celsius=64 period=730 work=480
start redis www "$(container cache)" 3 200 ipc=1.6 ghz=2.9 uops=1.1 mpki=3 celsius=64 period=290 work=70

# An encoder warms its core, until the core holds its clock down. A new `load` stands for each state.
encode() {
    start ffmpeg dev user.slice/encode.service 4 "$@" ipc=2.4 uops=1.05 mpki=0.6
    wait $!
}
(encode 16 ghz=3 celsius=78; encode 9 ghz=2.8 celsius=93; encode 200 ghz=1.2 celsius=100 limit=0x2) &
record 6 watts,celsius
