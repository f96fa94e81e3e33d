#!/usr/bin/env python3
"""Measures what the screen costs with 200 hosts of 64 CPUs at one sample a second, as a Markdown table.

    sudo bench/hosts.py PMCTOP [--hosts 200] [--seconds 20] [--running N]

Each host is a real ssh connection to an sshd on loopback. Behind it, one recording stands in for the host: that of a
simulated machine, with the flags that --host gives. It takes about 90 s.

With --running, every host sends its processes, as otherwise only the open one does. N real ones then wake each second.
"""

import argparse
import os
import re
import socket
import struct
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from programs import Program, compiled, cpu_ms

SIMULATE = Path(__file__).resolve().parent.parent / "lab/simulate"
MACHINE = """
about = "Two Skylake packages, 64 busy CPUs"
vendor = "GenuineIntel"
family = 6
model = 85
name = "Intel(R) Xeon(R) Gold 6130 CPU @ 2.10GHz"
base_ghz = 2.1
min_ghz = 1.0
max_ghz = 3.7
packages = 2
package_watts = 120
pmu = [{ design = "skylake", cores = 16, threads = 2, base_frequency_ghz = 2.1 }]
"""
SLEEPING = 1000
SAMPLES = 20
MEASURED_SECONDS = 20
FILE_HEADER_BYTES, FRAME_HEADER_BYTES, SAMPLE_FRAME = 10, 13, 6


class Usage(NamedTuple):
    own_ms: float
    ssh_ms: float
    network_bytes: float
    stream_bytes: float


@contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def record(pmctop: str, folder: Path, processes: int) -> bytes:
    """Each CPU has a load of its own, since equal counts would take almost no room."""
    loads = (f'{{ cpus = "{cpu}", busy = {0.5 + cpu * 37 % 64 / 150}, ghz = 2.8, ipc = {0.9 + cpu * 11 % 64 / 50}, '
             f"switches = {3000 + cpu * 101}, cache_mpki = {1 + cpu * 5 % 64 / 20} }}" for cpu in range(64))
    machine = folder / "machine.toml"
    machine.write_text(f"{MACHINE}load = [{', '.join(loads)}]\n")
    with running(compiled("wakers"), str(SLEEPING + processes), "1", str(processes)) as crowd:
        assert crowd.stdout is not None
        crowd.stdout.readline()
        command = [str(SIMULATE), str(machine), "--vary", "--", pmctop, "record", "-o", "-", "--sensors", "-n", str(SAMPLES)]
        command += [] if processes else ["--no-tasks"]
        recorded = subprocess.run(command, check=True, capture_output=True)
    assert recorded.stderr.count(b"\n") == 1, f"the simulator needs a dynamically linked pmctop: {recorded.stderr!r}"
    return recorded.stdout


def split_after_samples(recording: bytes) -> list[bytes]:
    pieces, start, end = [], 0, FILE_HEADER_BYTES
    while end < len(recording):
        kind, length = struct.unpack_from("<BI", recording, end + 2)
        end += FRAME_HEADER_BYTES + length
        if kind == SAMPLE_FRAME:
            pieces.append(recording[start:end])
            start = end
    return pieces


def feed(pipe: Path, pieces: list[bytes]) -> None:
    """One sample a second. The first has the descriptions, and the others repeat."""
    try:
        with pipe.open("wb", buffering=0) as out:
            out.write(pieces[0])
            due = time.monotonic()
            while True:
                for piece in pieces[1:]:
                    due += 1
                    time.sleep(max(0.0, due - time.monotonic()))
                    out.write(piece)
    except BrokenPipeError:
        pass


