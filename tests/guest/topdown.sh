# CPU 0 has its core to itself, CPUs 2 and 3 share one, and CPU 4 is an E-core on a hybrid.
waits_for_memory='ipc=0.5 uops=1.2 frontend=0.2 bad=0.05 mpki=45'
taskset -p -c 6 $$ > /dev/null
load 0 600 $waits_for_memory > /dev/null & loads=$!
for cpu in 2 3; do
    load $cpu 600 ipc=0.4 uops=1 frontend=0.55 bad=0.1 > /dev/null & loads="$loads $!"
done
load 4 600 ipc=1 uops=1.1 frontend=0.1 bad=0.4 > /dev/null & loads="$loads $!"
sleep 1
pmctop -n 1 -d 2 -m topdown --format json | label topdown
pmctop -n 1 -d 2 -m topdown2 --format json | label topdown2
pmctop -n 1 -d 1 --format json | label topdown-default
kill $loads; wait

# pmctop can clear the top-down register only from another CPU than the command's.
taskset -p -c 2 $$ > /dev/null
pmctop stat -m topdown --format json -o result -- load 0 5 $waits_for_memory > /dev/null; label topdown-stat < result
