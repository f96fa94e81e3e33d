"""Runs a program and reads its cost from /proc."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path

BUILT = tempfile.TemporaryDirectory()


def compiled(name):
    """The path of a build of NAME.c in this folder."""
    program = Path(BUILT.name, name)
    subprocess.run(["cc", "-O2", "-pthread", "-o", program, Path(__file__).with_name(f"{name}.c")], check=True)
    return str(program)


class Program:
    """Its output goes to a terminal of 120x40, which is read and counted, or else to /dev/null."""

    def __init__(self, command, terminal=False):
        self.home = tempfile.TemporaryDirectory()
        Path(self.home.name, "btop").mkdir()
        Path(self.home.name, "btop/btop.conf").write_text("update_ms = 100\n")
        environment = os.environ | {"XDG_CONFIG_HOME": self.home.name, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        self.master, output, self.bytes, self.seen = None, subprocess.DEVNULL, 0, b""
        if terminal:
            self.master, output = os.openpty()
            fcntl.ioctl(output, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.started = time.monotonic()
        self.process = subprocess.Popen(command, stdin=output, stdout=output, stderr=output, env=environment, start_new_session=True)
        if terminal:
            os.close(output)
        self.pid = self.under_simulator() if str(command[0]).endswith("/simulate") else self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.kill(self.pid, signal.SIGKILL)
        self.process.wait()
        self.home.cleanup()
        if self.master is not None:
            os.close(self.master)

    def under_simulator(self):
        """The pid of the program that a simulator runs, once it has built the machine and started it."""
        name = Path(self.process.args[self.process.args.index("--") + 1]).name[:15]
        while self.process.poll() is None:
            if pid := subprocess.run(["pgrep", "-P", str(self.process.pid), "-x", name], capture_output=True).stdout:
                return int(pid)
            time.sleep(0.1)
        raise RuntimeError(f"{self.process.args} ended early")

    def read(self, timeout):
        if select.select([] if self.master is None else [self.master], [], [], timeout)[0]:
            data = os.read(self.master, 1 << 16)
            self.bytes += len(data)
            return data
        return b""

    def wait(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.read(left)

    def until(self, pattern):
        """Seconds from the start until the output matched."""
        while not re.search(pattern, self.seen):
            if time.monotonic() > self.started + 30:
                raise TimeoutError(pattern)
            self.seen += self.read(1)
        return time.monotonic() - self.started

    def press(self, keys):
        os.write(self.master, keys)
        self.wait(0.5)


def cpu_ms(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


def switch_count(pid):
    return sum(int(path.read_text().split()[2]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def memory_mb(pid, key):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def per_refresh(program, delay, refreshes):
    """Milliseconds of CPU time, and bytes to the terminal."""
    cpu, sent = cpu_ms(program.pid), program.bytes
    program.wait(delay * refreshes)
    return (cpu_ms(program.pid) - cpu) / refreshes, (program.bytes - sent) / refreshes


def interrupts(cpu):
    """Function-call interrupts, which is how a remote read arrives."""
    lines = Path("/proc/interrupts").read_text().splitlines()
    column = lines[0].split().index(f"CPU{cpu}") + 1
    return next(int(line.split()[column]) for line in lines if "Function call" in line)
