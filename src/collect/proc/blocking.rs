//! Makes the reads that another process or a network service can block on a thread that can be left behind.
//!
//! | Read | Waits for |
//! |---|---|
//! | A task's `stat` | `exec_update_lock` on recent kernels, which `exec` holds while it closes files |
//! | `cmdline` | The lock of the process's memory map, and its pages |
//! | `cgroup` | `cgroup_mutex`, which a move between cgroups holds while it waits for every `fork` |
//! | A user's name | Whatever NSS asks, such as LDAP |
//!
//! `comm`, `status`, `schedstat` and the lists of ids take none of these locks, and are read directly.

use crate::sample::Pid;
use nix::sys::signal::SigSet;
use std::{
    collections::VecDeque,
    fs, io,
    mem::discriminant,
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// How often one call may find its thread asleep. The reads that are left after that are not made.
const MOST_WAITS: u32 = 10;
/// For each kind of `Resource`, so that blocked command lines cost no figures.
const MOST_BLOCKED: usize = 64;

/// What a read may have to wait for. While one read of it is blocked, no other is tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    /// The `stat` of any thread of this process.
    Stat(Pid),
    /// Its `cgroup` and `cmdline`.
    Owner(Pid),
    UserName(u32),
}

static READERS: Readers = Readers::new();

/// The results in order, without those of the reads that were blocked or not made. A blocked read still runs to its end.
pub fn read_each<R, F>(reads: impl IntoIterator<Item = (Resource, F)>) -> Vec<R>
where
    R: Send + 'static,
    F: FnOnce() -> R + Send + 'static,
{
    READERS.read_each(reads.into_iter().collect())
}

pub fn read<R: Send + 'static>(resource: Resource, read: impl FnOnce() -> R + Send + 'static) -> Option<R> {
    read_each([(resource, read)]).pop()
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread that ends when this is dropped and its last job is done.
struct Reader {
    jobs: Sender<Box<dyn FnOnce() + Send>>,
    /// Its own `stat`, once it has started.
    stat: Arc<OnceLock<PathBuf>>,
}

impl Reader {
    fn spawn() -> io::Result<Self> {
        let (jobs, received) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let stat = Arc::new(OnceLock::new());
        let own_stat = stat.clone();
        thread::Builder::new().spawn(move || {
            // A signal that the kernel gave to a blocked thread would wait with it.
            let _ = SigSet::all().thread_block();
            let folder = fs::read_link("/proc/thread-self").unwrap_or_default();
            own_stat.get_or_init(|| PathBuf::from("/proc").join(folder).join("stat"));
            received.into_iter().for_each(|job| job());
        })?;
        Ok(Self { jobs, stat })
    }

    /// One that only waits for a CPU is not blocked, however long that takes.
    fn is_asleep(&self) -> bool {
        let Some(path) = self.stat.get() else { return false };
        let stat = fs::read_to_string(path).unwrap_or_default();
        !stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('R'))
    }
}

struct Batch<R, F> {
    waiting: VecDeque<(Resource, F)>,
    /// That of the read which is being made.
    current: Option<Resource>,
    results: Vec<R>,
}

impl<R, F> Default for Batch<R, F> {
    fn default() -> Self {
        Self { waiting: VecDeque::new(), current: None, results: Vec::new() }
    }
}

struct Readers {
    idle: Mutex<Vec<Reader>>,
    /// One for each thread that was left behind and has not come back.
    blocked: Mutex<Vec<Resource>>,
}

/// Some waits outlast even the exit of the process, and a thread in one would keep our output open.
fn close_output_at_exit() {
    extern "C" fn close_output() {
        for descriptor in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
            // SAFETY: Rust has flushed its output by now, and nothing is opened after this.
            unsafe { libc::close(descriptor) };
        }
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the function takes nothing and does not unwind.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(close_output) });
}

impl Readers {
    const fn new() -> Self {
        Self { idle: Mutex::new(Vec::new()), blocked: Mutex::new(Vec::new()) }
    }

    fn may_try(&self, resource: &Resource) -> bool {
        let blocked = locked(&self.blocked);
        let of_its_kind = blocked.iter().filter(|other| discriminant(*other) == discriminant(resource));
        !blocked.contains(resource) && of_its_kind.count() < MOST_BLOCKED
    }

