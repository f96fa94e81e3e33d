//! The perf system calls, behind a trait so that tests can script a PMU.

pub mod call_chain;
pub mod closer;
pub mod grace_period;
pub mod peers;
pub mod ring;
pub mod ring_size;
pub mod tracefs;
pub mod tracepoint_ring;
pub mod user_state;

use crate::{
    base::units::Nanos,
    events::{Encoding, Modes, PmuRole},
    machine::{CpuId, SysDir},
    sample::{Counts, Denial, Pid},
};
use closer::Hold;
use peers::{Peers, Role};
use perf_event::{Builder, Clock, Counter, ReadFormat, SampleFlag, events::Software};
use ring::{Ring, Stamp};
use std::{
    io,
    os::fd::{AsRawFd, RawFd},
    path::Path,
    sync::LazyLock,
};

/// The most events in one group.
pub const LARGEST_GROUP: usize = 60;
const READ_FORMAT: ReadFormat =
    ReadFormat::GROUP.union(ReadFormat::TOTAL_TIME_ENABLED).union(ReadFormat::TOTAL_TIME_RUNNING);
const GROUP_HEADER_WORDS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Cpu(CpuId),
    /// 0 is the calling thread.
    Thread(Pid),
    /// Whatever the calling thread starts from now on, from its `exec`.
    Children,
    /// A thread, but only while it runs on this CPU.
    ThreadOn(Pid, CpuId),
    /// The children, but only while they run on this CPU.
    ChildrenOn(CpuId),
    /// A thread, and every thread and process that it starts from now on.
    Family(Pid),
    /// The family, but only while it runs on this CPU.
    FamilyOn(Pid, CpuId),
}

impl Target {
    /// The same tasks, counted on one CPU only.
    pub fn only_on(self, cpu: CpuId) -> Self {
        match self {
            Self::Cpu(_) => Self::Cpu(cpu),
            Self::Thread(tid) | Self::ThreadOn(tid, _) => Self::ThreadOn(tid, cpu),
            Self::Children | Self::ChildrenOn(_) => Self::ChildrenOn(cpu),
            Self::Family(tid) | Self::FamilyOn(tid, _) => Self::FamilyOn(tid, cpu),
        }
    }

