set -e
hostname demo
for user in dev:1000 www:33 postgres:70; do echo "${user%:*}:x:${user#*:}:65534::/tmp:/bin/sh" >>/etc/passwd; done

# start NAME USER CGROUP CPU SECONDS TRAIT...: runs `load` in the background, as that program would appear.
start() {
    name=$1 user=$2 cgroup=/sys/fs/cgroup/$3
    shift 3
    mkdir -p "$cgroup"
    (echo 0 >"$cgroup/cgroup.procs" && exec su "$user" -c "exec load $* name=$name") >/dev/null &
}

# container WORD: the cgroup of a Docker container, with an id that follows from the word.
container() { echo "system.slice/docker-$(echo "$1" | sha256sum | cut -c-64).scope"; }

# record CPU: what the Overview collects. Without --tasks, the command lines of `load` stay out of the file.
record() {
    sleep 2
    taskset -c "$1" pmctop record -o demo.pmc -n 50 --group-by process -m default,load1,"$2"
}
