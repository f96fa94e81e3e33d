//! Keeps what is known of each process, and looks up whose it is: its user, its command line and its cgroup.

use super::{
    blocking::{self, Resource},
    names::TaskNames,
    task_files::{self, TaskStat},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{perf::ring::TaskId, system::cgroup},
    machine::{CpuSet, SysDir},
    sample::{Pid, ProcessInfo, Sample, TaskName},
};
use nix::unistd::{Uid, User};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::File,
    io::Read,
    os::unix::fs::MetadataExt,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
};

/// A process can change all three without changing its name, so they are read again after a while. That is
/// twice as long each time that nothing has changed.
const SHORTEST_LIFETIME: Nanos = SECOND;
const LONGEST_LIFETIME: Nanos = 16 * SECOND;
/// A process that has run less than this since it was read is read again only after `IDLE_LIFETIME`.
const LEAST_RUN_TIME: Nanos = 2_000_000;
const IDLE_LIFETIME: Nanos = 120 * SECOND;
const LONGEST_COMMAND: usize = 1024;
/// A chain of parents that have all exited, as from `make` through shells to a compiler.
const MOST_ANCESTORS: usize = 16;

/// What tells one program from the next that has its process id.
#[derive(Clone, PartialEq)]
struct Identity {
    pid: Pid,
    started: Nanos,
    /// A new name tells of an `exec`.
    name: TaskName,
}

struct Known {
    identity: Identity,
    /// When it was first seen.
    since: Nanos,
    uid: Option<u32>,
    info: Arc<ProcessInfo>,
    has_read_command: bool,
    asked_at: Nanos,
    cpu_time_when_asked: Nanos,
    lifetime: Nanos,
    /// The accounting has read it, and has not found it gone.
    is_listed: bool,
}

/// What a read has found. That of a blocked read comes in a later refresh.
enum Answer {
    Owner { of: Identity, uid: u32, cgroup: Option<Arc<str>> },
    Zombie { of: Identity, uid: u32 },
    Command { of: Identity, command: Option<Arc<str>> },
    UserName { uid: u32, name: String },
}

pub struct Owners {
    root: SysDir,
    known: BTreeMap<Pid, Known>,
    /// Those that `learn` has added since the last sample.
    new: Vec<Pid>,
    /// Those whose user is new, or is still known only by number.
    lacking_user_name: BTreeSet<Pid>,
    user_names: HashMap<u32, Arc<str>>,
    sender: Sender<Answer>,
    answers: Receiver<Answer>,
}

/// A process of a sample.
struct Wanted<'a> {
    name: &'a str,
    is_hands_off: bool,
}

/// A process that rewrites its title pads it with zeros, and a kernel thread has none.
fn command_line(bytes: &[u8]) -> Option<String> {
    let mut text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_COMMAND)]).replace('\0', " ");
    if bytes.len() > LONGEST_COMMAND && !text.ends_with("  ") {
        text += "...";
    }
    Some(text.trim_end().to_owned()).filter(|text| !text.is_empty())
}

/// Sends nothing of a process that is gone. The command line comes last, as it is the likeliest to block.
fn read_process(root: &SysDir, of: Identity, reads_command: bool, answers: &Sender<Answer>) -> Option<()> {
    let pid = of.pid;
    let mut folder = root.join(format!("proc/{pid}"));
    // The folder belongs to the process's effective user.
    let uid = folder.path().metadata().ok()?.uid();
    let cgroup_in = |folder: &SysDir| folder.text("cgroup").and_then(|file| cgroup::of_task(&file).map(Arc::from));
    let mut cgroup = cgroup_in(&folder);
    let main = TaskStat::read_blocking(root, TaskId { pid, tid: pid }).filter(|main| main.started == of.started)?;
    // The kernel does not say which cgroup a zombie was in.
    if main.has_exited {
        let Some(living) = task_files::first_living_thread(root, pid) else {
            return answers.send(Answer::Zombie { of, uid }).ok();
        };
        folder = task_files::folder(root, living.id);
        cgroup = cgroup_in(&folder);
    }
    answers.send(Answer::Owner { of: of.clone(), uid, cgroup }).ok()?;
    if reads_command {
        let mut bytes = Vec::with_capacity(LONGEST_COMMAND + 1);
        let file = File::open(folder.path().join("cmdline")).ok()?;
        file.take(LONGEST_COMMAND as u64 + 1).read_to_end(&mut bytes).ok()?;
        answers.send(Answer::Command { of, command: command_line(&bytes).map(Arc::from) }).ok()?;
    }
    Some(())
}

