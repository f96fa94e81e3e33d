"""The command line and the Markdown table that the benchmarks share."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Choice(NamedTuple):
    pmctop: str
    parts: list[str]


def start(description: str | None, parts: Iterable[str]) -> Choice:
    """Reads the command line, and prints the table's heading."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pmctop", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    print("| Measure | pmctop | Peer | Ratio or target | Met |\n|---|---|---|---|---|")
    return Choice(str(args.pmctop.resolve()), args.parts or list(parts))


def row(measure: str, ours: str, peer: str, target: str, holds: bool | None) -> None:
    """`holds` is None where the noise is too large to tell."""
    met = {True: "yes", False: "NO", None: "cannot tell"}[holds]
    print(f"| {measure} | {ours} | {peer} | {target} | {met} |", flush=True)
