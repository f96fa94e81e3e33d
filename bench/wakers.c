// wakers PROCESSES THREADS WAKING: starts that many processes of that many threads each. WAKING of all the threads wake
// once a second, spread over the second, and the others only sleep. It says "ready", and takes them along when killed.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static long all, waking;

static void *live(void *argument) {
    long number = (long)argument;
    if (number * waking / all == (number + 1) * waking / all) pause();
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    next.tv_nsec = number * 7919 % all * 1000000000 / all;
    for (;;) {
        next.tv_sec++;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

int main(int argc, char **argv) {
    int started[2];
    if (argc != 4 || pipe(started)) return 2;
    long processes = atol(argv[1]), threads = atol(argv[2]);
    all = processes * threads, waking = atol(argv[3]);
    pid_t parent = getpid();
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (long process = 0; process < processes; process++) {
        char failed = 0;
        pid_t child = fork();
        if (child < 0) return perror("fork"), 1;
        if (child > 0) {
            if (read(started[0], &failed, 1) != 1 || failed) return fputs("cannot start a thread\n", stderr), 1;
            continue;
        }
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pthread_t id;
        for (long thread = 1; thread < threads && !failed; thread++)
            failed = pthread_create(&id, &small, live, (void *)(process * threads + thread)) != 0;
        if (getppid() != parent || write(started[1], &failed, 1) != 1) return 1;
        live((void *)(process * threads));
    }
    puts("ready");
    fflush(stdout);
    return pause();
}
