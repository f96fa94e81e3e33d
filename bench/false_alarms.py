#!/usr/bin/env python3
"""How often pmctop calls a change of the elapsed time significant.

    false_alarms.py PMCTOP TRIALS RUNS COMMAND [OTHER]

Each trial compares COMMAND with itself in two ways: by `stat --vs`, and by `diff` of two results of `stat -r RUNS`.
Every significant result is then a false alarm. With OTHER, it compares the two commands, which shows how often a real
change is found. Each command is one argument.
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def elapsed_line(comparison: str | bytes) -> Any:
    return next(line for line in json.loads(comparison)["metrics"] if line["key"] == "elapsed_s")


def main() -> None:
    if len(sys.argv) not in (5, 6):
        sys.exit(__doc__)
    pmctop, trials, runs, *commands = sys.argv[1:]

    def stat(result: Path, command: str, *flags: str) -> bytes:
        words = [pmctop, "stat", "-r", runs, "--warmup", "1", "--format", "json", "-o", str(result), *flags]
        subprocess.run([*words, "--", *shlex.split(command)], check=True, stdout=subprocess.DEVNULL)
        return result.read_bytes()

    in_turn, apart, spreads = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        a, b = Path(folder, "a"), Path(folder, "b")
        for _ in range(int(trials)):
            in_turn.append(elapsed_line(stat(a, commands[0], "--vs", commands[-1])))
            for path, command in ((a, commands[0]), (b, commands[-1])):
                result = json.loads(stat(path, command))
                spreads.append(result["spread"]["elapsed_s"]["stddev"] / result["elapsed_s"])
            apart.append(elapsed_line(subprocess.check_output([pmctop, "diff", a, b, "--format", "json"])))
    for way, lines in (("stat --vs", in_turn), ("diff", apart)):
        count = sum(line["significant"] for line in lines)
        change = statistics.median(line["change_pct"] for line in lines)
        print(f"{way}: {count} of {trials} were significant, and the median change was {change:+.1f}%.")
    print(f"The median result's runs varied by {statistics.median(spreads):.0%}.")


if __name__ == "__main__":
    main()