impl Known {
    fn new(identity: Identity, now: Nanos) -> Self {
        let info = Arc::new(ProcessInfo { pid: identity.pid, name: identity.name.clone(), ..ProcessInfo::default() });
        Self {
            identity,
            since: now,
            uid: None,
            info,
            has_read_command: false,
            asked_at: now,
            cpu_time_when_asked: 0,
            lifetime: 0,
            is_listed: false,
        }
    }

    fn is_due(&self, now: Nanos) -> bool {
        let has_run = self.info.cpu_time.is_none_or(|time| time >= self.cpu_time_when_asked + LEAST_RUN_TIME);
        !self.has_read_command || now >= self.asked_at + if has_run { self.lifetime } else { IDLE_LIFETIME }
    }

    fn update(&mut self, info: ProcessInfo) {
        if *self.info != info {
            self.info = Arc::new(info);
            self.lifetime = SHORTEST_LIFETIME;
        }
    }
}

impl Owners {
    pub fn new(root: &SysDir) -> Self {
        let (sender, answers) = mpsc::channel();
        Self {
            root: root.clone(),
            known: BTreeMap::new(),
            new: Vec::new(),
            lacking_user_name: BTreeSet::new(),
            user_names: HashMap::new(),
            sender,
            answers,
        }
    }

    /// Takes what the accounting has read of a process. `cpu_time` is its clock.
    pub fn learn(&mut self, stat: &TaskStat, cpu_time: Nanos, now: Nanos) {
        let identity = || Identity { pid: stat.id.pid, started: stat.started, name: stat.name.clone() };
        let known = self.known.entry(stat.id.pid).or_insert_with(|| Known::new(identity(), now));
        if known.identity.started != stat.started || known.identity.name != stat.name {
            *known = Known::new(identity(), now);
        }
        if !std::mem::replace(&mut known.is_listed, true) {
            self.new.push(stat.id.pid);
        }
        let status = (stat.state, Some(stat.ppid), Some(cpu_time), Some(stat.rss_bytes));
        if status != (known.info.state, known.info.ppid, known.info.cpu_time, known.info.rss_bytes) {
            let info = Arc::make_mut(&mut known.info);
            (info.state, info.ppid, info.cpu_time, info.rss_bytes) = status;
            info.started = Some(stat.started);
        }
    }

    pub fn note_exit(&mut self, pid: Pid) {
        if let Some(known) = self.known.get_mut(&pid) {
            known.is_listed = false;
            let info = Arc::make_mut(&mut known.info);
            (info.state, info.cpu_time, info.rss_bytes) = (Some(ProcessInfo::EXITED), None, None);
        }
    }

    /// Ascending by id.
    pub fn living(&self) -> Vec<&Arc<ProcessInfo>> {
        self.known.values().filter(|known| known.is_listed).map(|known| &known.info).collect()
    }

    fn take_answers(&mut self) {
        for answer in self.answers.try_iter() {
            match answer {
                Answer::Owner { of, uid, cgroup } => {
                    let Some(known) = self.known.get_mut(&of.pid).filter(|known| known.identity == of) else {
                        continue;
                    };
                    if known.uid.replace(uid) != Some(uid) {
                        self.lacking_user_name.insert(of.pid);
                    }
                    known.update(ProcessInfo { cgroup, ..ProcessInfo::clone(&known.info) });
                }
                Answer::Zombie { of, uid } => {
                    // One that is not listed gets its parent's cgroup too.
                    let known = self.known.get_mut(&of.pid).filter(|known| known.identity == of && known.is_listed);
                    if known.is_some_and(|known| known.uid.replace(uid) != Some(uid)) {
                        self.lacking_user_name.insert(of.pid);
                    }
                }
                Answer::Command { of, command } => {
                    let Some(known) = self.known.get_mut(&of.pid).filter(|known| known.identity == of) else {
                        continue;
                    };
                    known.has_read_command = true;
                    // A process that is exiting has none.
                    if command.is_some() {
                        known.update(ProcessInfo { command, ..ProcessInfo::clone(&known.info) });
                    }
                }
                Answer::UserName { uid, name } => _ = self.user_names.insert(uid, name.into()),
            }
        }
    }

