//! From what ssh or a host printed to the reason that the user is given.

use crate::base::text::printable;
use anyhow::anyhow;
use std::fmt;

const LONGEST_REASON: usize = 300;
/// ssh ends with these when a jump host has failed, after the line that says why.
const AFTER_THE_CAUSE: [&str; 4] =
    ["Connection closed by", "kex_exchange_identification", "ssh_exchange_identification", "stdio forwarding failed"];

/// A login or sudo was refused. Hosts log that, and some lock out a user who keeps trying.
#[derive(Debug)]
pub struct Refused(pub String);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

/// The last line that has words, made safe to show.
pub fn last_line(text: &str) -> String {
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    printable(line.trim_start_matches("pmctop: ")).chars().take(LONGEST_REASON).collect()
}

/// Why ssh ended before the login was done, from its standard error.
pub fn of_login(stderr: &str) -> anyhow::Error {
    let is_cause = |line: &&str| !line.trim().is_empty() && !AFTER_THE_CAUSE.iter().any(|text| line.starts_with(text));
    let line = last_line(stderr.lines().rfind(is_cause).unwrap_or(stderr));
    if let Some((_, methods)) = line.split_once("Permission denied (") {
        let asks = methods.contains("password") || methods.contains("keyboard-interactive");
        let advice = if asks {
            "it asks for a password: give it your key with ssh-copy-id"
        } else {
            "it takes none of your keys"
        };
        return Refused(format!("{advice} ({line})")).into();
    }
    if line.starts_with("Host key verification failed") {
        return Refused("its host key is unknown or has changed: log in once with ssh to check it".into()).into();
    }
    match line.strip_prefix("ssh: connect to host ").and_then(|rest| rest.rsplit_once(": ")) {
        Some((address, cause)) => anyhow!("{cause} ({address})"),
        None if line.is_empty() => anyhow!("the connection was closed before a shell answered"),
        None => anyhow!("{}", line.trim_start_matches("ssh: ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_comes_first_and_stays_text() {
        let reason = |stderr| of_login(stderr).to_string();
        assert_eq!(reason("ssh: connect to host a port 22: No route to host\r\n"), "No route to host (a port 22)");
        let behind_jump_host = "channel 0: open failed: connect failed: Connection refused\nstdio forwarding failed\n\
                                kex_exchange_identification: Connection closed by remote host\n\
                                Connection closed by UNKNOWN port 65535\n";
        assert_eq!(reason(behind_jump_host), "channel 0: open failed: connect failed: Connection refused");
        assert_eq!(reason("Connection closed by ::1 port 22\n"), "Connection closed by ::1 port 22");
        assert!(reason("Welcome\nme@a: Permission denied (publickey,password).").starts_with("it asks for a password"));
        assert!(of_login("me@a: Permission denied (publickey).").is::<Refused>());
        assert_eq!(reason("\x1b[2Jbye\n\n"), "?[2Jbye");
        assert_eq!(last_line(&"x".repeat(5000)).len(), LONGEST_REASON);
    }
}
