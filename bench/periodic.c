// A real-time loop that does nothing but wake: periodic HZ SECONDS.
// It prints its activations, and the CPU's busy time for each, which includes whatever the kernel traced.
// A thread of the lowest priority soaks up the rest of the CPU, and what it does not get was spent on the loop.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#define SECOND 1000000000L
// A longer step between two reads of the clock was an interruption.
#define LONGEST_STEP 400
// Longer still, and it was not the loop.
#define LONGEST_ACTIVATION 80000

static volatile long lost_ns;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void *soak(void *unused) {
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    for (long before = now(), after;; before = after) {
        after = now();
        if (after - before > LONGEST_STEP && after - before < LONGEST_ACTIVATION) lost_ns += after - before;
    }
    return unused;
}

int main(int count, char **words) {
    if (count != 3) return fputs("periodic HZ SECONDS\n", stderr), 2;
    pthread_t soaker;
    if (pthread_create(&soaker, NULL, soak, NULL)) return 1;
    prctl(PR_SET_TIMERSLACK, 1);
    long period = SECOND / atol(words[1]), end = now() + atol(words[2]) * SECOND, activations = 0;
    for (long due = now() + period; due < end; activations++) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / SECOND, due % SECOND}, NULL);
        for (long woke = now(); due <= woke;) due += period;
    }
    printf("{\"activations\": %ld, \"busy_us\": %.3f}\n", activations, lost_ns / 1e3 / activations);
    return 0;
}