    /// Finds out which of the processes that the accounting has not listed are the ones that are known by their ids.
    fn identify(&mut self, wanted: &BTreeMap<Pid, Wanted>, names: &TaskNames, now: Nanos) -> BTreeSet<Pid> {
        let mut gone = BTreeSet::from_iter(wanted.keys().copied().filter(|pid| !self.is_listed(*pid)));
        let present = gone.iter().copied().filter(|&pid| task_files::exists(&self.root, pid));
        for TaskStat { id: TaskId { pid, .. }, started, .. } in task_files::main_threads(&self.root, present) {
            gone.remove(&pid);
            let identity = Identity { pid, started, name: wanted[&pid].name.into() };
            if self.known.get(&pid).is_none_or(|known| known.identity != identity) {
                self.known.insert(pid, Known::new(identity, now));
            }
        }
        for &pid in &gone {
            // What is known of its id may be of an earlier process or program.
            let is_later = |known: &Known| names.fork_of(pid).is_some_and(|fork| fork.at > known.since);
            if self.known.get(&pid).is_some_and(|known| known.identity.name != wanted[&pid].name || is_later(known)) {
                self.known.remove(&pid);
            }
        }
        gone
    }

    fn is_listed(&self, pid: Pid) -> bool {
        self.known.get(&pid).is_some_and(|known| known.is_listed)
    }

    /// Reads those of the processes that are new, or were read too long ago.
    fn refresh(&mut self, wanted: &BTreeMap<Pid, Wanted>, names: &TaskNames, now: Nanos) {
        let gone = self.identify(wanted, names, now);
        let running = wanted.iter().map(|(&pid, wanted)| (pid, wanted.is_hands_off));
        let asleep = self.new.drain(..).filter(|pid| !wanted.contains_key(pid)).map(|pid| (pid, true));
        let mut reads = Vec::new();
        for (pid, is_hands_off) in running.chain(asleep).filter(|(pid, _)| !gone.contains(pid)) {
            let Some(known) = self.known.get_mut(&pid).filter(|known| known.is_due(now)) else { continue };
            known.asked_at = now;
            known.cpu_time_when_asked = known.info.cpu_time.unwrap_or(0);
            known.lifetime = (2 * known.lifetime).clamp(SHORTEST_LIFETIME, LONGEST_LIFETIME);
            // Reading a command line holds the lock of the process's memory map, which can make the process wait.
            let reads_command = !(is_hands_off && known.has_read_command);
            let (root, identity, sender) = (self.root.clone(), known.identity.clone(), self.sender.clone());
            reads.push((Resource::Owner(pid), move || read_process(&root, identity, reads_command, &sender)));
        }
        blocking::read_each(reads);
        self.take_answers();
    }

    /// A user whose name has not come is known by number.
    fn name_users(&mut self) {
        let uids = self.lacking_user_name.iter().filter_map(|pid| self.known.get(pid)?.uid);
        let unnamed = BTreeSet::from_iter(uids.filter(|uid| !self.user_names.contains_key(uid)));
        blocking::read_each(unnamed.into_iter().map(|uid| {
            let sender = self.sender.clone();
            let read = move || {
                let name = User::from_uid(Uid::from_raw(uid)).ok().flatten().map_or(uid.to_string(), |user| user.name);
                sender.send(Answer::UserName { uid, name }).is_ok()
            };
            (Resource::UserName(uid), read)
        }));
        self.take_answers();
        self.lacking_user_name.retain(|pid| {
            let Some(known) = self.known.get_mut(pid) else { return false };
            let Some(uid) = known.uid else { return false };
            let name = self.user_names.get(&uid);
            let user = Some(name.cloned().unwrap_or_else(|| uid.to_string().into()));
            known.update(ProcessInfo { user, ..ProcessInfo::clone(&known.info) });
            name.is_none()
        });
    }

