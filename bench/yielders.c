// Two threads that hand one CPU to each other: the most context switches that a machine can make.
#include <pthread.h>
#include <sched.h>

static void *yield(void *unused) {
    for (int turn = 0; turn < 1500000; turn++) sched_yield();
    return unused;
}

int main(void) {
    pthread_t other;
    if (pthread_create(&other, NULL, yield, NULL)) return 1;
    yield(NULL);
    return pthread_join(other, NULL);
}
