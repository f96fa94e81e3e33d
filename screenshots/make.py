#!/usr/bin/env python3
"""Takes the pictures in this folder from the real binary.

    sudo screenshots/make.py PMCTOP [NAME...]

The Watch, Tasks, Functions and no-PMU pictures show this machine, which needs two idle CPUs. That of the Hosts view needs
OpenSSH, and that of the report Chromium. animation.py makes the README's animation.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from picture import DARK, LIGHT, Terminal, with_caption
from PIL import Image
from rack import HOSTS, rack

HERE = Path(__file__).resolve().parent
LAB = HERE.parent / "lab"
PMCTOP = Path(sys.argv[1]).resolve()
WIDE, SMALL = (120, 34), (80, 24)
# Keeps this machine's own processes out of a picture.
APART = "unshare --pid --fork --mount-proc"


def simulated(machine, flags, keys=(), size=WIDE, seconds=12, colours=DARK):
    def take(path):
        with Terminal(f"{APART} {LAB}/simulate {machine} --vary -- {PMCTOP} {flags}", size) as terminal:
            time.sleep(seconds)
            terminal.press(*keys)
            time.sleep(0.4)
            terminal.save(path, f"simulated machine: {machine}", colours)
    return take


def build_workload(folder):
    subprocess.run(["cc", "-O2", "-pthread", "-o", f"{folder}/workload", LAB / "workload.c"], check=True)


@contextmanager
def workloads(seconds):
    with tempfile.TemporaryDirectory() as folder:
        build_workload(folder)
        jobs = [subprocess.Popen([f"{folder}/workload", mode, "1", str(share * seconds), name], stdout=subprocess.DEVNULL)
                for mode, share, name in [("nap", 1.2, "control-loop"), ("intrude", 0.4, "log-flusher")]]
        yield folder
        for job in jobs:
            job.terminate()
            job.wait()


def without_pmu(flags, size):
    def take(path):
        with tempfile.TemporaryDirectory() as folder:
            build_workload(folder)
            Path(folder, "pmctop").symlink_to(PMCTOP)
            jobs = "workload nap 1 60 encoder & workload tick 0 60 control-loop & workload intrude 0 60 log-flusher & sleep 60 &"
            command = f"PATH={folder}:$PATH {APART} sh -c '{jobs} exec pmctop {flags}'"
            with Terminal(f"sh -c {shlex.quote(command)}", size) as terminal:
                time.sleep(10)
                terminal.save(path, "a virtual machine without a PMU")
                terminal.press("q")
    return take


def real(flags, seconds, size=WIDE):
    def take(path):
        with workloads(seconds), Terminal(f"{PMCTOP} {flags}", size) as terminal:
            time.sleep(seconds)
            terminal.save(path, "a virtual machine without a PMU")
    return take


def functions(path):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-O0", "-o", f"{folder}/store", HERE / "functions.c"], check=True)
        with subprocess.Popen([f"{folder}/store"]) as store, Terminal(f"{PMCTOP} -p {store.pid} --view functions", WIDE) as terminal:
            time.sleep(12)
            terminal.press("j")
            time.sleep(0.4)
            terminal.save(path, "a virtual machine without a PMU")
            store.kill()


def demo(name, keys=(), size=WIDE):
    def take(path):
        with Terminal(f"{PMCTOP} demo {name}", size) as terminal:
            terminal.wait_for("quit")
            terminal.press(*keys)
            time.sleep(0.4)
            terminal.save(path, f"emulated machine: pmctop demo {name}")
    return take


def replay(path):
    with tempfile.TemporaryDirectory() as folder:
        record = [PMCTOP, "record", "-o", f"{folder}/r.pmc", "-d", "0.1", "-n", "90"]
        subprocess.run([*APART.split(), LAB / "simulate", "xeon-w5580", "--vary", "--", *record], check=True, capture_output=True)
        with Terminal(f"{PMCTOP} replay {folder}/r.pmc --view cores", WIDE) as terminal:
            time.sleep(0.5)
            terminal.press("Space", *["]"] * 14, *["j"] * 4)
            terminal.save(path, "a recording of a simulated machine: xeon-w5580")


def hosts(path):
    with rack(PMCTOP) as programs, Terminal(f"PATH={programs}:/usr/bin pmctop --host {','.join(HOSTS)}", (120, 24)) as terminal:
        time.sleep(20)
        terminal.press("!")
        time.sleep(0.4)
        terminal.save(path, "simulated hosts, through an sshd on loopback")
        terminal.press("q")


def report(path):
    with tempfile.TemporaryDirectory() as folder:
        page, shot = f"{folder}/report.html", f"{folder}/report.png"
        subprocess.run([PMCTOP, "report", "hot-core.pmc.gz", "-o", page], cwd=HERE.parent / "assets/demos", check=True)
        # Chromium has no sandbox for root.
        subprocess.run(["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--hide-scrollbars",
                        f"--user-data-dir={folder}/profile", "--window-size=860,820", f"--screenshot={shot}", page],
                       check=True, capture_output=True)
        picture = with_caption(Image.open(shot), "the top of the page; emulated machine: pmctop demo hot-core")
        picture.quantize(128).save(path, optimize=True)


PICTURES = {
    "overview": demo("memory-bound"),
    "spike": demo("spike"),
    "cores": simulated("core-i7-920", "-d 0.25 --view cores", ["j"] * 5, seconds=15),
    "cpus": simulated("xeon-skylake", "-d 0.25", ["2", ">"]),
    "map": simulated("epyc-9754", "", ["3"], SMALL, seconds=6),
    "explain": simulated("xeon-w5580", "-d 0.25 --view cores", ["j"] * 4 + ["h", "h", "e"], SMALL, seconds=3),
    "topdown": simulated("core-i7-12700k", "-d 0.25 --view cores -m topdown -C 0-9,16-17", ["j"] * 3, colours=LIGHT),
    "events": simulated("core2-q9550", "", ["6", "/", "l2_lines"], seconds=2),
    "watch": real("watch -C 1 -d 0.2", 18),
    "tasks": without_pmu("--view tasks", (120, 14)),
    "functions": functions,
    "no-pmu": without_pmu("-d 0.2", SMALL),
    "replay": replay,
    "episodes": demo("hot-core", ["E"], (120, 24)),
    "hosts": hosts,
    "report": report,
}

for name in sys.argv[2:] or PICTURES:
    PICTURES[name](HERE / f"{name}.png")
