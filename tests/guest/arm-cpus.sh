workload spin 1 600 &
sleep 1
perf_counts -C 1 sleep 1
pmctop -n 1 --format json | label monitor
pmctop -n 1 -C 1 --format json -e r11:u,r11:k,r8:u,r8:k,r1,r2,r3,r4,r5,r6,r7,r9 | label twelve

workload intrude 1 5 > /dev/null &
pmctop --tasks -n 1 -d 3 --format json | label tasks

perf stat -C 1 -e cycles,cycles,cycles,cycles,cycles,cycles,instructions sleep 8 &
sleep 2
pmctop -n 2 -C 1 --format json | label rival
