/* Control loops that keep their own account, to hold a watch's against. They use SCHED_FIFO: run them only in a guest.
 *
 *   loops overrun CPU KIND        `loop` has 12 cycles of 200 ms, and works for 700 ms in the 5th. KIND is catch-up or skip, with
 *                                 clock_nanosleep, or timerfd. It prints the cycles that fell due while it was at work
 *   loops pipeline LINK AS CPU... `sensor`, with three CPUs `filter`, and `motor` pass on 8 cycles of 500 ms, and each works for
 *                                 120 ms in the 6th. LINK is semaphore, pipe or eventfd, and AS is threads or processes
 *   loops hop CPU CPU             `hop` wakes every 50 ms and moves itself to the other CPU, until it is killed
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "real_time.h"

#define PRIORITY 80

static long start, stages;
/* The way into a stage. */
static struct link {
    sem_t semaphore;
    int pipe[2], event;
} *links;

static void overrun(void) {
    const long period = 200 * MS;
    long missed = 0, overruns = 0;
    become("loop", atoi(args[2]), PRIORITY);
    start = now();
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct itimerspec times = {timespec(period), timespec(start + period)};
    if (is(3, "timerfd")) timerfd_settime(timer, TFD_TIMER_ABSTIME, &times, NULL);
    for (long cycle = 1; cycle <= 12; cycle++) {
        uint64_t expiries = 1;
        int is_behind = now() > start + cycle * period;
        missed += is_behind;
        if (is_behind && is(3, "skip")) continue;
        if (!is(3, "timerfd")) sleep_until(start + cycle * period);
        else if (read(timer, &expiries, sizeof expiries) < 0) exit(2);
        missed += expiries - 1, cycle += expiries - 1;
        work(cycle >= 5 && !overruns++ ? 700 * MS : MS);
    }
    printf("{\"missed\": %ld}\n", missed);
}

static void give(struct link *link) {
    if (is(2, "semaphore")) sem_post(&link->semaphore);
    else if (is(2, "eventfd")) eventfd_write(link->event, 1);
    else if (write(link->pipe[1], "", 1) != 1) exit(2);
}

static void take(struct link *link) {
    if (is(2, "semaphore")) sem_wait(&link->semaphore);
    else if (is(2, "eventfd")) eventfd_read(link->event, &(eventfd_t){0});
    else if (read(link->pipe[0], &(char){0}, 1) != 1) exit(2);
}

static void *run_stage(void *argument) {
    long stage = (long)argument, longest = 0;
    int is_last = stage == stages - 1;
    become(stage == 0 ? "sensor" : is_last ? "motor" : "filter", atoi(args[4 + stage]), PRIORITY);
    for (long cycle = 1; cycle <= 8; cycle++) {
        long due = start + cycle * 500 * MS;
        if (stage == 0) sleep_until(due);
        else take(&links[stage]);
        work(cycle == 6 ? 120 * MS : 2 * MS);
        if (!is_last) give(&links[stage + 1]);
        if (now() - due > longest) longest = now() - due;
    }
    if (is_last) printf("{\"end_to_end_us\": %ld}\n", longest / 1000), fflush(stdout);
    return NULL;
}

static void pipeline(void) {
    pthread_t threads[3];
    links = mmap(NULL, stages * sizeof *links, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (long stage = 1; stage < stages; stage++) {
        sem_init(&links[stage].semaphore, 1, 0);
        links[stage].event = eventfd(0, EFD_SEMAPHORE);
        if (pipe(links[stage].pipe)) exit(2);
    }
    for (long stage = 0; stage < stages; stage++) {
        if (is(3, "threads")) pthread_create(&threads[stage], NULL, run_stage, (void *)stage);
        else if (!fork()) run_stage((void *)stage), exit(0);
    }
    for (long stage = 0; stage < stages; stage++) {
        if (is(3, "threads")) pthread_join(threads[stage], NULL);
        else wait(NULL);
    }
}

static void hop(void) {
    for (long cycle = 1;; cycle++) {
        become("hop", atoi(args[2 + cycle % 2]), PRIORITY);
        sleep_until(start + cycle * 50 * MS);
    }
}

int main(int count, char **words) {
    if (count < 4) return 2;
    args = words, start = now(), stages = count - 4;
    if (is(1, "overrun")) overrun();
    else if (is(1, "pipeline") && (stages == 2 || stages == 3)) pipeline();
    else if (is(1, "hop")) hop();
    else return 2;
}
