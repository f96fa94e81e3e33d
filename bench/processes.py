#!/usr/bin/env python3
"""Measures what following processes costs on a busy machine, and how right their shares are, as a Markdown table.

    sudo bench/processes.py PMCTOP [PART...]

The parts are processes, threads, growth, shares and throughput; all by default, in under four minutes. The last two need
redis-server, redis-benchmark, make and gcc. Run it on a quiet machine with at least two CPUs.
"""

import json
import os
import resource
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import table
from programs import Program, compiled, cpu_ms, memory_mb
from table import row

LOOPBACK = "127.0.0.1"
SOURCE_FILES = 400
PAIRS = 12


class Crowd(NamedTuple):
    processes: int
    threads_each: int
    waking: int

    def quartered(self) -> "Crowd":
        return Crowd(self.processes // 4, self.threads_each, self.waking // 4)


class Cost(NamedTuple):
    """Of the Overview and of top, in CPU time for each second."""

    ms: float
    top_ms: float
    mb: float


MANY_PROCESSES = Crowd(5000, 1, 2000)
MANY_THREADS = Crowd(40, 500, 4000)


def cost_beside_top(pmctop: str, crowd: Crowd, seconds: int) -> Cost:
    with Program([compiled("wakers"), *map(str, crowd)], terminal=True) as wakers:
        wakers.until(b"ready")
        with Program([pmctop, "-d", "1"], terminal=True) as ours, Program(["top", "-d", "1"], terminal=True) as top:

            def times_after(length: int) -> tuple[float, float]:
                end = time.monotonic() + length
                while time.monotonic() < end:
                    ours.wait(0.1)
                    top.read(0)
                return cpu_ms(ours.pid), cpu_ms(top.pid)

            before, after = times_after(4), times_after(seconds)
            return Cost((after[0] - before[0]) / seconds, (after[1] - before[1]) / seconds, memory_mb(ours.pid, "VmHWM"))


def against_top(measure: str, cost: Cost, most: float) -> None:
    ratio = cost.ms / cost.top_ms
    row(f"CPU per second, Overview, {measure}", f"{cost.ms:.3g} ms", f"top {cost.top_ms:.3g} ms", f"{ratio:.2f} x, at most {most}", ratio <= most)


def processes(pmctop: str) -> None:
    against_top("5,000 processes of which 2,000 wake", cost_beside_top(pmctop, MANY_PROCESSES, 15), 0.25)


def threads(pmctop: str) -> None:
    against_top("20,000 threads in 40 processes, of which 4,000 wake", cost_beside_top(pmctop, MANY_THREADS, 15), 2)


def growth(pmctop: str) -> None:
    for name, crowd in ("processes", MANY_PROCESSES), ("threads", MANY_THREADS):
        few, many = (cost_beside_top(pmctop, size, 8) for size in (crowd.quartered(), crowd))
        for what, unit, small, large in ("CPU per second", "ms", few.ms, many.ms), ("Peak memory", "MB", few.mb, many.mb):
            row(f"{what}, with four times the {name}", f"{large:.3g} {unit}", f"before, {small:.3g} {unit}",
                f"{large / small:.2f} x, at most 4", large <= 4 * small)


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[bytes]]:
    """Ends the command and all that it has started."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


class Redis(NamedTuple):
    pid: int
    port: int

    def benchmark(self, requests: int) -> list[str]:
        return ["redis-benchmark", "-h", LOOPBACK, "-p", str(self.port), "-t", "get", "-n", str(requests), "--csv"]

    def requests_per_second(self, requests: int) -> float:
        # Its own figure comes in steps of a quarter of a second, so the server's count is read instead.
        with running(*self.benchmark(requests)):
            time.sleep(0.3)
            before, began = self.commands(), time.monotonic()
            time.sleep(2)
            return (self.commands() - before) / (time.monotonic() - began)

    def commands(self) -> int:
        with socket.create_connection((LOOPBACK, self.port), timeout=10) as connection:
            connection.sendall(b"INFO stats\r\n")
            line = next(line for line in connection.makefile() if line.startswith("total_commands_processed"))
        return int(line.split(":")[1])


@contextmanager
def redis_server(folder: str) -> Iterator[Redis]:
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    log = Path(folder, "redis.log")
    log.touch()
    with running("redis-server", "--bind", LOOPBACK, "--port", str(port), "--save", "", "--dir", folder, "--logfile", str(log)) as server:
        while "Ready to accept" not in log.read_text():
            if server.poll() is not None:
                raise RuntimeError(f"redis-server ended: {log.read_text()}")
            time.sleep(0.05)
        yield Redis(server.pid, port)


def build_command(folder: str, files: int) -> list[str]:
    """A parallel build of small files. gcc writes the kernel's accounting of each cc1 and as to the file `times`."""
    functions = "".join(f"int f{n}(int x) {{ int s = 0; while (x--) s += abs(x * {n}) % 7; return s; }}\n" for n in range(8))
    Path(folder, "part.c").write_text("#include <stdlib.h>\n" + functions)
    objects = " ".join(f"{number}.o" for number in range(files))
    Path(folder, "Makefile").write_text(f"all: {objects}\n%.o:\n\tgcc -time=times -O2 -c -o $@ part.c\n")
    return ["make", "-s", "-r", "-B", "-C", folder, f"-j{os.cpu_count()}"]


