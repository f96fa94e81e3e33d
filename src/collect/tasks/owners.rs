//! Looks up whose each process is: its user, its command line and its cgroup.

use super::{names::TaskNames, task_files::TaskStat};
use crate::{
    base::units::{Nanos, SECOND},
    collect::cgroup,
    machine::{CpuSet, SysDir},
    sample::{Pid, ProcessInfo, Sample},
};
use nix::unistd::{Uid, User};
use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::Read,
    os::unix::fs::MetadataExt,
    sync::Arc,
};

/// A process can change all three without changing its name, so they are read again after a while. That is
/// twice as long each time that nothing has changed.
const SHORTEST_LIFETIME: Nanos = SECOND;
const LONGEST_LIFETIME: Nanos = 16 * SECOND;
/// What is known of a process that has stopped running is dropped after this long.
const MEMORY: Nanos = 60 * SECOND;
const LONGEST_COMMAND: usize = 1024;
/// A chain of parents that have all exited, as from `make` through shells to a compiler.
const MOST_ANCESTORS: usize = 16;

struct Known {
    info: Arc<ProcessInfo>,
    /// A new name tells of an `exec`.
    name: String,
    read_at: Nanos,
    lifetime: Nanos,
}

pub struct Owners {
    root: SysDir,
    known: HashMap<Pid, Known>,
    user_names: HashMap<u32, String>,
}

/// A process that rewrites its title pads it with zeros, and a kernel thread has none.
fn command_line(bytes: &[u8]) -> Option<String> {
    let mut text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_COMMAND)]).replace('\0', " ");
    if bytes.len() > LONGEST_COMMAND && !text.ends_with("  ") {
        text += "...";
    }
    Some(text.trim_end().to_owned()).filter(|text| !text.is_empty())
}

impl Owners {
    pub fn new(root: &SysDir) -> Self {
        Self { root: root.clone(), known: HashMap::new(), user_names: HashMap::new() }
    }

    fn user_name(&mut self, uid: u32) -> String {
        let look_up = || User::from_uid(Uid::from_raw(uid)).ok().flatten().map_or(uid.to_string(), |user| user.name);
        self.user_names.entry(uid).or_insert_with(look_up).clone()
    }

    fn read_command(folder: &SysDir) -> Option<String> {
        let mut bytes = Vec::with_capacity(LONGEST_COMMAND + 1);
        let file = File::open(folder.path().join("cmdline")).ok()?;
        file.take(LONGEST_COMMAND as u64 + 1).read_to_end(&mut bytes).ok()?;
        command_line(&bytes)
    }

    /// `None` if it has exited. With `known_command`, the command line is not read again.
    fn read(&mut self, pid: Pid, known_command: Option<String>) -> Option<ProcessInfo> {
        let folder = self.root.join(format!("proc/{pid}"));
        // The folder belongs to the process's effective user.
        let uid = folder.path().metadata().ok()?.uid();
        let cgroup = folder.text("cgroup").and_then(|file| cgroup::of_task(&file).map(str::to_owned));
        let command = known_command.or_else(|| Self::read_command(&folder));
        // A zombie has no command line either, and the kernel no longer says which cgroup it was in.
        if command.is_none() && TaskStat::of_process(&self.root, pid)?.has_exited {
            return None;
        }
        Some(ProcessInfo { pid, user: Some(self.user_name(uid)), command, cgroup })
    }

    /// What it is now, or was when last seen.
    fn look_up(&mut self, pid: Pid, name: &str, is_hands_off: bool, now: Nanos) -> Option<Arc<ProcessInfo>> {
        let same = self.known.get(&pid).filter(|known| known.name == name);
        let earlier = same.map(|known| known.info.clone());
        if same.is_some_and(|known| now < known.read_at + known.lifetime) {
            return earlier;
        }
        let longer = same.map_or(SHORTEST_LIFETIME, |known| LONGEST_LIFETIME.min(2 * known.lifetime));
        // Reading a command line holds the lock of the process's memory map, which can make it wait.
        let known_command = earlier.as_ref().filter(|_| is_hands_off).and_then(|info| info.command.clone());
        let Some(info) = self.read(pid, known_command).map(Arc::new) else { return earlier };
        let lifetime = if earlier.as_ref() == Some(&info) { longer } else { SHORTEST_LIFETIME };
        self.known.insert(pid, Known { info: info.clone(), name: name.into(), read_at: now, lifetime });
        Some(info)
    }

