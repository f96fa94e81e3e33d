# record NAME PERCENT_OF_USUAL_SPEED PERCENT_ON_CPU6
record() {
    hostname "$1"
    loads=
    for cpu in 0 2 4 6; do
        share=$((cpu == 6 ? $2 * $3 : $2 * 100))
        load $cpu 600 ipc=$((share * 15))e-5 ghz=$((share * 3))e-4 > /dev/null & loads="$loads $!"
    done
    sleep 0.5
    pmctop record -o "$1.pmc" -n 3 -d 0.4 -m default,thermal,memory
    kill $loads; wait
}

record host1 100 100; record host2 101 100; record host3 99 70; record host4 99 100; record host5 101 100
pmctop diff host*.pmc --format json | label five
pmctop diff host*.pmc | label text
pmctop diff host1.pmc host2.pmc host4.pmc host5.pmc --format json | label sound

soak() { pmctop check --soak 4 --format json > result; echo "$1-status $?"; label "$1" < result; }
soak cool
load 2 600 celsius=100 > /dev/null &
soak hot
kill $!

ip link set lo up
load 0 600 celsius=77 > /dev/null & warm=$!
pmctop serve --listen 9761 -d 0.3 &
until wget -qO page http://127.0.0.1:9761/metrics && grep -q 'temperature.*cpus="0-1".* 77$' page; do sleep 0.3; done
sed -n 's/^pmctop_channel.*{channel=\("[^"]*"\).*/\1/p' page | sort -u | label channel
kill $warm $!
