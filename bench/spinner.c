/* Spins for SECONDS, and prints the percentage of that time which it lost to interruptions: spinner SECONDS */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A reading of the clock takes some tens of nanoseconds, and an interrupt far more than this. */
#define SHORTEST_GAP 500
/* A longer one is another task's turn or the hypervisor's. It is no profiler's doing, and would only add noise. */
#define LONGEST_GAP 200000

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int count, char **words)
{
    if (count != 2) return 2;
    long ran = 0, lost = 0;
    for (long last = now(), wanted = atof(words[1]) * 1e9; ran < wanted;) {
        long gap = now() - last;
        last += gap;
        if (gap < LONGEST_GAP) ran += gap, lost += gap >= SHORTEST_GAP ? gap : 0;
    }
    printf("%.4f\n", 100.0 * lost / ran);
}