    pub fn starts_at_exec(self) -> bool {
        matches!(self, Self::Children | Self::ChildrenOn(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Counting,
    /// Opened and never enabled.
    Disabled,
    /// Goes before every group that takes turns, and fails to read if it does not fit. For tasks only: a CPU's pinned
    /// group would stop other programs' pinned groups.
    Pinned,
    /// Its `context-switches` member also writes the whole group to a ring at each switch.
    SamplingSwitches {
        ring_bytes: usize,
    },
}

pub trait Perf: Send + Sync {
    /// The first member leads.
    fn open(&self, target: Target, members: &[&Encoding], mode: Mode) -> io::Result<Box<dyn OpenGroup>>;

    /// Tells other pmctop processes how this one uses the counters, until it ends.
    fn announce(&self, _role: Role) {}

    /// Whether another pmctop process has announced this role.
    fn has_peer(&self, _role: Role) -> bool {
        false
    }
}

pub trait OpenGroup: Send {
    /// The totals since it was opened, with one system call.
    fn read(&mut self) -> io::Result<Counts>;

    fn ring(&mut self) -> Option<&mut Ring> {
        None
    }

    /// Makes a group that is counting on a CPU write its totals to a ring at each switch, until `stop_sampling`.
    /// Neither call touches any other CPU.
    fn start_sampling(&mut self, _ring_bytes: usize) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Between the two, has it write at each switch or at none, with one interrupt. The records of tasks that come and
    /// go are written all along, and so is the first switch after a stop.
    fn write_switches(&mut self, _is_on: bool) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Has a timer write to the same ring which task runs, as a sample with no body.
    fn start_timer(&mut self, _period: Nanos) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn stop_timer(&mut self) {}

    /// It also stops the timer.
    fn stop_sampling(&mut self) {}

    /// Also gives back the memory of the ring that `start_sampling` made.
    fn close_ring(&mut self) {}
}

/// What an error of `perf_event_open` says about this user's rights, if anything.
pub fn denial(error: &io::Error, root: &SysDir) -> Option<Denial> {
    match error.raw_os_error()? {
        libc::EACCES => Some(Denial::Paranoid(root.value("proc/sys/kernel/perf_event_paranoid"))),
        // The kernel gives EPERM for a few reasons of its own, which privilege cures.
        libc::EPERM if is_free_of_seccomp(root) => Some(Denial::Paranoid(None)),
        libc::EPERM => Some(Denial::Filtered),
        libc::ENOSYS => Some(Denial::Unsupported),
        errno @ (libc::ENODEV | libc::ENOENT | libc::EOPNOTSUPP) if is_stub_failing_with(errno) => {
            Some(Denial::Unsupported)
        }
        _ => None,
    }
}

fn is_free_of_seccomp(root: &SysDir) -> bool {
    root.text("proc/self/status").is_some_and(|status| status.lines().any(|line| line == "Seccomp:\t0"))
}

/// A sandbox such as gVisor fails every call with one number, which from Linux would mean an offline CPU or an unknown
/// event. Linux looks at the flags first, and answers unknown ones with EINVAL.
fn is_stub_failing_with(errno: i32) -> bool {
    let attributes = [0u64; 32];
    // SAFETY: the attributes are readable and longer than the kernel's, and with these flags nothing is opened.
    let result =
        unsafe { libc::syscall(libc::SYS_perf_event_open, attributes.as_ptr(), 0, -1, -1, libc::c_ulong::MAX) };
    result < 0 && io::Error::last_os_error().raw_os_error() == Some(errno)
}

/// An event that counts nothing, to ask what is permitted.
pub fn dummy(modes: Modes) -> Encoding {
    Encoding {
        pmu: "software".into(),
        role: PmuRole::Software,
        type_id: 1,
        config: [9, 0, 0, 0],
        modes,
        ..Encoding::default()
    }
}

pub fn context_switches(modes: Modes) -> Encoding {
    const PERF_COUNT_SW_CONTEXT_SWITCHES: u64 = 3;
    Encoding { config: [PERF_COUNT_SW_CONTEXT_SWITCHES, 0, 0, 0], ..dummy(modes) }
}

pub fn builder(target: Target, encoding: &Encoding) -> Builder<'static> {
    let mut builder = Builder::new(Software::DUMMY);
    let (type_id, mut config) = encoding.generic.map_or((encoding.type_id, encoding.config[0]), |generic| (0, generic));
    // An event that is bound to a CPU finds its PMU by itself, also on kernels that cannot be told.
    if matches!(target, Target::Cpu(_)) && (encoding.generic.is_some() || encoding.is_generic()) {
        config &= u64::from(u32::MAX);
    }
    let attrs = builder.attrs_mut();
    (attrs.type_, attrs.config, attrs.config3) = (type_id, config, encoding.config[3]);
    attrs.__bindgen_anon_3.config1 = encoding.config[1];
    attrs.__bindgen_anon_4.config2 = encoding.config[2];
    // The msr, power and cstate PMUs refuse every exclusion, even that of the hypervisor.
    builder
        .exclude_user(!encoding.modes.user())
        .exclude_kernel(!encoding.modes.kernel())
        .exclude_hv(encoding.modes != Modes::All)
        .exclude_host(encoding.exclude_host)
        .exclude_guest(encoding.exclude_guest);
    match target {
        Target::Cpu(cpu) => builder.any_pid().one_cpu(cpu as usize),
        Target::Thread(tid) => builder.observe_pid(tid as i32),
        Target::Children => builder.inherit(true),
        Target::ThreadOn(tid, cpu) => builder.observe_pid(tid as i32).one_cpu(cpu as usize),
        Target::ChildrenOn(cpu) => builder.inherit(true).one_cpu(cpu as usize),
        Target::Family(tid) => builder.observe_pid(tid as i32).inherit(true),
        Target::FamilyOn(tid, cpu) => builder.observe_pid(tid as i32).inherit(true).one_cpu(cpu as usize),
    };
    builder
}

/// Every record then ends with its task and its time on our clock.
pub fn with_timed_records<'a, 'b>(builder: &'a mut Builder<'b>) -> &'a mut Builder<'b> {
    with_stamp(builder, Stamp::TaskAndTime)
}

fn with_stamp<'a, 'b>(builder: &'a mut Builder<'b>, stamp: Stamp) -> &'a mut Builder<'b> {
    let task = if stamp == Stamp::TaskAndTime { SampleFlag::TID } else { SampleFlag::empty() };
    builder.sample(task | SampleFlag::TIME).sample_id_all(true).clockid(Clock::MONOTONIC)
}

/// `nr, time_enabled, time_running, values...`
pub fn parse_group(words: &[u64]) -> Option<Counts> {
    let (&[count, enabled, running], values) = words.split_first_chunk::<GROUP_HEADER_WORDS>()?;
    (values.len() as u64 == count).then(|| Counts { enabled, running, values: values.to_vec() })
}

/// The same from the body of a sample.
pub fn parse_group_bytes(body: &[u8]) -> Option<Counts> {
    parse_group(&Vec::from_iter(body.as_chunks().0.iter().copied().map(u64::from_ne_bytes)))
}

/// Makes an event of context switches write its whole group at each, and tell of the tasks that come and go.
fn sampling_switches<'a, 'b>(builder: &'a mut Builder<'b>) -> &'a mut Builder<'b> {
    with_timed_records(builder).sample(SampleFlag::READ).sample_period(1).comm(true).task(true)
}

/// Apple's PMU cannot count inside guests, and refuses every event that does not exclude them. Others, such as the msr
/// PMU, refuse the exclusion, so it is added only after a refusal. An event that is meant for guests is never changed.
pub fn build_or_exclude_guests<T>(
    builder: &mut Builder,
    mut build: impl FnMut(&Builder) -> io::Result<T>,
) -> io::Result<T> {
    match build(builder) {
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) && builder.attrs().exclude_host() == 0 => {
            build(builder.exclude_guest(true)).map_err(|_| error)
        }
        result => result,
    }
}

/// Opens one event and closes it again, to see whether the kernel takes it.
pub fn try_open(builder: &mut Builder) -> io::Result<()> {
    let event = build_or_exclude_guests(builder, |builder| builder.build())?;
    let _hold = Hold::of(&event);
    drop(event);
    Ok(())
}

pub struct Kernel;

static PEERS: LazyLock<Peers> = LazyLock::new(|| Peers::meeting_at(Path::new("/sys/bus/event_source/devices")));

struct KernelGroup {
    leader: RawFd,
    target: Target,
    /// Without the event that `start_sampling` adds.
    members: usize,
    /// Closing a member would take it out of the group. The leader is last, so that it is closed last.
    counters: Vec<Counter>,
    ring: Option<Ring>,
    _hold: Hold,
}

impl Drop for KernelGroup {
    fn drop(&mut self) {
        closer::free_counters(self.leader);
    }
}

impl Perf for Kernel {
    fn open(&self, target: Target, members: &[&Encoding], mode: Mode) -> io::Result<Box<dyn OpenGroup>> {
        let (sampler, ring_bytes) = match mode {
            Mode::SamplingSwitches { ring_bytes } => {
                (members.iter().position(|member| member.is_context_switches()), ring_bytes)
            }
            _ => (None, 0),
        };
        // Declared first, so that after a failure too it is dropped last.
        let hold = Hold::new();
        let mut counters: Vec<Counter> = Vec::with_capacity(members.len());
        for (index, member) in members.iter().enumerate() {
            let mut builder = builder(target, member);
            // The builder's own setter would add an id after each value.
            builder.attrs_mut().read_format = READ_FORMAT.bits();
            // The kernel wants one clock for a whole group, and a sampling event may join it later.
            builder.clockid(Clock::MONOTONIC);
            if sampler == Some(index) {
                sampling_switches(&mut builder).context_switch(true);
            }
            // The kernel's test of whether a group fits skips disabled members, so only the leader starts disabled.
            let counter = if let Some(leader) = counters.first_mut() {
                builder.enabled(true);
                build_or_exclude_guests(&mut builder, |builder| builder.build_with_group(&mut *leader))?
            } else {
                // Only a leader can be pinned. A software event's `:D` does not pin the hardware events that it rides with.
                let has_pinned_member = members.iter().any(|other| other.pinned && other.role == member.role);
                builder.pinned(mode == Mode::Pinned || has_pinned_member).enable_on_exec(target.starts_at_exec());
                build_or_exclude_guests(&mut builder, |builder| builder.build())?
            };
            hold.add(&counter);
            counters.push(counter);
        }
        let leader = counters.first().ok_or(io::ErrorKind::InvalidInput)?.as_raw_fd();
        let mut ring = sampler.map(|index| Ring::map(counters.remove(index), ring_bytes)).transpose()?;
        // Last, since a member from another PMU that joins an enabled leader reads 0.
        match (&mut ring, counters.first_mut()) {
            _ if mode == Mode::Disabled || target.starts_at_exec() => {}
            (Some(ring), _) if sampler == Some(0) => ring.enable()?,
            (_, Some(leader)) => leader.enable()?,
            (_, None) => {}
        }
        counters.reverse();
        Ok(Box::new(KernelGroup { leader, target, members: members.len(), counters, ring, _hold: hold }))
    }

