//! pmctop's own process: where it runs, its limits, and what its children inherit.

use super::{cpu_roles::own_cpu_choices, system::cgroup};
use crate::{
    base::error::unmeasurable,
    machine::{CpuId, CpuSet, MAX_CPUS, SysDir},
    sample::Pid,
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use std::{
    ffi::OsString,
    io,
    os::{
        fd::{FromRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    sync::LazyLock,
};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// `cpu_set_t` stops at 1024 CPUs.
type Mask = [u64; MAX_CPUS as usize / 64];

const CAP_SYS_ADMIN: libc::c_ulong = 21;
const CAP_PERFMON: libc::c_ulong = 38;

/// The bytes that we can still take, of the machine's memory and within our cgroup's limits.
pub fn available_memory(root: &SysDir) -> u64 {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    System::new_with_specifics(ram).available_memory().min(cgroup::memory_left(root).unwrap_or(u64::MAX))
}

/// What spawning a `command` fails with if our cpuset has none of its CPUs. `exec` never gives this number.
pub const OUTSIDE_CPUSET: i32 = libc::EDOM;

struct Inherited {
    affinity: CpuSet,
    descriptors: Option<Limit>,
}

#[derive(Clone, Copy)]
struct Limit {
    soft: u64,
    hard: u64,
}

/// Whatever changes one of these looks here first.
static INHERITED: LazyLock<Inherited> = LazyLock::new(|| Inherited {
    affinity: affinity(),
    descriptors: getrlimit(Resource::RLIMIT_NOFILE).ok().map(|(soft, hard)| Limit { soft, hard }),
});

fn mask(cpus: &CpuSet) -> Mask {
    let mut mask: Mask = [0; MAX_CPUS as usize / 64];
    for cpu in cpus.iter() {
        mask[cpu as usize / 64] |= 1 << (cpu % 64);
    }
    mask
}

/// Of the calling thread.
pub fn affinity() -> CpuSet {
    affinity_of(0).unwrap_or_default()
}

/// `None` if the thread is gone.
pub fn affinity_of(tid: Pid) -> Option<CpuSet> {
    let mut mask: Mask = [0; MAX_CPUS as usize / 64];
    // SAFETY: the mask is as long as we say, and any bits are a valid value.
    let status = unsafe { libc::sched_getaffinity(tid as i32, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
    let mut cpus = Vec::new();
    for (first, word) in (0..).step_by(64).zip(mask).filter(|(_, word)| *word != 0) {
        cpus.extend((0..64).filter(|bit| word >> bit & 1 == 1).map(|bit: CpuId| first + bit));
    }
    (status == 0).then(|| cpus.into())
}

pub fn current_cpu() -> Option<CpuId> {
    // SAFETY: it takes no arguments and changes nothing.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

fn apply(tid: Pid, mask: &Mask) -> io::Result<()> {
    // SAFETY: the mask is as long as we say, and is only read.
    match unsafe { libc::sched_setaffinity(tid as i32, size_of::<Mask>(), mask.as_ptr().cast()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// 0 is the calling thread.
pub fn pin(tid: Pid, cpus: &CpuSet) -> io::Result<()> {
    LazyLock::force(&INHERITED);
    apply(tid, &mask(cpus))
}

pub fn pin_threads(pid: Pid, cpus: &CpuSet) {
    let folder = if pid == std::process::id() { "/proc/self/task".into() } else { format!("/proc/{pid}/task") };
    for tid in SysDir::new(folder).numbered("") {
        // The thread may have exited.
        let _ = pin(tid, cpus);
    }
}

/// Moves all our threads off the first of these sets that leaves a CPU to run on.
pub fn keep_off(online: &CpuSet, avoided: &[CpuSet]) {
    for cpus in own_cpu_choices(online, &INHERITED.affinity, avoided) {
        if cpus == affinity() {
            return;
        }
        // A cpuset can forbid the move.
        if pin(0, &cpus).is_ok() {
            pin_threads(std::process::id(), &cpus);
            return;
        }
    }
}

/// Each event is a descriptor, and a large machine passes the usual soft limit. Returns the new limit.
pub fn raise_descriptor_limit() -> u64 {
    let Some(Limit { soft, hard }) = INHERITED.descriptors else { return u64::MAX };
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).map_or(soft, |()| hard)
}

/// A command that gets the descriptor limit that we were started with, our first affinity unless `cpus` gives
/// another, and none of our right to count.
pub fn command(words: &[OsString], cpus: Option<&CpuSet>) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    let mask = mask(cpus.unwrap_or(&INHERITED.affinity));
    let must_be_pinned = cpus.is_some();
    let descriptors = INHERITED.descriptors;
    let prepare = move || {
        if let Some(Limit { soft, hard }) = descriptors {
            setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
        }
        // A file capability ends at exec by itself. An ambient one, as systemd grants it, would not.
        for capability in [CAP_PERFMON, CAP_SYS_ADMIN] {
            // SAFETY: this request takes integers only.
            unsafe {
                libc::prctl(
                    libc::PR_CAP_AMBIENT,
                    libc::PR_CAP_AMBIENT_LOWER as libc::c_ulong,
                    capability,
                    0 as libc::c_ulong,
                    0 as libc::c_ulong,
                )
            };
        }
        match apply(0, &mask) {
            Ok(()) => Ok(()),
            Err(_) if !must_be_pinned => Ok(()),
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                Err(io::Error::from_raw_os_error(OUTSIDE_CPUSET))
            }
            Err(error) => Err(error),
        }
    };
    // SAFETY: between fork and exec the closure makes system calls only; it neither allocates nor locks.
    unsafe { command.args(words.iter().skip(1)).pre_exec(prepare) };
    command
}

/// Becomes readable when the process exits.
pub fn exit_notifier(pid: Pid) -> Option<OwnedFd> {
    // SAFETY: pidfd_open takes integers only, and a descriptor that it returns is ours alone.
    unsafe {
        let fd = libc::syscall(libc::SYS_pidfd_open, pid, 0);
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))
    }
}

pub const FOREIGN_PROC: &str = "/proc is that of another pid namespace, so it would name the wrong tasks. Add \
                                --mount-proc to unshare, or give nsenter both -p and -m";

/// The `/proc` of another pid namespace has other tasks under the ids that the kernel gives us and takes from us.
pub fn require_own_proc() -> anyhow::Result<()> {
    let own = std::fs::read_link("/proc/self").unwrap_or_default();
    anyhow::ensure!(own.as_os_str() == &*std::process::id().to_string(), unmeasurable(FOREIGN_PROC));
    Ok(())
}

pub fn in_pid_namespace() -> bool {
    // The kernel gives the initial namespace this fixed number.
    std::fs::read_link("/proc/self/ns/pid").is_ok_and(|link| link.as_os_str() != "pid:[4026531836]")
}
