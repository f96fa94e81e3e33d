"""A rack of simulated hosts behind an sshd on loopback. Needs root and OpenSSH."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SIMULATE = Path(__file__).resolve().parent.parent / "lab/simulate"
HOSTS = [f"node{number:02}" for number in range(1, 13)]
WITH_SLOW_CORE, WAITING_FOR_MEMORY, DOWN = "node03", "node07", "node10"
MACHINE = """
vendor = "AuthenticAMD"
family = 25
model = 33
name = "AMD Ryzen 7 5800X 8-Core Processor"
base_ghz = 3.8
min_ghz = 2.2
max_ghz = 4.85
governor = "performance"
pmu = [{ design = "zen", cores = 8, threads = 2 }]
"""
CORES = 8
# Only root could listen there.
CLOSED_PORT = 9


def machine(host: str) -> str:
    shade = HOSTS.index(host) * 5 % 7 / 100
    ipc, mpki = (0.6, 24.0) if host == WAITING_FOR_MEMORY else (1.8 + shade, 2.0)
    clocks = [2.6 if host == WITH_SLOW_CORE and core == 5 else 4.4 + shade for core in range(CORES)]
    loads = [f"{{ cpus = '{core}', busy = 1.0, ghz = {ghz}, ipc = {ipc}, cache_mpki = {mpki} }}" for core, ghz in enumerate(clocks)]
    return f"{MACHINE}package_watts = {96 + 100 * shade}\nload = [{', '.join(loads)}]\n"


def write_configs(folder: Path, port: int) -> None:
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\n"
        "StrictModes no\nUsePAM yes\nPidFile none\nPermitUserRC no\nLogLevel QUIET\nAcceptEnv HOST\n"
        f"SetEnv HOME={folder}\nForceCommand PATH={folder}/bin:$PATH exec {SIMULATE} {folder}/$HOST.toml --vary -- sh\n")
    (folder / "ssh_config").write_text(
        "".join(f"Host {host}\nSetEnv HOST={host}\nPort {CLOSED_PORT if host == DOWN else port}\n" for host in HOSTS)
        + f"Host *\nHostName 127.0.0.1\nIdentitiesOnly yes\nIdentityAgent none\nIdentityFile {folder}/user_key\n"
        f"UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n")


@contextmanager
def rack(pmctop: Path) -> Iterator[Path]:
    """Gives a folder to put first in PATH, whose ssh knows only these hosts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_configs(folder, port)
        for host in HOSTS:
            (folder / f"{host}.toml").write_text(machine(host))
        programs = folder / "bin"
        programs.mkdir()
        (programs / "pmctop").symlink_to(pmctop)
        (programs / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {folder}/ssh_config "$@"\n')
        (programs / "ssh").chmod(0o755)
        Path("/run/sshd").mkdir(exist_ok=True)
        with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config"]) as server:
            try:
                yield programs
            finally:
                server.terminate()
