#!/usr/bin/env python3
"""Holds the probes of `watch` against cyclictest and rtla, and prints a Markdown table.

    sudo bench/probes.py PMCTOP [PART...]

The parts are median and guest; both by default, in under two minutes. median needs Debian's rt-tests, and a quiet machine with
at least two CPUs; it uses no real-time policy. guest boots an emulated machine, in which each waits behind a hog of 3 s.
"""

import json
import shutil
import statistics
import subprocess
from pathlib import Path

import table
from programs import BUILT

LAB = Path(__file__).resolve().parent.parent / "lab"
ROUNDS = 5
SECONDS = 3
# Without the fair server, no ordinary task gets in during a hog. Two spinners would be each other's noise, so each has a hog
# of its own. rtla does not measure between its periods, so they are long.
GUEST_SCRIPT = """
echo 0 > /sys/kernel/debug/sched/fair_server/cpu3/runtime
hog() { sleep 1; workload hog 3 3 > /dev/null; sleep 1; }
probe() {
    rm -f r; pmctop watch -C 3 --probe $1 --record r --format json 2> /dev/null & watch=$!
    until [ -s r ]; do sleep 0.1; done; hog; kill $(pidof pmctop-probe); wait $watch
}
cyclictest -q -m -p 81 -a 3 -i 2000 > peer & peer=$!
probe tick:2ms; kill -INT $peer; wait $peer; awk '/Max:/ { print $NF }' peer
probe spin
rtla osnoise top -q -c 3 -p 5000000 -r 5000000 > peer & peer=$!
until [ -n "$(grep -ls osnoise/3 /proc/[0-9]*/comm)" ]; do sleep 0.5; done
hog; sleep 5; kill -INT $peer; wait $peer; awk '$1 == 3 { print $7 }' peer
"""


def output(*command: str) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout


def row(measure: str, ours: float, peer: str, theirs: float, target: str, holds: bool) -> None:
    table.row(measure, f"{ours:,.1f} us", f"{peer} {theirs:,.1f} us", target, holds)


def probe_median(pmctop: str) -> float:
    probe = ["--probe", "tick", "--probe-priority", "0", "--no-latency"]
    report = json.loads(output(pmctop, "watch", "-C", "1", *probe, "--for", f"{SECONDS}s", "--format", "json"))
    return float(report["cpus"][0]["probe"]["median_us"])


def cyclictest_median() -> float:
    """Like pmctop, it is to leave the idle states alone. With -v it lists each latency, and with -N in nanoseconds."""
    flags = ["--default-system", "--policy=other", "--mainaffinity=0", "-a", "1", "-m", "-N", "-v", "-i", "1000"]
    samples = [line.split(":") for line in output("cyclictest", *flags, "-D", str(SECONDS)).splitlines()]
    return statistics.median(int(fields[2]) for fields in samples if len(fields) == 3 and fields[0].strip() == "0") / 1000


def median(pmctop: str) -> None:
    rounds = [(probe_median(pmctop), cyclictest_median()) for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(column) for column in zip(*rounds, strict=True))
    row("Median latency, SCHED_OTHER, no tracing", ours, "cyclictest", theirs, "within 2 us", abs(ours - theirs) <= 2)


def guest(pmctop: str) -> None:
    workload = str(Path(BUILT.name, "workload"))
    output("cc", "-O2", "-pthread", "-static", "-o", workload, str(LAB / "workload.c"))
    # The guest's script calls it by this name.
    pmctop = shutil.copy(pmctop, str(Path(BUILT.name, "pmctop")))
    machine = ["x86", "--smp", "4", "--append", "isolcpus=3 nohz_full=3 rcu_nocbs=3"]
    tools = ["--tool", "cyclictest", "--tool", "rtla", "--add", pmctop, "--add", workload]
    tick, cyclictest, spin, rtla = output(str(LAB / "guest"), *machine, *tools, "--", GUEST_SCRIPT).splitlines()
    for measure, ours, peer, theirs in [
        ("Longest latency", json.loads(tick)["cpus"][0]["latency"]["max_us"], "cyclictest", float(cyclictest)),
        ("Longest noise", json.loads(spin)["cpus"][0]["probe"]["noise"]["max_us"], "rtla osnoise", float(rtla)),
    ]:
        row(f"{measure} under a hog, emulated", ours, peer, theirs, "within 2 %", abs(ours / theirs - 1) <= 0.02)


def main() -> None:
    parts = {"median": median, "guest": guest}
    args = table.start(__doc__, parts)
    for name in args.parts:
        parts[name](args.pmctop)


if __name__ == "__main__":
    main()
