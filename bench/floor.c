// The least that a batch refresh can cost: floor SECONDS OUTPUT_BYTES WORD...
// It makes pmctop's system calls, and neither parses nor computes. A word is a file to read, such as /proc/stat, or an
// event of each CPU's group, as TYPE:CONFIG.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000L
#define MOST_CPUS 4096
#define MOST_FILES 16

static char buffer[1 << 22];
static int leaders[MOST_CPUS], files[MOST_FILES], cpu_count, file_count;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static long must(long result, const char *what) {
    if (result < 0) perror(what), exit(1);
    return result;
}

static void add_event(const char *word) {
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    char *colon;
    attr.type = strtoul(word, &colon, 0);
    attr.config = strtoull(colon + 1, NULL, 0);
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        attr.disabled = !leaders[cpu];
        int event = must(syscall(SYS_perf_event_open, &attr, -1, cpu, leaders[cpu] ?: -1, 0), word);
        if (!leaders[cpu]) leaders[cpu] = event;
    }
}

static void refresh(long output_bytes) {
    for (int cpu = 0; cpu < cpu_count; cpu++) must(read(leaders[cpu], buffer, 504), "a group");
    for (int file = 0; file < file_count; file++) {
        for (long length = 0, more = 1; more; length += more) {
            more = must(pread(files[file], buffer + length, sizeof buffer - length, length), "a file");
        }
    }
    must(write(STDOUT_FILENO, buffer, output_bytes), "the output");
}

int main(int count, char **words) {
    cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
    if (count < 4 || cpu_count > MOST_CPUS) return fputs("floor SECONDS OUTPUT_BYTES WORD...\n", stderr), 2;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    for (char **word = words + 3; *word; word++) {
        if (**word != '/') add_event(*word);
        else if (file_count < MOST_FILES) files[file_count++] = must(open(*word, O_RDONLY), *word);
    }
    for (int cpu = 0; cpu < cpu_count; cpu++) must(ioctl(leaders[cpu], PERF_EVENT_IOC_ENABLE, 0), "enabling");

    // pmctop listens to a socket while it sleeps, so that a signal can wake it.
    int sockets[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), "a socket");
    long delay = atof(words[1]) * SECOND, output_bytes = atol(words[2]);
    for (long due = now() + delay;; due += delay) {
        long left = due - now();
        if (left > 0) ppoll(&(struct pollfd){sockets[0], POLLIN, 0}, 1, &(struct timespec){left / SECOND, left % SECOND}, NULL);
        refresh(output_bytes);
    }
}
