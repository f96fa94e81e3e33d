/* What programs.c and loops.c share. Times are in nanoseconds. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#define MS 1000000L

static char **args;

static int is(int arg, const char *word) { return !strcmp(args[arg], word); }

static long read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static long now(void) { return read_clock(CLOCK_MONOTONIC); }
static struct timespec timespec(long time) { return (struct timespec){time / (1000 * MS), time % (1000 * MS)}; }

static void sleep_until(long time) {
    struct timespec due = timespec(time);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

/* The pause lets an emulator run its other CPUs. */
static void work(long length) {
    for (long end = now() + length; now() < end;) __builtin_ia32_pause();
}

/* A priority of 0 leaves the policy as it is. */
static void become(const char *name, int cpu, int priority) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    prctl(PR_SET_NAME, name);
    if (sched_setaffinity(0, sizeof set, &set)) exit(2);
    if (priority && sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority})) exit(2);
}
