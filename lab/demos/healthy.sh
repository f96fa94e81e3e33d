start rustc dev user.slice/build.service 0 200 ipc=1.9 ghz=4.7 uops=1.1 mpki=1.2 celsius=71 period=2300 work=1900
start rustc dev user.slice/build.service 2 200 ipc=1.7 ghz=4.7 uops=1.1 mpki=1.6 celsius=69 period=3700 work=2600
start firefox dev user.slice/firefox.scope 3 200 ipc=1.2 ghz=4.7 uops=1.2 mpki=3 celsius=69 period=410 work=110
start postgres postgres "$(container db)" 4 200 ipc=1.0 ghz=3.7 uops=1.15 mpki=4 celsius=55 period=730 work=330
start nginx www system.slice/nginx.service 5 200 ipc=1.1 ghz=3.7 uops=1.2 mpki=2 celsius=52 period=290 work=60
record 7 watts,celsius