    fn info(&self, pid: Pid) -> Option<&Arc<ProcessInfo>> {
        self.known.get(&pid).filter(|known| known.uid.is_some() || known.is_listed).map(|known| &known.info)
    }

    /// A process that exited before it could be read has the user and the cgroup that it was born with.
    fn inherited(&self, pid: Pid, name: &str, ancestors: &[Pid]) -> Option<Arc<ProcessInfo>> {
        let ancestor = ancestors.iter().find_map(|&ancestor| self.info(ancestor))?;
        Some(Arc::new(ProcessInfo {
            pid,
            user: ancestor.user.clone(),
            cgroup: ancestor.cgroup.clone(),
            name: name.into(),
            state: Some(ProcessInfo::EXITED),
            ppid: ancestors.first().copied(),
            ..ProcessInfo::default()
        }))
    }

    /// Fills in the processes of the sample's tasks.
    pub fn describe(&mut self, sample: &mut Sample, names: &mut TaskNames, hands_off: &CpuSet, now: Nanos) {
        let mut wanted = BTreeMap::new();
        for task in &sample.tasks {
            let new = Wanted { name: &task.process_name, is_hands_off: false };
            wanted.entry(task.pid).or_insert(new).is_hands_off |= hands_off.contains(task.cpu);
        }
        self.refresh(&wanted, names, now);

        let unread =
            wanted.keys().filter(|&&pid| self.info(pid).is_none() && !task_files::has_living_thread(&self.root, pid));
        let lineages = HashMap::<_, _>::from_iter(unread.map(|&pid| (pid, ancestors(pid, names))));
        let others = lineages.values().flatten().filter(|pid| !wanted.contains_key(pid));
        let others = Vec::from_iter(others.map(|&pid| (pid, names.of_process(pid).to_owned())));
        self.refresh(
            &others.iter().map(|(pid, name)| (*pid, Wanted { name, is_hands_off: true })).collect(),
            names,
            now,
        );

        self.name_users();
        for (&pid, Wanted { name, .. }) in &wanted {
            let inherited = || self.inherited(pid, name, lineages.get(&pid)?);
            sample.processes.extend(self.info(pid).cloned().or_else(inherited));
        }
        self.known
            .retain(|&pid, known| known.is_listed || wanted.contains_key(&pid) || task_files::exists(&self.root, pid));
    }
}

