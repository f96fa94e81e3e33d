// Two threads that hand one CPU to each other: the most context switches that a machine can make.
// With an argument, each yields only that often at each full second, for ever.
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

static void *yield(void *paced_turns) {
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    due.tv_nsec = 0;
    do {
        due.tv_sec++;
        if (paced_turns) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        for (int left = paced_turns ? atoi(paced_turns) : 1500000; left > 0; left--) sched_yield();
    } while (paced_turns);
    return NULL;
}

int main(int argc, char **argv) {
    char *paced_turns = argc > 1 ? argv[1] : NULL;
    pthread_t other;
    if (pthread_create(&other, NULL, yield, paced_turns)) return 1;
    yield(paced_turns);
    return pthread_join(other, NULL);
}
