#!/usr/bin/env python3
"""Measures the profiler beside perf in one run, and prints a Markdown table.

    sudo bench/profiler.py PMCTOP [PART...]

The parts are top, slowdown and memory; all by default, in under two minutes. Run it on a quiet machine with at least two CPUs.
"""

import json
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import table
from programs import BUILT, Program, compiled, cpu_ms, memory_mb
from table import row

RATE = "397"
ROUNDS = 3
SAMPLES_IN_AN_HOUR = 397 * 3600


class Cost(NamedTuple):
    first_name_s: float
    cpu_ms: float
    memory_mb: float


def family(pid: int) -> list[int]:
    """With its children, since pmctop reads symbols in a process of their own."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(int(child) for children in lists for child in children.read_text().split())]


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def screen_cost(command: list[str]) -> Cost:
    """Of the first five seconds."""
    with Program(command, terminal=True) as program:
        first_name = program.until(b"parse_input")
        program.wait(5 - first_name)
        pids = family(program.pid)
        return Cost(first_name, sum(map(cpu_ms, pids)), sum(memory_mb(pid, "VmHWM") for pid in pids))


def top(pmctop: str) -> None:
    programs = f"{BUILT.name}/programs"
    subprocess.run(["cc", "-O2", "-pthread", "-o", programs, Path(__file__).parent / "../lab/programs.c"], check=True)
    # The Functions view always takes stacks, and shows its figures each second.
    commands = [[pmctop, "--view", "functions"], ["perf", "top", "-F", RATE, "-g", "--no-children", "-d", "1"]]
    with running(programs, "hot", "300"):
        rounds = [[screen_cost(command) for command in commands] for _ in range(ROUNDS)]
    ours, peer = ([statistics.median(figures) for figures in zip(*costs)] for costs in zip(*rounds))
    measures = [("Time to the first function's name", "s"), ("CPU time in the first 5 s", "ms"), ("Peak memory", "MB")]
    for (measure, unit), own, other in zip(measures, ours, peer):
        row(f"{measure}, at {RATE} Hz", f"{own:.3g} {unit}", f"perf top {other:.3g} {unit}", f"{own / other:.2f} x, below 1", own < other)


def slowdown(pmctop: str) -> None:
    spinner = ["taskset", "-c", "1", compiled("spinner"), "1.5"]
    profilers = [[], [pmctop, "profile", "-g", "-o", "/dev/null", "--"], ["perf", "record", "-q", "-g", "-F", RATE, "-o", "/dev/null", "--"]]

    def lost(profiler: list[str]) -> float:
        return float(subprocess.check_output(["taskset", "-c", "0", *profiler, *spinner]))

    alone, ours, peer = map(statistics.median, zip(*([lost(profiler) for profiler in profilers] for _ in range(ROUNDS))))
    row("Time that a profiled spinner loses, with stacks", f"{ours - alone:.2f} %", f"perf record {peer - alone:.2f} %", "under 1 %", ours - alone < 1)


def memory(pmctop: str) -> None:
    """Two CPUs start processes without pause, and are sampled so fast that an hour's samples take 36 s."""
    loop = ["sh", "-c", "while :; do /bin/true; ls / >/dev/null; date; done"]
    rate = 20_000
    seconds = SAMPLES_IN_AN_HOUR / rate / 2 + 1
    with tempfile.NamedTemporaryFile() as result, running("taskset", "-c", "0", *loop), running("taskset", "-c", "1", *loop):
        with running(pmctop, "profile", "-C", "0,1", "-F", str(rate), "--format", "json", "-o", result.name) as profiler:
            heaps = []
            for _ in range(3):
                time.sleep(seconds / 3)
                heaps.append(sum(memory_mb(pid, "RssAnon") for pid in family(profiler.pid)))
            profiler.send_signal(signal.SIGINT)
            profiler.wait()
        samples = json.loads(Path(result.name).read_text())["interrupts"]
    figures = ", ".join(f"{heap:.1f}" for heap in heaps)
    row(f"Heap after each third of {samples:,} samples of short-lived processes", f"{figures} MB", "", "flat", heaps[2] < heaps[0] * 1.1)


PARTS = {"top": top, "slowdown": slowdown, "memory": memory}
args = table.start(__doc__, PARTS)
for name in args.parts:
    PARTS[name](args.pmctop)