    /// A process that exited before it could be read has the user and the cgroup that it was born with.
    fn inherited(&mut self, pid: Pid, names: &mut TaskNames, now: Nanos) -> Option<Arc<ProcessInfo>> {
        let mut ancestor = pid;
        for _ in 0..MOST_ANCESTORS {
            ancestor = names.parent_of(ancestor)?;
            if let Some(info) = self.look_up(ancestor, names.of_process(ancestor), true, now) {
                return Some(Arc::new(ProcessInfo { pid, command: None, ..ProcessInfo::clone(&info) }));
            }
        }
        None
    }

    /// Fills in the processes of the sample's tasks.
    pub fn describe(&mut self, sample: &mut Sample, names: &mut TaskNames, hands_off: &CpuSet, now: Nanos) {
        let mut processes = BTreeMap::new();
        for task in &sample.tasks {
            let (_, is_hands_off) = processes.entry(task.pid).or_insert((&task.process_name, false));
            *is_hands_off |= hands_off.contains(task.cpu);
        }
        for (pid, (name, is_hands_off)) in processes {
            let info = self.look_up(pid, name, is_hands_off, now).or_else(|| self.inherited(pid, names, now));
            sample.processes.extend(info);
        }
        self.known.retain(|_, known| now < known.read_at + MEMORY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        collect::ring::{RingRecord, TaskId},
        sample::TaskSample,
        testing::FakeRoot,
    };

    #[test]
    fn a_command_line_is_one_bounded_line() {
        assert_eq!(command_line(b"sleep\x0010\0").unwrap(), "sleep 10");
        assert_eq!(command_line(&[b"nginx: worker", &[0; 2000][..]].concat()).unwrap(), "nginx: worker");
        assert_eq!(command_line(&[b'a'; 2000]).unwrap(), "a".repeat(LONGEST_COMMAND) + "...");
        assert_eq!(command_line(b""), None);
    }

    #[test]
    fn an_owner_follows_exec_and_moves_and_outlives_its_process() {
        let root = FakeRoot::empty();
        let mut owners = Owners::new(&root.dir());
        let mut names = TaskNames::new(&root.dir(), &[]);
        let id = |pid| TaskId { pid, tid: pid };
        names.learn(0, &RingRecord::Renamed { task: id(7), name: "make".into() });
        names.learn(0, &RingRecord::Forked { child: id(8), parent: id(7) });
        names.learn(0, &RingRecord::Forked { child: id(9), parent: id(8) });
        let set = |command, cgroup| {
            root.set("proc/7/cmdline", command);
            root.set("proc/7/cgroup", &format!("0::{cgroup}"));
        };
        let mut described = |pid, name: &str, second| {
            let task = TaskSample { pid, process_name: name.into(), ..TaskSample::default() };
            let mut sample = Sample { tasks: vec![task], ..Sample::default() };
            owners.describe(&mut sample, &mut names, &CpuSet::default(), second * SECOND);
            let info = sample.process(pid)?;
            Some(format!("{} in {}", info.command.as_deref().unwrap_or("?"), info.cgroup.as_ref()?))
        };
        set("sh", "/a");
        assert_eq!(described(7, "sh", 0).unwrap(), "sh in /a");
        set("make all", "/a");
        assert_eq!(described(7, "make", 1).unwrap(), "make all in /a");
        set("make all", "/b");
        assert_eq!(described(7, "make", 3).unwrap(), "make all in /b");
        assert_eq!(described(9, "cc", 4).unwrap(), "? in /b");
        std::fs::remove_dir_all(root.dir().join("proc/7").path()).unwrap();
        assert_eq!(described(7, "make", 9).unwrap(), "make all in /b");
        assert_eq!(described(5, "stranger", 9), None);
    }
}
