//! What is said to the shell on a host, one command at a time.

use super::{
    binary::Binary,
    connection::Connection,
    failure::{Refused, last_line},
};
use crate::remote::heartbeat;
use anyhow::{Result, bail, ensure};
use std::time::Duration;

/// For the login, and for each short command.
const TIME_TO_ANSWER: Duration = Duration::from_secs(20);
const TIME_TO_COPY: Duration = Duration::from_secs(600);
/// Starts the line that ends a command's output, and holds its status.
const END_MARK: &str = "\npmctop-status ";
/// With the login's banner.
const LONGEST_REPLY: usize = 256 << 10;
/// The first that knows `record -o -`. An older one would take `-` for a file's name.
const OLDEST_VERSION: (u32, u32) = (0, 2);

/// The shell of a command has a shorter PATH than that of a login.
const FIND: &str =
    r#"pmctop=$(PATH=$PATH:/usr/local/bin:$HOME/.local/bin:$HOME/.cargo/bin:$HOME/bin; command -v pmctop)"#;
/// The folder goes when the shell ends, for whatever reason. A file system that is mounted noexec is passed over.
const MAKE_FOLDER: &str = r#"folder= pmctop=
trap '[ -z "$folder" ] || rm -rf "$folder"' EXIT
trap 'exit 1' HUP INT TERM PIPE
for parent in "${TMPDIR:-/tmp}" /var/tmp "$HOME"; do
    folder=$(mktemp -d "$parent/pmctop.XXXXXXXX") || continue
    touch "$folder/pmctop" && chmod 700 "$folder/pmctop" && [ -x "$folder/pmctop" ] && pmctop=$folder/pmctop && break
    rm -rf "$folder"
done
[ -n "$pmctop" ]"#;

struct Reply {
    is_success: bool,
    /// The last that the command printed.
    line: String,
}

pub struct Shell {
    connection: Connection,
    /// As `uname -sm` prints it.
    system: String,
    /// The words that run pmctop.
    program: &'static str,
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn print_status() -> String {
    format!("printf '{}%s\\n' $?", END_MARK.replace('\n', "\\n"))
}

fn require_version(line: &str) -> Result<()> {
    let version = line.strip_prefix("pmctop ").unwrap_or_default();
    let mut numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
    let Some(found) = numbers.next().zip(numbers.next()) else { bail!("its pmctop gives '{line}' as its version") };
    let (major, minor) = OLDEST_VERSION;
    ensure!(
        found >= OLDEST_VERSION,
        "its pmctop {version} is too old: install {major}.{minor} or later, or add --copy"
    );
    Ok(())
}

impl Shell {
    pub fn log_in(connection: Connection, sudo: bool) -> Result<Self> {
        let program = if sudo { r#"sudo -n "$pmctop""# } else { r#""$pmctop""# };
        let mut shell = Self { connection, system: String::new(), program };
        // The empty line ends a banner that lacks its last newline.
        shell.system = shell.ask("echo; uname -sm")?.line;
        shell.connection.note_login();
        Ok(shell)
    }

    fn reply(&mut self) -> Result<Reply> {
        let mut received = Vec::new();
        let mut bytes = [0; 4096];
        loop {
            match self.connection.read(&mut bytes)? {
                0 => return Err(self.connection.why_closed()),
                length => received.extend(&bytes[..length]),
            }
            ensure!(received.len() <= LONGEST_REPLY, "its login prints more than {} KiB", LONGEST_REPLY >> 10);
            if let Some((output, rest)) = String::from_utf8_lossy(&received).split_once(END_MARK)
                && let Some((status, _)) = rest.split_once('\n')
            {
                return Ok(Reply { is_success: status == "0", line: last_line(output) });
            }
        }
    }

    fn ask(&mut self, command: &str) -> Result<Reply> {
        self.connection.allow(TIME_TO_ANSWER);
        self.connection.write(format!("{{ {command}\n}} </dev/null 2>&1; {}\n", print_status()).as_bytes())?;
        self.reply()
    }

    pub fn find_pmctop(&mut self) -> Result<()> {
        ensure!(self.ask(FIND)?.is_success, "pmctop is not installed there: install it, or add --copy");
        Ok(())
    }

    pub fn copy_pmctop(&mut self, binary: &Binary) -> Result<()> {
        Binary::require_fit(&self.system)?;
        ensure!(
            self.ask(MAKE_FOLDER)?.is_success,
            "none of /tmp, /var/tmp and the home folder can hold a program there"
        );
        let (length, seconds, status) = (binary.bytes.len(), TIME_TO_COPY.as_secs(), print_status());
        // The shell reads ahead, so the bytes follow only once it has answered this line. Whatever happens, none of them
        // may reach it as commands: what cannot be written is still read, and it exits if that fails.
        let receive = format!(
            "{status}; $(command -v timeout && echo {seconds}) head -c {length} | {{ cat 2>&1 >\"$pmctop\"; cat >/dev/null; }}; \
             [ $(wc -c <\"$pmctop\") -eq {length} ] && {status} || {{ {status}; exit 1; }}\n"
        );
        self.connection.write(receive.as_bytes())?;
        self.reply()?;
        self.connection.allow(TIME_TO_COPY);
        self.connection.write(&binary.bytes)?;
        let copied = self.reply()?;
        ensure!(copied.is_success, "the copy failed: {}", copied.line);
        Ok(())
    }

    pub fn check_version(&mut self) -> Result<()> {
        // sudo may warn, as of a host name that it cannot resolve, before the version is printed.
        let reply = self.ask(&format!("{} --version", self.program))?;
        if !reply.is_success && self.program.starts_with("sudo") {
            let reason = format!("'sudo -n pmctop' fails there, and must work without a password ({})", reply.line);
            return Err(Refused(reason).into());
        }
        ensure!(reply.is_success, "its pmctop does not run: {}", reply.line);
        require_version(&reply.line)
    }

    /// From here on, the connection carries the command's output.
    pub fn start(mut self, args: &[String]) -> Result<Connection> {
        let words = Vec::from_iter(args.iter().map(|arg| quoted(arg))).join(" ");
        self.connection.write(format!("{} {words} {}; exit\n", self.program, heartbeat::FLAG).as_bytes())?;
        self.connection.start_heartbeat();
        Ok(self.connection)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_reaches_the_command_as_it_is() {
        let word = "a 'b' \"c\" $HOME `d` \\ ; *\n!";
        let script = format!("printf %s {}", quoted(word));
        assert_eq!(std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout, word.as_bytes());
    }

    #[test]
    fn only_a_version_that_can_record_to_its_output_will_do() {
        let own = concat!("pmctop ", env!("CARGO_PKG_VERSION"));
        assert!([own, "pmctop 0.10.1", "pmctop 1.0.0-rc1"].iter().all(|line| require_version(line).is_ok()));
        assert!(["pmctop 0.1.9", "pmctop", "", "top 3.3"].iter().all(|line| require_version(line).is_err()));
    }
}
