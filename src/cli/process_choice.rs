//! From `-p` and `-u` to the processes that are listed.

use crate::{
    base::text::{listed, nearest, printable},
    collect::proc::task_files,
    machine::SysDir,
    sample::{Pid, ProcessFilter, is_named},
};
use anyhow::{Result, bail};
use nix::unistd::{Uid, User};
use std::{fmt, str::FromStr};

/// One item of `-p`.
#[derive(Debug, Clone, PartialEq)]
pub enum ProcessChoice {
    Id(Pid),
    Name(String),
}

impl FromStr for ProcessChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self::Name(text.into()));
        }
        match text.parse::<i32>() {
            Ok(pid @ 1..) => Ok(Self::Id(pid.unsigned_abs())),
            _ => Err(format!("give a name, or an id from 1 to {}", i32::MAX)),
        }
    }
}

impl fmt::Display for ProcessChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(pid) => pid.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// The name that a user's processes are listed under.
fn listed_user(typed: &str) -> Result<String> {
    let by_name = User::from_name(typed).ok().flatten().map(|user| user.uid);
    let Some(uid) = by_name.or_else(|| typed.parse().ok().map(Uid::from_raw)) else {
        bail!("there is no user '{}'", printable(typed));
    };
    Ok(User::from_uid(uid).ok().flatten().map_or(uid.to_string(), |user| user.name))
}

/// A name must be in use at the start, or a slip of the finger would look like an idle service.
fn require_running(root: &SysDir, names: &[String]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let running = task_files::main_threads(root, root.join("proc").numbered("").into_iter());
    for typed in names {
        if !running.iter().any(|process| is_named(&process.name, typed)) {
            let alike = listed(nearest(typed, running.iter().map(|process| process.name.as_str())), "or");
            let hint = if alike.is_empty() { alike } else { format!("; did you mean {alike}?") };
            bail!("no process is named '{}'{}", printable(typed), printable(&hint));
        }
    }
    Ok(())
}

pub fn filter(root: &SysDir, choices: &[ProcessChoice], user: Option<&str>) -> Result<ProcessFilter> {
    let mut filter = ProcessFilter { user: user.map(listed_user).transpose()?, ..ProcessFilter::default() };
    for choice in choices {
        match choice {
            ProcessChoice::Id(id) => filter.pids.push(task_files::named_process(root, *id)?),
            ProcessChoice::Name(name) => filter.names.push(name.clone()),
        }
    }
    require_running(root, &filter.names)?;
    Ok(filter)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn what_names_nothing_is_refused() {
        assert!(["", "0", "-1", "4294967296"].iter().all(|text| text.parse::<ProcessChoice>().is_err()));
        let root = FakeRoot::empty();
        root.set("proc/7/task/7/stat", &format!("7 (nginx) S {}", "0 ".repeat(49)));
        root.set("proc/7/status", "Tgid:\t7\n");
        let flags = |list: &str, user| {
            let choices = Vec::from_iter(list.split(',').map(|item| item.parse().unwrap()));
            filter(&root.dir(), &choices, user).map_or_else(|error| error.to_string(), |filter| filter.flags())
        };
        assert_eq!(flags("nginx,7", Some("0")), "-p 7,nginx -u root");
        assert_eq!(flags("7,8", None), "there is no process 8");
        assert_eq!(flags("ngnix", None), "no process is named 'ngnix'; did you mean nginx?");
        assert_eq!(flags("7", Some("no one")), "there is no user 'no one'");
    }
}
