#!/usr/bin/env python3
"""Measures `record --dir` beside atop, and the replay of a week, as a Markdown table.

    sudo bench/always_on.py PMCTOP [PART...]

The parts are cost and week; both by default, in about a minute each. `cost` needs atop. `week` records a simulated machine
of 64 CPUs beside real processes, and repeats those samples to fill a week, for which TMPDIR needs 1 GB. Each sample is
compressed alone, so repeating them flatters nothing. The simulator gives tasks no counts.
"""

import json
import struct
import subprocess
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import table
from programs import Program, compiled, cpu_ms, memory_mb
from table import row

SIMULATE = Path(__file__).resolve().parent.parent / "lab/simulate"
MACHINE = Path(__file__).with_name("64-cpus.toml")
# That of packaging/pmctop-record.service.
DELAY = 10
SAMPLES = 4
PROCESSES = 500
HOUR, DAY = 3600, 86_400
SECOND = 10**9
CONTEXT, SAMPLE = 5, 6


class Frame(NamedTuple):
    kind: int
    payload: bytes

    def encoded(self) -> bytes:
        header = struct.pack("<2sBII", b"\xf7\x9c", self.kind, len(self.payload), zlib.crc32(self.payload))
        return header + struct.pack("<H", zlib.crc32(header) & 0xFFFF) + self.payload


def busy_machine() -> Program:
    """Each process wakes once a second."""
    return Program([compiled("wakers"), str(PROCESSES), "1", str(PROCESSES)], terminal=True)


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def cost(pmctop: str, scratch: Path) -> None:
    folders = scratch / "pmctop", scratch / "atop"
    folders[1].mkdir()
    with busy_machine() as load:
        load.until(b"ready")
        with (Program([pmctop, "record", "--dir", folders[0], "-d", str(DELAY)]) as ours,
              Program(["atop", "-w", folders[1] / "log", str(DELAY)]) as atop):

            def totals_after(seconds: float) -> list[tuple[float, float]]:
                time.sleep(seconds)
                return [(size(folder), cpu_ms(program.pid)) for folder, program in zip(folders, (ours, atop))]

            # Both begin with all processes, and ours does so again in each hour's file.
            before, after = totals_after(1.5 * DELAY), totals_after(SAMPLES * DELAY)
    (our_bytes, our_ms), (their_bytes, their_ms) = (
        [(late - early) * DAY / (SAMPLES * DELAY) for early, late in zip(*pair)] for pair in zip(before, after))
    our_bytes += before[0][0] * DAY / HOUR
    for measure, unit, own, peer in ("Bytes", "MB", our_bytes / 1e6, their_bytes / 1e6), ("CPU time", "s", our_ms / 1e3, their_ms / 1e3):
        row(f"{measure} for a day, {PROCESSES} processes that wake, every {DELAY} s", f"{own:.3g} {unit}", f"atop {peer:.3g} {unit}",
            f"{own / peer:.2f} x, at most 0.5", own <= peer / 2)


def frames(file: bytes) -> Iterator[Frame]:
    offset = 10
    while offset < len(file):
        kind, length = struct.unpack_from("<BI", file, offset + 2)
        offset += 13 + length
        yield Frame(kind, file[offset - length:offset])


def leb128(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + leb128(number >> 7)


def ending_at(sample: Frame, unix_seconds: int) -> Frame:
    """The time follows the context's number and the length, and takes nine bytes in any year near ours."""
    start = next(index for index in range(1, 9) if sample.payload[index] < 0x80) + 1
    return Frame(SAMPLE, sample.payload[:start] + leb128(unix_seconds * SECOND) + sample.payload[start + 9:])


def write_week(recorded: bytes, folder: Path, start: int) -> None:
    context = json.loads(zlib.decompress(next(frames(recorded)).payload[1:], wbits=-15))
    samples = [frame for frame in frames(recorded) if frame.kind == SAMPLE]
    for hour in range(start, start + 7 * DAY, HOUR):
        name = f"pmctop-{hour}.pmc"
        context["series"] |= {"name": name, "order": hour * SECOND}
        described = Frame(CONTEXT, b"\0" + zlib.compress(json.dumps(context).encode(), wbits=-15))
        body = [ending_at(samples[index % len(samples)], hour + (index + 1) * DELAY) for index in range(HOUR // DELAY)]
        (folder / name).write_bytes(recorded[:10] + b"".join(frame.encoded() for frame in [described, described, *body]))


def week(pmctop: str, scratch: Path) -> None:
    with busy_machine() as load:
        load.until(b"ready")
        record = [pmctop, "record", "--dir", str(scratch / "recorded"), "-d", str(DELAY), "-n", str(SAMPLES)]
        subprocess.run([SIMULATE, MACHINE, "--vary", "--", *record], check=True, capture_output=True)
    (recorded,) = (scratch / "recorded").iterdir()
    folder = scratch / "week"
    folder.mkdir()
    start = int(time.time()) // DAY * DAY - 7 * DAY
    write_week(recorded.read_bytes(), folder, start)
    print(f"| Bytes for that week, 64 CPUs (simulated) | {size(folder) / 1e6:.0f} MB | | | |", flush=True)

    opened = []
    for hours in 0, 27.5, 90.99, 167.9:
        with Program([pmctop, "replay", folder, "--from", f"@{start + round(hours * HOUR)}"], terminal=True) as screen:
            seconds = screen.until(b"IPC")
            screen.wait(2)
            opened.append((seconds, memory_mb(screen.pid, "VmHWM")))
    slowest, largest = map(max, zip(*opened))
    row("First frame at any time of it, the slowest of four", f"{slowest:.2f} s", "", "under 1 s", slowest < 1)
    row("Peak memory, two seconds later", f"{largest:.0f} MB", "", "under 100 MB", largest < 100)

    began = time.monotonic()
    day = ["--from", f"@{start + 3 * DAY + 1}", "--to", f"@{start + 4 * DAY}"]
    printed = subprocess.run([pmctop, "replay", folder, *day, "--summary", "--format=json"], check=True, capture_output=True)
    seconds = time.monotonic() - began
    assert json.loads(printed.stdout)["samples"] == DAY // DELAY
    row("Summary of a day of it", f"{seconds:.2f} s", "", "under 5 s", seconds < 5)


def main() -> None:
    parts = {"cost": cost, "week": week}
    args = table.start(__doc__, parts)
    for name in args.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](args.pmctop, Path(scratch))


if __name__ == "__main__":
    main()
