/* Types on a guest's virtual console, whose text can then be read from /dev/vcsN. It needs root.
 *
 *   keys TTY TEXT
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: keys TTY TEXT\n", stderr);
        return 2;
    }
    int tty = open(argv[1], O_RDWR | O_NOCTTY);
    for (const char *key = argv[2]; *key; key++) {
        if (tty < 0 || ioctl(tty, TIOCSTI, key) < 0) {
            perror(argv[1]);
            return 1;
        }
    }
    return 0;
}
