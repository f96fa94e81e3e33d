//! The processes that descend from pmctop.

use super::task_files::Status;
use crate::{collect::process::require_own_proc, machine::SysDir, sample::Pid};
use nix::{
    errno::Errno,
    sys::wait::{Id, WaitPidFlag, waitid},
    unistd::getsid,
};
use std::collections::HashMap;

fn has_children() -> bool {
    waitid(Id::All, WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT) != Err(Errno::ECHILD)
}

/// Our descendants, leaving out each process that `is_excluded` and all below it.
fn find(is_excluded: impl Fn(Pid) -> bool) -> Vec<Pid> {
    let us = std::process::id();
    let mut found = Vec::new();
    // Usually there is no child at all, and `/proc` need not be searched.
    if !has_children() {
        return found;
    }
    if require_own_proc().is_err() {
        return found;
    }
    let root = SysDir::live();
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for pid in root.join("proc").numbered("") {
        if let Some(parent) = Status::of_id(&root, pid).and_then(|status| status.field("PPid")) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut unvisited = vec![us];
    while let Some(parent) = unvisited.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            if !is_excluded(child) {
                found.push(child);
                unvisited.push(child);
            }
        }
    }
    found
}

/// All but the `unrelated` ones and what is below them.
pub fn descendants(unrelated: &[Pid]) -> Vec<Pid> {
    find(|pid| unrelated.contains(&pid))
}

/// The same, less those that left our session. A process that starts a session of its own is a daemon, and is meant to stay.
pub fn in_our_session(unrelated: &[Pid]) -> Vec<Pid> {
    let ours = getsid(None);
    find(|pid| getsid(Some(nix::unistd::Pid::from_raw(pid as i32))) != ours || unrelated.contains(&pid))
}
