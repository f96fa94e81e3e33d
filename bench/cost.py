#!/usr/bin/env python3
"""Measures pmctop beside perf, htop and btop in one run, and prints the ratios as a Markdown table.

    sudo bench/cost.py PMCTOP [PART...]

The parts are batch, screen, crowd, switches, start, interrupts, storm, latency, soak, replay and large; all by default. `large`
and `replay` run on simulated machines. Run it on a quiet machine with at least two CPUs.
"""

import json
import re
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import table
from programs import Program, compiled, cpu_ms, interrupts, memory_mb, per_refresh, switch_count
from table import row

SIMULATE = Path(__file__).resolve().parent.parent / "lab/simulate"
DELAY = 0.1
REFRESHES = 60
ROUNDS = 3
# Enough for the widest chart to fill.
FILL = 125
# perf's names for the counters that pmctop lists in its JSON.
PERF_NAMES = {"tsc": "msr/tsc/", "smi": "msr/smi/", "aperf": "msr/aperf/", "mperf": "msr/mperf/", "uops": "rc1"}
PERF_GENERIC = {"cycles", "instructions", "ref_cycles", "cache_misses", "branch_misses", "context_switches"}


def ratio(measure, unit, ours, peer_name, peer, most):
    row(measure, f"{ours:.3g} {unit}", f"{peer_name} {peer:.3g} {unit}", f"{ours / peer:.3f} x, at most {most}", ours <= most * peer)


def simulated(machine):
    return [str(SIMULATE), machine, "--"] if machine else []


def output(machine, *command):
    return subprocess.run([*simulated(machine), *command], capture_output=True).stdout


def first_cpu(machine):
    return json.loads(output(machine, args.pmctop, "-n1", "-d.01", "--format=json"))["cpus"][0]


def perf_stat(machine=None, delay=DELAY):
    """`perf stat` with the events that pmctop counts there."""
    counts = first_cpu(machine)["counts"]
    events = [PERF_NAMES.get(name, name.replace("_", "-")) for name in counts if name in PERF_NAMES.keys() | PERF_GENERIC]
    return [*simulated(machine), "perf", "stat", "-a", "-A", "-x,", "-I", str(round(delay * 1000)), "-e", ",".join(events)]


def csv(machine=None, delay=DELAY):
    return [*simulated(machine), args.pmctop, "--format=csv", "-d", str(delay)]


def batch_cost(command, delay=DELAY, refreshes=REFRESHES):
    with Program(command) as program:
        program.wait(1 + 2 * delay)
        return per_refresh(program, delay, refreshes)[0], memory_mb(program.pid, "VmHWM")


def medians(*measures, count=ROUNDS):
    """Takes the measures in turn, so that a change in the machine's mood reaches them all."""
    rounds = [[measure() for measure in measures] for _ in range(count)]
    return [[statistics.median(values) for values in zip(*results)] for results in zip(*rounds)]


def batch():
    ours, peer = medians(*(partial(batch_cost, command) for command in (csv(), perf_stat())))
    ratio("CPU per refresh, batch CSV", "ms", ours[0], "perf", peer[0], 1)
    ratio("Peak memory, batch CSV", "MB", ours[1], "perf", peer[1], 1)


