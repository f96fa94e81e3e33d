//! Which processes the user wants listed. All are measured all the same, so a finding can name one that is not.

use super::task::Pid;
use serde::{Deserialize, Serialize};

/// The kernel keeps this many bytes of a process's name.
const LONGEST_NAME: usize = 15;

/// Lets every process pass by default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessFilter {
    /// A process must have one of these ids or names, if there are any.
    pub pids: Vec<Pid>,
    pub names: Vec<String>,
    /// As in `ProcessInfo::user`.
    pub user: Option<String>,
}

/// Whether a process with the name `own` is meant by what the user typed.
pub fn is_named(own: &str, typed: &str) -> bool {
    own == typed || typed.as_bytes().get(..LONGEST_NAME).is_some_and(|kept| own == String::from_utf8_lossy(kept))
}

impl ProcessFilter {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn admits(&self, pid: Pid, name: &str, user: Option<&str>) -> bool {
        let is_chosen = self.pids.contains(&pid) || self.names.iter().any(|typed| is_named(name, typed));
        (is_chosen || self.pids.is_empty() && self.names.is_empty())
            && self.user.as_deref().is_none_or(|wanted| user == Some(wanted))
    }

    /// As flags, such as `-p 7,nginx -u www`.
    pub fn flags(&self) -> String {
        let chosen = Vec::from_iter(self.pids.iter().map(Pid::to_string).chain(self.names.iter().cloned()));
        let processes = (!chosen.is_empty()).then(|| format!("-p {}", chosen.join(",")));
        Vec::from_iter(processes.into_iter().chain(self.user.iter().map(|user| format!("-u {user}")))).join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_needs_an_id_or_a_whole_name_and_the_user() {
        let names = vec!["db".into(), "systemd-journald".into()];
        let mut filter = ProcessFilter { pids: vec![7], names, user: None };
        let admitted = |filter: &ProcessFilter| {
            [(7, "cc", "dev"), (8, "db", "root"), (9, "dbus", "root"), (10, "systemd-journal", "root")]
                .map(|(pid, name, user)| filter.admits(pid, name, Some(user)))
        };
        assert_eq!(admitted(&filter), [true, true, false, true]);
        filter.user = Some("dev".into());
        assert_eq!(admitted(&filter), [true, false, false, false]);
        assert_eq!(filter.flags(), "-p 7,db,systemd-journald -u dev");
        assert_eq!(admitted(&ProcessFilter::default()), [true; 4]);
    }
}