    fn announce(&self, role: Role) {
        PEERS.announce(role);
    }

    fn has_peer(&self, role: Role) -> bool {
        PEERS.has(role)
    }
}

impl OpenGroup for KernelGroup {
    fn read(&mut self) -> io::Result<Counts> {
        let mut words = [0u64; GROUP_HEADER_WORDS + LARGEST_GROUP + 1];
        // SAFETY: the descriptor belongs to one of our counters, and the buffer is as long as we say.
        let length = unsafe { libc::read(self.leader, words.as_mut_ptr().cast(), size_of_val(&words)) };
        let length = usize::try_from(length).map_err(|_| io::Error::last_os_error())?;
        let mut counts = parse_group(&words[..length / 8]).ok_or(io::ErrorKind::UnexpectedEof)?;
        counts.values.truncate(self.members);
        Ok(counts)
    }

    fn ring(&mut self) -> Option<&mut Ring> {
        self.ring.as_mut()
    }

    fn start_sampling(&mut self, ring_bytes: usize) -> io::Result<()> {
        let leader = self.counters.last_mut().ok_or(io::ErrorKind::InvalidInput)?;
        let ring = match &mut self.ring {
            Some(ring) => {
                ring.set_period(1)?;
                ring
            }
            None => {
                let mut builder = builder(self.target, &context_switches(Modes::All));
                builder.attrs_mut().read_format = READ_FORMAT.bits();
                let sampler = sampling_switches(&mut builder).build_with_group(&mut *leader)?;
                self.ring.insert(Ring::map(sampler, ring_bytes)?)
            }
        };
        // A member from another PMU starts to count only when its leader does.
        leader.disable()?;
        let enabled = ring.enable();
        leader.enable().and(enabled)
    }