def steady_cost(program, delay=DELAY, refreshes=REFRESHES // 3):
    """CPU time and bytes for each refresh."""
    rounds = [per_refresh(program, delay, refreshes) for _ in range(ROUNDS)]
    return [statistics.median(values) for values in zip(*rounds)]


def screen_cost(command, delay=DELAY, fill=FILL, refreshes=REFRESHES // 3):
    with Program(command, terminal=True) as program:
        program.wait(fill * delay)
        return steady_cost(program, delay, refreshes)


def htop_command(delay=DELAY):
    return ["htop", "-d", str(round(delay * 10))]


def screen():
    htop, btop = screen_cost(htop_command(), fill=10), screen_cost(["btop"])
    perf_memory = batch_cost(perf_stat(), refreshes=1)[1]
    with Program([args.pmctop, "-d", str(DELAY)], terminal=True) as program:
        program.wait(FILL * DELAY)
        ratio("Peak memory, Overview", "MB", memory_mb(program.pid, "VmHWM"), "perf", perf_memory, 1)
        for key, view in enumerate(["Overview", "Cores", "CPUs", "Map", "Watch", "Tasks", "Events"]):
            program.press(str(key).encode())
            cpu, sent = steady_cost(program)
            ratio(f"CPU per refresh, {view}", "ms", cpu, "htop", htop[0], 0.35)
            ratio(f"Bytes per refresh, {view}", "kB", sent / 1000, "btop", btop[1] / 1000, 0.1)
        ratio("Peak memory, after every view", "MB", memory_mb(program.pid, "VmHWM"), "perf", perf_memory, 1)
        program.press(b"0 ")
        paused = per_refresh(program, DELAY, 10)[1]
        row("Bytes per refresh, paused", f"{paused:g}", "", "none", paused == 0)


def crowd():
    # htop cannot keep up with a shorter delay here.
    delay = 1
    with Program([compiled("sleepers"), "5000"], terminal=True) as sleepers:
        sleepers.until(b"asleep")
        commands = [args.pmctop, "-d", str(delay)], htop_command(delay)
        ours, peer = (screen_cost(command, delay=delay, fill=3, refreshes=10) for command in commands)
    ratio("CPU per refresh, Overview, with 5,000 more processes", "ms", ours[0], "htop", peer[0], 1)


def switches():
    def microseconds(flags, turns, seconds):
        with Program(["taskset", "-c", "0", args.pmctop, *flags], terminal=True) as program:
            program.wait(1)
            with Program(["taskset", "-c", "1", compiled("yielders"), *turns]) as yielders:
                program.wait(0.1)
                time, count = cpu_ms(yielders.pid), switch_count(yielders.pid)
                program.wait(seconds)
                return [1000 * (cpu_ms(yielders.pid) - time) / (switch_count(yielders.pid) - count)]

    def added(turns, seconds, *commands):
        [alone], *others = medians(*(partial(microseconds, flags, turns, seconds) for flags in (["-b"], *commands)))
        return [time - alone for [time] in others]

    [paced] = added(["250"], 6, [])
    row("What the Overview adds to each of 500 switches a second", f"{paced:.2f} us", "", "the budget's 4 us", paced <= 4)
    storm, counted = added([], 0.5, [], ["--tasks"])
    row("The same in a storm, where it counts in bursts", f"{storm:.2f} us", f"`--tasks` {counted:.2f} us",
        "nothing, within a noise of 0.1 us", storm < 0.1)


def start():
    def milliseconds(command, *patterns):
        with Program(command, terminal=True) as program:
            return [program.until(pattern) * 1000 for pattern in patterns]

    ours, peer = medians(lambda: milliseconds([args.pmctop, "-d", "60"], b"busy", rb"\d\d:\d\d:\d\d"),
                         lambda: milliseconds(["btop"], b"proc"))
    row("First frame, of the Overview", f"{ours[0]:.1f} ms", f"btop {peer[0]:.1f} ms", "at most 50 ms", ours[0] <= 50)
    row("First figures, with a delay of 60 s", f"{ours[1]:.0f} ms", "perf 60 s", "at most 150 ms", ours[1] <= 150)


def disturbance():
    def per_read(command):
        with Program(["taskset", "-c", "1", "sh", "-c", "while :; do :; done"]), Program(["taskset", "-c", "0", *command]) as program:
            program.wait(2)
            before = interrupts(1)
            program.wait(REFRESHES * DELAY)
            return (interrupts(1) - before) / REFRESHES

    quiet, ours, off = (per_read(command) for command in (["sleep", "60"], csv(), [*csv(), "--hands-off", "1"]))
    row("Interrupts to a busy CPU per refresh", f"{ours - quiet:.2f}", "", "one", round(ours - quiet) == 1)
    row("The same, hands-off", f"{max(off - quiet, 0):.2f}", "", "none", off - quiet < 0.1)


def storm():
    report = json.loads(output(None, args.pmctop, "watch", "-C1", "--format=json", "--", compiled("yielders")))
    cpu = report["cpus"][0]
    rate = (cpu["sleeps"]["count"] + cpu["preemptions"]["count"]) / report["duration_s"]
    row("Switches a second that `watch` follows", f"{rate:,.0f}, {cpu['lost_records']} lost", "", "300,000, none lost",
        rate >= 300_000 and cpu["lost_records"] == 0)


def latency():
    with tempfile.TemporaryDirectory() as folder:
        periodic, report = compiled("periodic"), Path(folder, "report")

        def watch(*flags):
            return [args.pmctop, "watch", "-C1", "--format=json", "-o", report, *flags, "--"]

        def run(prefix, hz, seconds):
            return json.loads(subprocess.run([*prefix, periodic, str(hz), str(seconds)], capture_output=True).stdout)

        def busy_us(prefix):
            return lambda: [run(prefix, 10_000, 2)["busy_us"]]

        # One round scatters by 0.2 us.
        prefixes = ["taskset", "-c", "1"], watch(), watch("--no-latency")
        [alone], [traced], [untraced] = medians(*map(busy_us, prefixes), count=21)
        row("What a watch adds to each activation of a 10 kHz loop", f"{traced - alone:.2f} us", f"{alone:.2f} us alone",
            "at most 7.4 us", traced - alone <= 7.4)
        row("The same, with `--no-latency`", f"{untraced - alone:.2f} us", "", "under 5 us", untraced - alone < 5)

        run(watch(), 60_000, 5)
        seen = json.loads(report.read_text())
        cpu = seen["cpus"][0]
        rate, lost = cpu["latency"]["count"] / seen["duration_s"], cpu["lost_records"] + cpu["lost_tracepoint_records"]
        row("Activations a second that `watch` follows", f"{rate:,.0f}, {lost} lost", "", "50,000, none lost", rate >= 50_000 and lost == 0)

        with Program([*watch(), periodic, "10000", "92"]) as program:
            # The lists of spikes fill, and the buffers grow to the largest batch of records, in the first seconds.
            # The heap rises and falls with each batch, so the peaks are compared.
            program.wait(30)
            early = memory_mb(program.pid, "VmHWM")
            program.wait(60)
            late = memory_mb(program.pid, "VmHWM")
            # The loop ends by itself, and must not outlive the watch.
            program.wait(2.5)
    row("Peak memory of a watch, before and after 600,000 activations", f"{early:.2f}, {late:.2f} MB", "", "flat", late < early + 0.5)


def soak():
    with Program([args.pmctop, "-d", "1ms"], terminal=True) as program:
        program.wait(5)
        early = memory_mb(program.pid, "RssAnon")
        program.wait(105)
        late = memory_mb(program.pid, "RssAnon")
    row("Heap on screen, before and after 100,000 refreshes", f"{early:.2f}, {late:.2f} MB", "", "flat", late < early + 0.1)


def large():
    commands = [command("epyc-9754", 0.25) for command in (csv, perf_stat)] + [csv("xeon-skylake", 0.25)]
    ours, peer, small = medians(*(partial(batch_cost, command, 0.25, 16) for command in commands))
    ratio("CPU per refresh, simulated `epyc-9754`", "ms", ours[0], "perf", peer[0], 0.1)
    ratio("Peak memory there", "MB", ours[1], "perf", peer[1], 1)
    ratio("CPU per refresh and CPU there", "us", ours[0] * 1000 / 512, "on 31 CPUs", small[0] * 1000 / 31, 1)
    with Program([*simulated("epyc-9754"), args.pmctop, "-d", "0.05"], terminal=True) as program:
        program.wait(10)
        memory = memory_mb(program.pid, "VmHWM")
    row("Peak memory on screen, simulated `epyc-9754`", f"{memory:.1f} MB", "", "under 64 MB", memory < 64)


def replay():
    with tempfile.TemporaryDirectory() as folder:
        day = Path(folder, "day.pmc")
        subprocess.run([*simulated("epyc-9754"), args.pmctop, "record", "-o", day, "-C", "0-63", "-d", "10ms", "-n", "200"], capture_output=True)
        # Frames stand alone, so repeating them makes a day. A sample's is of kind 6, and of kind 2 in format 1.
        frames = day.read_bytes()
        samples = frames[re.search(b"\xf7\x9c[\x02\x06]", frames).start():]
        with day.open("ab") as file:
            for _ in range(86_400 // 200 - 1):
                file.write(samples)
        with Program([args.pmctop, "replay", day], terminal=True) as program:
            opened = program.until(b"/86400")
            program.press(b"]]]]]]]]]]++++++++")
            program.wait(5)
            memory = memory_mb(program.pid, "VmHWM")
    row("Opening a day of 64 simulated CPUs, from the page cache", f"{opened:.2f} s, {memory:.1f} MB", "", "1 s, 64 MB", opened < 1 and memory < 64)


PARTS = {"batch": batch, "screen": screen, "crowd": crowd, "switches": switches, "start": start, "interrupts": disturbance,
         "storm": storm, "latency": latency, "soak": soak, "large": large, "replay": replay}
args = table.start(__doc__, PARTS)
for name in args.parts:
    PARTS[name]()
