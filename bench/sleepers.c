// sleepers COUNT: starts that many processes that only sleep, says so, and takes them along when it is killed.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv) {
    pid_t parent = getpid();
    for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--) {
        pid_t child = fork();
        if (child < 0) return perror("fork"), 1;
        if (child > 0) continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return getppid() == parent ? pause() : 0;
    }
    puts("asleep");
    fflush(stdout);
    return pause();
}