def build_seconds(folder: str) -> dict[str, float]:
    """Runs the build, and gives the kernel's accounting of its programs."""
    command = build_command(folder, SOURCE_FILES)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, timeout=100, env=os.environ | {"TMPDIR": folder})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = {"cc1": 0.0, "as": 0.0}
    for line in Path(folder, "times").read_text().splitlines():
        user, system, program, *_ = line.split()
        seconds[program] += float(user) + float(system)
    whole = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds | {"make and gcc": whole - sum(seconds.values())}


def shares(pmctop: str) -> None:
    with tempfile.TemporaryDirectory() as folder, redis_server(folder) as redis:
        # `record` measures as the Overview does.
        with running(pmctop, "record", "-o", f"{folder}/run.pmc", "--for", "110s") as recorder:
            time.sleep(1)
            idle_ms = cpu_ms(redis.pid)
            with running(*redis.benchmark(20_000_000)) as client:
                kernel = build_seconds(folder)
                kernel["redis-benchmark"] = cpu_ms(client.pid) / 1000
            kernel["redis-server"] = (cpu_ms(redis.pid) - idle_ms) / 1000
            time.sleep(1.2)
            recorder.terminate()
            recorder.wait()
        replay = subprocess.check_output([pmctop, "replay", f"{folder}/run.pmc", "--group-by", "name", "--format", "json"])
    ours: defaultdict[str, float] = defaultdict(float)
    busy = elapsed = 0.0
    for report in map(json.loads, replay.splitlines()):
        system, interval = report["system"]["metrics"], report["interval_s"]
        elapsed += interval
        busy += (system["user_pct"] + system["system_pct"]) * len(report["cpus"]) * interval
        for group in report["groups"]:
            ours["make and gcc" if group["name"] in ("make", "gcc") else group["name"]] += group["share_pct"] * interval
    for name, seconds in kernel.items():
        share, truth = ours[name] / elapsed, 100 * seconds / elapsed
        row(f"Share of {name}", f"{share:.1f} %", f"the kernel {truth:.1f} %", "within 3 points", abs(share - truth) <= 3)
    held = sum(ours.values())
    row("Sum of the tasks' rows", f"{held / elapsed:.1f} %", f"busy time {busy / elapsed:.1f} %", "within 5 %", abs(held - busy) <= 0.05 * busy)


def throughput(pmctop: str) -> None:
    with tempfile.TemporaryDirectory() as folder, redis_server(folder) as redis:

        def rate(has_overview: bool) -> float:
            with ExitStack() as stack:
                if has_overview:
                    stack.enter_context(Program([pmctop, "-d", "1"], terminal=True)).wait(0.5)
                return redis.requests_per_second(2_000_000)

        changes = []
        with running("env", f"TMPDIR={folder}", *build_command(folder, 100 * SOURCE_FILES)):
            time.sleep(1)
            for pair in range(PAIRS):
                # Which comes first alternates, so that a drift favours neither.
                rates = {has_overview: rate(has_overview) for has_overview in (pair % 2 == 0, pair % 2 == 1)}
                changes.append(100 * (rates[True] / rates[False] - 1))
    # Student's t for 95 % and 12 pairs.
    change, noise = statistics.mean(changes), 2.2 * statistics.stdev(changes) / PAIRS**0.5
    holds = change > -1 if abs(change + 1) > noise else None
    row("Change in redis's throughput with the Overview open", f"{change:+.1f} %", f"noise {noise:.1f} %", "a loss under 1 %", holds)


PARTS: dict[str, Callable[[str], None]] = {part.__name__: part for part in (processes, threads, growth, shares, throughput)}


def main() -> None:
    args = table.start(__doc__, PARTS)
    for name in args.parts:
        PARTS[name](args.pmctop)


if __name__ == "__main__":
    main()