def write_script(path: Path, lines: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{lines}\n")
    path.chmod(0o755)


@contextmanager
def sshd(folder: Path) -> Iterator[None]:
    """Also puts an ssh into PATH that knows only this server."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\n"
        f"StrictModes no\nUsePAM yes\nPidFile none\nPermitUserRC no\nLogLevel QUIET\nMaxStartups 200\nAcceptEnv HOST\n"
        f"SetEnv HOME={folder}\nForceCommand PATH={folder}/remote:$PATH exec sh\n")
    (folder / "ssh_config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nIdentitiesOnly yes\nIdentityAgent none\nIdentityFile {folder}/user_key\n"
        f"UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n")
    write_script(folder / "local/ssh", f'for word; do host=$last last=$word; done\n'
                 f'exec /usr/bin/ssh -F {folder}/ssh_config -oSetEnv=HOST=$host "$@"')
    write_script(folder / "remote/pmctop", f'[ "$1" = --version ] && exec echo pmctop 0.2.0\nexec cat {folder}/$HOST')
    os.environ["PATH"] = f"{folder}/local:{os.environ['PATH']}"
    Path("/run/sshd").mkdir(exist_ok=True)
    with running("/usr/sbin/sshd", "-D", "-f", folder / "sshd_config"):
        yield


def children(pid: int) -> list[int]:
    return [int(word) for word in subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout.split()]


def proc_number(pid: int, file: str, key: str) -> int:
    found = re.search(rf"^{key}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    assert found
    return int(found[1])


def usage(pid: int, clients: list[int]) -> Usage:
    def total(key: str) -> int:
        return sum(proc_number(client, "io", key) for client in clients)

    return Usage(cpu_ms(pid), sum(map(cpu_ms, clients)), total("rchar"), total("wchar"))


def memory_mb(pids: list[int]) -> float:
    """A page that several processes share counts once."""
    return sum(proc_number(pid, "smaps_rollup", "Pss") for pid in pids) * 1024 / 1e6


def measure(pmctop: str, names: list[str], seconds: int) -> None:
    with Program([pmctop, "--host", ",".join(names)], terminal=True) as program:
        deadline = time.monotonic() + 120
        while len(clients := children(program.pid)) < len(names):
            assert time.monotonic() < deadline, "the hosts did not connect"
            program.wait(1)
        program.wait(5)
        before = usage(program.pid, clients)
        program.wait(seconds)
        rate = Usage(*((late - early) / seconds for early, late in zip(before, usage(program.pid, clients), strict=True)))
        own_mb, ssh_mb = memory_mb([program.pid]), memory_mb(clients)
        assert children(program.pid) == clients, "a host was dropped"
    kb_for_each = 1000 * len(names)
    print(f"| {len(names)} hosts of 64 CPUs | pmctop | Target | Met |\n|---|---|---|---|")
    for name, value, target, unit in [
        ("Share of one CPU", rate.own_ms / 10, 25, "%"),
        ("The same with its ssh processes", (rate.own_ms + rate.ssh_ms) / 10, 25, "%"),
        ("Memory", own_mb, 500, "MB"),
        ("The same with its ssh processes", own_mb + ssh_mb, 500, "MB"),
        ("A host's stream in a second", rate.stream_bytes / kb_for_each, 10, "kB"),
        ("The same as ssh receives it", rate.network_bytes / kb_for_each, 10, "kB"),
    ]:
        print(f"| {name} | {value:.1f} {unit} | under {target} {unit} | {'yes' if value < target else 'NO'} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pmctop", type=os.path.abspath)
    parser.add_argument("--hosts", type=int, default=200)
    parser.add_argument("--running", type=int, default=0)
    parser.add_argument("--seconds", type=int, default=MEASURED_SECONDS, help="the charts are full after 120")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, sshd(Path(name)):
        pieces = split_after_samples(record(args.pmctop, Path(name), args.running))
        names = [f"host{number}" for number in range(args.hosts)]
        for host in names:
            os.mkfifo(Path(name, host))
            threading.Thread(target=feed, args=(Path(name, host), pieces), daemon=True).start()
        measure(args.pmctop, names, args.seconds)


if __name__ == "__main__":
    main()
