#!/usr/bin/env python3
"""Profiles one run of a command with pmctop and with perf at once, and compares their ten hottest functions.

    sudo bench/agreement.py PMCTOP COMMAND...

Exits 1 if a function's two shares differ by more than three standard errors.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

# Two primes, so that the two clocks do not keep step.
OUR_RATE, PERF_RATE = "997", "1009"
MOST_ERRORS = 3

Samples = Counter[tuple[str, str]]


def key(module: str, name: str) -> tuple[str, str]:
    """Code without a name is one entry for its module: perf lists each address, and pmctop each function."""
    if re.fullmatch(r"(.*\+)?0x[0-9a-f]+|0+|.*@plt", name) or module == "[vdso]":
        return module, "(no name)"
    # The C library has both names for one function, and the two tools pick different ones.
    name = name.replace("__memcpy_", "__memmove_")
    if module.startswith("[kernel"):
        return "[kernel]", name.split(".")[0]
    # Only perf keeps the numbers that tell a Rust function's copies apart.
    return module, re.sub(r"\.llvm\.\d+$|::h[0-9a-f]{16}$|@@.*", "", name)


def of_pmctop(path: Path) -> Samples:
    samples = Samples()
    for function in json.loads(path.read_text())["functions"]:
        samples[key(function["module"], function["name"])] += function["samples"]
    return samples


def of_perf(path: Path) -> Samples:
    command = ["perf", "report", "-i", str(path), "-q", "--stdio", "-F", "sample,dso,sym", "-s", "dso,sym", "-t", "\t", "-w", "9,99,2000"]
    samples = Samples()
    for line in subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines():
        if line.strip():
            count, module, name = (field.strip() for field in line.split("\t"))
            samples[key(module, name[len("[.] "):])] += int(count)
    return samples


def compare(ours: Samples, theirs: Samples) -> bool:
    print(f"| Function | Module | pmctop, {ours.total()} samples | perf, {theirs.total()} samples | Standard errors |\n|---|---|---|---|---|")
    worst = 0.0
    for function in dict.fromkeys(function for function, _ in ours.most_common(10) + theirs.most_common(10)):
        own, other = ours[function] / ours.total(), theirs[function] / theirs.total()
        pooled = (ours[function] + theirs[function]) / (ours.total() + theirs.total())
        errors = abs(own - other) / math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        worst = max(worst, errors)
        print(f"| `{function[1][:70]}` | {function[0]} | {own:.1%} | {other:.1%} | {errors:.1f} |")
    return worst <= MOST_ERRORS


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "profile.json"), Path(folder, "perf.data")
        # The shell waits, so that both profilers attach to it and neither samples the other.
        with subprocess.Popen(["sh", "-c", 'sleep 2; exec "$@" >/dev/null', "sh", *sys.argv[2:]]) as command:
            shared = ["-e", "cpu-clock", "-p", str(command.pid)]
            perf = ["perf", "record", "-q", "-N", *shared, "-F", PERF_RATE, "-o", str(theirs)]
            with subprocess.Popen(perf):
                subprocess.run([sys.argv[1], "profile", *shared, "-F", OUR_RATE, "--format", "json", "-o", ours], check=True)
                command.wait()
        return 0 if compare(of_pmctop(ours), of_perf(theirs)) else 1


if __name__ == "__main__":
    sys.exit(main())
