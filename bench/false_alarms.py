#!/usr/bin/env python3
"""How often `pmctop diff` calls a change significant where there is none.

    false_alarms.py PMCTOP PAIRS RUNS COMMAND...

It measures the command again and again with `stat -r RUNS`, and compares the elapsed time of each result with that of
the next. For comparison it also takes the runs as independent, which is the textbook test.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def is_significant(pmctop, paths):
    output = subprocess.run([pmctop, "diff", *paths, "--format", "json"], check=True, capture_output=True).stdout
    return next(line["significant"] for line in json.loads(output)["metrics"] if line["key"] == "elapsed_s")


def main():
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    pmctop, pairs, runs, *command = sys.argv[1:]
    alarms, textbook_alarms, spreads = 0, 0, []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in "ab"]
        for _ in range(int(pairs)):
            for path in paths:
                stat = [pmctop, "stat", "-r", runs, "--warmup", "1", "--format", "json", "-o", path, "--"]
                subprocess.run(stat + command, check=True, stdout=subprocess.DEVNULL)
            alarms += is_significant(pmctop, paths)
            for path in paths:
                result = json.loads(path.read_text())
                spreads.append(result["spread"]["elapsed_s"]["stddev"] / result["elapsed_s"])
                del result["spread"]["elapsed_s"]["effective_runs"]
                path.write_text(json.dumps(result))
            textbook_alarms += is_significant(pmctop, paths)
    print(f"{alarms} of {pairs} pairs were significant, and {textbook_alarms} with the runs taken as independent.")
    print(f"The median result's runs varied by {statistics.median(spreads):.0%}.")


if __name__ == "__main__":
    main()