/// The parent first, as far as the forks were seen.
fn ancestors(pid: Pid, names: &TaskNames) -> Vec<Pid> {
    let mut ancestors = Vec::new();
    let mut fork = names.fork_of(pid);
    while let Some(own) = fork
        && ancestors.len() < MOST_ANCESTORS
    {
        fork = names.fork_of(own.parent);
        // A parent that is younger than its child is another process with the same id.
        if fork.is_some_and(|parents| parents.at > own.at) {
            break;
        }
        ancestors.push(own.parent);
    }
    ancestors
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        collect::{perf::ring::RingRecord, proc::usage::OpenFiles},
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

    struct Fixture {
        root: FakeRoot,
        owners: Owners,
        names: TaskNames,
    }

    impl Fixture {
        fn new() -> Self {
            let root = FakeRoot::empty();
            Self { owners: Owners::new(&root.dir()), names: TaskNames::new(&root.dir(), &[]), root }
        }

        fn set(&self, pid: Pid, started: u64, command: &str, cgroup: &str) {
            let stat = format!("{pid} (job) S {}{started} {}", "0 ".repeat(18), "0 ".repeat(30));
            self.root.set(&format!("proc/{pid}/task/{pid}/stat"), &stat);
            self.root.set(&format!("proc/{pid}/cmdline"), command);
            self.root.set(&format!("proc/{pid}/cgroup"), &format!("0::{cgroup}"));
        }

        fn fork(&mut self, second: Nanos, parent: Pid, child: Pid) {
            let [parent, child] = [parent, child].map(|pid| TaskId { pid, tid: pid });
            self.names.learn(second * SECOND, &RingRecord::Forked { child, parent });
        }

        fn described(&mut self, pids: &[Pid], name: &str, second: Nanos) -> Vec<String> {
            let task = |&pid| TaskSample { pid, process_name: name.into(), ..TaskSample::default() };
            let mut sample = Sample { tasks: pids.iter().map(task).collect(), ..Sample::default() };
            self.owners.describe(&mut sample, &mut self.names, &CpuSet::default(), second * SECOND);
            assert!(sample.processes.iter().all(|info| info.user.is_some()));
            let text = |part: &Option<Arc<str>>| part.clone().unwrap_or("?".into());
            sample.processes.iter().map(|info| format!("{} in {}", text(&info.command), text(&info.cgroup))).collect()
        }
    }

    #[test]
    fn an_owner_follows_exec_and_moves_and_outlives_its_process() {
        let mut fixture = Fixture::new();
        fixture.names.set(7, "make");
        fixture.fork(0, 7, 8);
        fixture.fork(0, 8, 9);
        fixture.set(7, 1, "sh", "/a");
        assert_eq!(fixture.described(&[7], "sh", 0), ["sh in /a"]);
        fixture.set(7, 1, "make all", "/a");
        assert_eq!(fixture.described(&[7], "make", 1), ["make all in /a"]);
        fixture.set(7, 1, "make all", "/b");
        assert_eq!(fixture.described(&[7], "make", 3), ["make all in /b"]);
        assert_eq!(fixture.described(&[9], "cc", 4), ["? in /b"]);
        std::fs::remove_dir_all(fixture.root.dir().join("proc/7").path()).unwrap();
        assert_eq!(fixture.described(&[5, 7], "make", 9), ["make all in /b"]);
    }

    #[test]
    fn a_zombie_has_its_user_and_a_process_that_outlives_its_main_thread_is_none() {
        let mut fixture = Fixture::new();
        for (folder, state, threads, pages) in [
            ("7", 'Z', 2, 0),
            ("7/task/7", 'Z', 2, 0),
            ("7/task/8", 'R', 2, 5),
            ("9", 'Z', 1, 0),
            ("9/task/9", 'Z', 1, 0),
        ] {
            let stat = format!("0 (job) {state} {}{threads} 0 0 0 {pages} {}", "0 ".repeat(16), "0 ".repeat(30));
            fixture.root.set(&format!("proc/{folder}/stat"), &stat);
        }
        fixture.root.set("proc/7/task/8/cmdline", "job -x");
        fixture.root.set("proc/7/task/8/cgroup", "0::/a");
        let stats = [7, 9].map(|pid| OpenFiles::default().process_stat(&fixture.root.dir(), pid).unwrap());
        assert_eq!(
            stats.each_ref().map(|stat| (stat.state, stat.rss_bytes > 0)),
            [(Some('R'), true), (Some('Z'), false)]
        );
        stats.iter().for_each(|stat| fixture.owners.learn(stat, 0, 0));
        assert_eq!(fixture.described(&[7, 9], "job", 0), ["job -x in /a", "? in ?"]);
    }

    #[test]
    fn a_reused_id_inherits_nothing() {
        let mut fixture = Fixture::new();
        fixture.set(7, 1, "job secret", "/a");
        assert_eq!(fixture.described(&[7], "job", 1), ["job secret in /a"]);
        fixture.set(7, 2, "job", "/b");
        assert_eq!(fixture.described(&[7], "job", 1), ["job in /b"]);
        // A third process with the id comes and goes between two refreshes.
        std::fs::remove_dir_all(fixture.root.dir().join("proc/7").path()).unwrap();
        fixture.fork(2, 1, 7);
        assert!(fixture.described(&[7], "job", 3).is_empty());
    }

    #[test]
    fn a_blocked_command_line_comes_late_and_keeps_no_other_away() {
        let mut fixture = Fixture::new();
        fixture.set(7101, 1, "", "/a");
        fixture.set(7102, 1, "free", "/b");
        let path = fixture.root.dir().path().join("proc/7101/cmdline");
        blocking::block(&path);
        assert_eq!(fixture.described(&[7101, 7102], "job", 0), ["? in /a", "free in /b"]);
        std::fs::write(path, "late").unwrap();
        while fixture.described(&[7101], "job", 0) != ["late in /a"] {
            std::thread::yield_now();
        }
    }
}
