/* Spends its time in one known place, for as many milliseconds of CPU time as it is told: subject PLACE MILLISECONDS.
 * It creates the file `started` first. Built with -DLIBRARY it is the library that `late` loads. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define SPIN for (volatile int round = 0; round < 300000; round = round + 1)

#ifdef LIBRARY
extern "C" KEPT void in_library() { SPIN; }
#else
namespace store {
template <class T> struct Table {
    KEPT static void find(const T &) { SPIN; }
};
}

extern "C" {
KEPT void exported() { SPIN; }
KEPT static void hidden() { SPIN; }
KEPT void often() { for (int call = 0; call < 3; call++) hidden(); }
KEPT void seldom() { hidden(); }
KEPT void rust() __asm__("_ZN5store5table4find17h0123456789abcdefE");
void rust() { SPIN; }
}

extern "C" char __start_copied[], __stop_copied[];
__attribute__((section("copied"))) KEPT void to_copy() { SPIN; }

static void (*compile())()
{
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_copied, __stop_copied - __start_copied);
    __builtin___clear_cache((char *)code, (char *)code + 4096);
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    dprintf(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), "%lx 1000 js::compiled code\n", (unsigned long)code);
    return (void (*)())code;
}

static void in_new_thread()
{
    pthread_t thread;
    auto work = [](void *none) { for (int call = 0; call < 30; call++) hidden(); return none; };
    if (!pthread_create(&thread, NULL, work, NULL)) pthread_join(thread, NULL);
}

int main(int, char **words)
{
    static char buffer[1 << 20];
    auto is = [&](const char *place) { return !strcmp(words[1], place); };
    void (*found)() = is("jit") ? compile() : NULL;
    int zero = open("/dev/zero", O_RDONLY);
    timespec time;
    close(creat("started", 0644));
    if (is("late")) usleep(300000), found = (void (*)())dlsym(dlopen("./late.so", RTLD_NOW), "in_library");
    while (clock() < atol(words[2]) * 1000) {
        if (found) found();
        else if (is("c++")) store::Table<int>::find(1);
        else if (is("rust")) rust();
        else if (is("hidden")) hidden();
        else if (is("threads")) in_new_thread();
        else if (is("callers")) often(), seldom();
        else if (is("vdso")) for (int call = 0; call < 10000; call++) clock_gettime(CLOCK_MONOTONIC, &time);
        else if (is("kernel") && read(zero, buffer, sizeof buffer) < 0) return 1;
    }
}
#endif