    /// Enabling the event again would take stopping the whole group, as in `start_sampling`. A change of period does not.
    fn write_switches(&mut self, is_on: bool) -> io::Result<()> {
        const NEVER: u64 = 1 << 60;
        self.ring.as_mut().ok_or(io::ErrorKind::InvalidInput)?.set_period(if is_on { 1 } else { NEVER })
    }

    fn start_timer(&mut self, period: Nanos) -> io::Result<()> {
        const PERF_COUNT_SW_CPU_CLOCK: u64 = 0;
        let ring = self.ring.as_mut().ok_or(io::ErrorKind::InvalidInput)?;
        let clock = Encoding { config: [PERF_COUNT_SW_CPU_CLOCK, 0, 0, 0], ..dummy(Modes::All) };
        let timer =
            with_timed_records(&mut builder(self.target, &clock)).sample_period(period).enabled(true).build()?;
        let hold = Hold::of(&timer);
        ring.add(timer, hold)
    }

    fn stop_timer(&mut self) {
        if let Some(ring) = &mut self.ring {
            ring.close_added();
        }
    }

    fn stop_sampling(&mut self) {
        self.stop_timer();
        if let Some(ring) = &mut self.ring {
            // It fails only for an event that has stopped already, as on a CPU that went offline.
            let _ = ring.disable();
        }
    }

    fn close_ring(&mut self) {
        self.stop_sampling();
        self.ring = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Opens as Apple's driver does, and returns whether guests were excluded.
    fn open_on_apple(builder: &Builder) -> io::Result<bool> {
        match builder.attrs().exclude_guest() {
            0 => Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP)),
            _ => Ok(true),
        }
    }

    #[test]
    fn guests_are_excluded_only_where_the_pmu_demands_it() {
        let cycles = || builder(Target::Cpu(0), &Encoding::default());
        assert!(build_or_exclude_guests(&mut cycles(), open_on_apple).unwrap());
        assert_eq!(build_or_exclude_guests(&mut cycles(), |builder| Ok(builder.attrs().exclude_guest())).unwrap(), 0);
        assert!(build_or_exclude_guests(cycles().exclude_host(true), open_on_apple).is_err());
    }
}