    /// Runs on a reader, until the batch is done or has been taken away.
    fn work<R, F: FnOnce() -> R>(&self, shared: &Mutex<Batch<R, F>>) {
        let mut batch = locked(shared);
        while let Some((resource, read)) = batch.waiting.pop_front() {
            batch.current = Some(resource);
            drop(batch);
            let result = read();
            batch = locked(shared);
            if batch.current.take().is_none() {
                locked(&self.blocked).retain(|other| *other != resource);
            }
            batch.results.push(result);
        }
    }

    /// Has `reader` work on the batch until it is done or blocked. `waits` counts the times that it is found asleep.
    fn attend<R, F>(&'static self, reader: Reader, batch: Batch<R, F>, waits: &mut u32) -> Batch<R, F>
    where
        R: Send + 'static,
        F: FnOnce() -> R + Send + 'static,
    {
        let shared = Arc::new(Mutex::new(batch));
        let (working, done) = mpsc::channel::<()>();
        let readers_share = shared.clone();
        let _ = reader.jobs.send(Box::new(move || {
            self.work(&readers_share);
            drop(working);
        }));
        let mut asleep_at = None;
        while done.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
            let is_asleep = reader.is_asleep();
            let mut batch = locked(&shared);
            let earlier = std::mem::replace(&mut asleep_at, is_asleep.then_some(batch.results.len()));
            let Some(resource) = batch.current.filter(|_| is_asleep) else { continue };
            *waits += 1;
            // A healthy name service takes longer than a healthy lock.
            let is_stuck = asleep_at == earlier && !matches!(resource, Resource::UserName(_));
            if is_stuck || *waits >= MOST_WAITS {
                locked(&self.blocked).push(resource);
                close_output_at_exit();
                return std::mem::take(&mut batch);
            }
        }
        locked(&self.idle).push(reader);
        std::mem::take(&mut locked(&shared))
    }

    fn read_each<R, F>(&'static self, waiting: VecDeque<(Resource, F)>) -> Vec<R>
    where
        R: Send + 'static,
        F: FnOnce() -> R + Send + 'static,
    {
        let mut batch = Batch { waiting, ..Batch::default() };
        let mut waits = 0;
        loop {
            batch.waiting.retain(|(resource, _)| self.may_try(resource));
            if batch.waiting.is_empty() || waits >= MOST_WAITS {
                return batch.results;
            }
            let idle = locked(&self.idle).pop();
            match idle.map_or_else(Reader::spawn, Ok) {
                Ok(reader) => batch = self.attend(reader, batch, &mut waits),
                // At a limit on tasks, the risk of a wait is better than no figures at all.
                Err(_) => batch.results.extend(batch.waiting.drain(..).map(|(_, read)| read())),
            }
        }
    }
}

/// Puts a FIFO in the place of a file, so that a read of it waits for a writer.
#[cfg(test)]
pub fn block(path: &std::path::Path) {
    fs::remove_file(path).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(path).status().unwrap().success());
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::RwLock;

    #[test]
    fn blocked_reads_are_left_behind_on_a_bounded_number_of_threads() {
        static READERS: Readers = Readers::new();
        static LOCK: RwLock<()> = RwLock::new(());
        // All but the even ids below 10 wait for the lock.
        let read = |kind: fn(Pid) -> Resource, pids: std::ops::Range<Pid>| {
            let of = |pid| move || (pid, (pid % 2 == 1 || pid >= 10).then(|| drop(LOCK.read()))).0;
            READERS.read_each(pids.map(|pid| (kind(pid), of(pid))).collect())
        };
        let held = LOCK.write().unwrap();
        for _ in 0..2 {
            assert_eq!(read(Resource::Owner, 0..5), [0, 2, 4]);
            assert_eq!(*locked(&READERS.blocked), [Resource::Owner(1), Resource::Owner(3)]);
        }
        for _ in 0..MOST_BLOCKED {
            assert!(read(Resource::Owner, 10..200).is_empty());
        }
        assert_eq!(locked(&READERS.blocked).len(), MOST_BLOCKED);
        assert_eq!(read(Resource::Stat, 0..1), [0]);
        drop(held);
        while !locked(&READERS.blocked).is_empty() {
            thread::sleep(LOOK_EVERY);
        }
        assert_eq!(read(Resource::Owner, 0..4), [0, 1, 2, 3]);
    }
}
