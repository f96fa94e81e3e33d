//! A real sshd on loopback with any number of hosts behind it, and an `ssh` that knows only those. It needs root.

use super::{Job, Outcome, PMCTOP, eventually, folder, free_port, lab, run, run_in};
use std::{
    fs,
    io::Write,
    net::TcpStream,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

/// A port that only root could listen on, so that no other test is given it.
const CLOSED_PORT: u16 = 9;

pub struct Sshd {
    _server: Job,
    folder: tempfile::TempDir,
    pub port: u16,
}

impl Sshd {
    pub fn start() -> Self {
        let (folder, port) = (folder(), free_port());
        let path = folder.path().display().to_string();
        let keys = "for key in host_key user_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done";
        run_in(&folder, &format!("mkdir -p /run/sshd bin machines; touch ssh_hosts; {keys}")).with_status(0);
        let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
        write(
            "sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {path}/host_key\nAuthorizedKeysFile {path}/user_key.pub\n\
                 StrictModes no\nUsePAM yes\nPidFile none\nPermitUserRC no\nPrintMotd no\nLogLevel QUIET\nMaxStartups 100\n\
                 Banner {path}/banner\nAcceptEnv TEST_HOST\nSetEnv HOME={path}\nPermitOpen 127.0.0.1:*\n\
                 ForceCommand exec sh {path}/machines/$TEST_HOST/login\n"
            ),
        );
        write("banner", "Authorised users only.\n".into());
        write(
            "ssh_config",
            format!(
                "Include {path}/ssh_hosts\nHost *\nHostName 127.0.0.1\nPort {port}\nUser root\nIdentitiesOnly yes\n\
                 IdentityAgent none\nIdentityFile {path}/user_key\nUserKnownHostsFile {path}/known_hosts\n\
                 GlobalKnownHostsFile /dev/null\nStrictHostKeyChecking yes\nKexAlgorithms curve25519-sha256\n"
            ),
        );
        let host_key = fs::read_to_string(folder.path().join("host_key.pub")).unwrap();
        write("known_hosts", format!("[127.0.0.1]:{port} {host_key}"));
        script(&folder.path().join("bin/ssh"), &format!("exec /usr/bin/ssh -F {path}/ssh_config \"$@\""));
        let server = Job::start(&format!("/usr/sbin/sshd -D -f {path}/sshd_config"));
        eventually("sshd", || TcpStream::connect(("127.0.0.1", port)).ok());
        Self { _server: server, folder, port }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A host's own folder. It holds its `bin`, which is first in its PATH, and its `tmp`.
    pub fn home(&self, name: &str) -> PathBuf {
        self.path().join("machines").join(name)
    }

    /// Adds lines to the client's config for one host. The first value of an option holds.
    pub fn configure(&self, name: &str, options: &str) {
        let mut file = fs::File::options().append(true).open(self.path().join("ssh_hosts")).unwrap();
        writeln!(file, "Host {name}\n{options}").unwrap();
    }

    /// This machine under another name. The shell lines of `login` run in its home, before the command.
    pub fn host(&self, name: &str, login: &str) {
        let home = self.home(name);
        for part in ["bin", "tmp"] {
            fs::create_dir_all(home.join(part)).unwrap();
        }
        let _ = symlink(PMCTOP, home.join("bin/pmctop"));
        let home = home.display();
        let settings = format!(
            "cd {home}; export HOME={home} BIN={home}/bin TMPDIR={home}/tmp PATH={home}/bin:/usr/bin:/bin \
             XDG_CACHE_HOME={}",
            env!("CARGO_TARGET_TMPDIR")
        );
        fs::write(format!("{home}/login"), format!("{settings}\n{login}\nexec sh -c \"$SSH_ORIGINAL_COMMAND\"\n"))
            .unwrap();
        self.configure(name, &format!("SetEnv TEST_HOST={name}"));
    }

    /// `machine` is what follows `lab/simulate`.
    pub fn simulated(&self, name: &str, machine: &str) {
        self.host(name, &format!("exec {}/simulate {machine} -- sh -c \"$SSH_ORIGINAL_COMMAND\"", lab()));
    }

    pub fn down(&self, name: &str) {
        self.configure(name, &format!("Port {CLOSED_PORT}"));
    }

    /// Gives a host a program that runs these shell lines, in place of any that it has by that name.
    pub fn program(&self, host: &str, name: &str, lines: &str) {
        script(&self.home(host).join("bin").join(name), lines);
    }

    /// A command for `Job::start` or `Terminal::start` that runs in our folder, with our `ssh`.
    pub fn line(&self, command: &str) -> String {
        format!("env -C {0} PATH={0}/bin:\"$PATH\" {command}", self.path().display())
    }

    /// A shell line, in our folder and with our `ssh`.
    pub fn run(&self, line: &str) -> Outcome {
        run(&format!("cd {0}; PATH={0}/bin:$PATH; {line}", self.path().display()))
    }

    /// Those that a login to this host has started.
    pub fn processes(&self, name: &str) -> Vec<u32> {
        processes_with("environ", &format!("BIN={}/bin\0", self.home(name).display()))
    }

    /// The ssh processes on the local side.
    pub fn clients(&self) -> Vec<u32> {
        processes_with("cmdline", &format!("{}/ssh_config\0", self.path().display()))
    }
}

fn processes_with(file: &str, text: &str) -> Vec<u32> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let has_text = |pid: &u32| {
        fs::read(format!("/proc/{pid}/{file}")).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    pids.filter(has_text).collect()
}

/// Another process writes it. If we did, a child of another test could hold it open, and it could not be run.
fn script(path: &Path, lines: &str) {
    let mut command =
        super::shell("rm -f \"$FILE\"; printf '#!/bin/sh\\n%s\\n' \"$TEXT\" >\"$FILE\"; chmod +x \"$FILE\"");
    super::finish(command.env("FILE", path).env("TEXT", lines)).with_status(0);
}
