//! Answers the questions of the ssh for a jump host, which does not get our `BatchMode`. With nobody to ask, it would
//! try an empty password several times for each host behind it, and could have the user's account locked.

use nix::{
    sys::signal::{Signal, kill},
    unistd::getppid,
};
use std::{
    env,
    io::{self, Write},
    process::Command,
};

const VARIABLE: &str = "SSH_ASKPASS";

/// Has ssh run this program for any question.
pub fn install(ssh: &mut Command) {
    // Nobody else runs pmctop by this spelling of its path.
    let program = env::current_exe().map(|path| format!("/.{}", path.display())).unwrap_or_default();
    ssh.env(VARIABLE, program).env("SSH_ASKPASS_REQUIRE", "force");
}

pub fn is_this_process() -> bool {
    env::var_os(VARIABLE).is_some_and(|program| env::args_os().next() == Some(program))
}

/// Without an answer, ssh passes over a locked key and refuses an unknown host. It is ended before it sends a password.
pub fn refuse() {
    let question = env::args_os().nth(1).unwrap_or_default().to_string_lossy().into_owned();
    let is_notice = env::var_os("SSH_ASKPASS_PROMPT").is_some();
    if !is_notice && !["Enter passphrase", "Enter PIN", "(yes/no"].iter().any(|words| question.contains(words)) {
        let _ = writeln!(io::stderr(), "jump host: Permission denied (password).");
        let _ = kill(getppid(), Signal::SIGTERM);
    }
}
