//! A profile's open events, their rings, and the records that have been taken from those.

use super::{
    events::Choice,
    records::{self, FIELDS, Happening, Record},
    sites::Sites,
};
use crate::{
    base::{error::unmeasurable, units::Nanos},
    collect::{
        clock,
        perf::{
            self, Target,
            closer::{self, Hold},
            ring::{Ring, TaskId},
            ring_size::{RingScale, is_out_of_locked_memory, shrink_to_fit},
        },
    },
    events::{Encoding, Modes, PmuRole},
    findings::advice,
    machine::{CpuId, Machine, SysDir},
    profile::sample::Roles,
};
use anyhow::Result;
use perf_event::{Builder, Counter, SampleFlag};
use std::{collections::HashMap, io, os::fd::AsRawFd};

/// As much as an ordinary user may lock for each CPU.
const RING_BYTES: usize = 512 << 10;
/// While this many records wait for their names, the rings are left to fill, and the kernel counts what it drops.
const LONGEST_BACKLOG: usize = 200_000;

/// Events that the kernel puts on the counters together. If they take turns with others, their ratios still hold.
struct Group {
    /// The first leads.
    members: Vec<Counter>,
    takes_counters: bool,
    hold: Hold,
}

impl Drop for Group {
    fn drop(&mut self) {
        self.members.iter().take(1).for_each(|leader| closer::free_counters(leader.as_raw_fd()));
    }
}

struct CpuRing {
    ring: Ring,
    /// One record has been counted as lost, ahead of the kernel's own report.
    loss_reported: bool,
}

impl CpuRing {
    fn drain_into(&mut self, backlog: &mut Vec<Record>, unix_offset: Nanos) {
        let was_full = self.ring.drain_undecoded(|kind, misc, bytes| {
            let Some(mut record) = records::decode(kind, misc, bytes, unix_offset) else { return };
            if let Happening::Lost(count) = &mut record.happening {
                *count = count.saturating_sub(std::mem::take(&mut self.loss_reported).into());
            }
            backlog.push(record);
        });
        if let Some(last) = backlog.last().filter(|_| was_full) {
            backlog.push(Record { time: last.time, task: TaskId::default(), happening: Happening::Lost(1) });
            self.loss_reported = true;
        }
    }
}

#[derive(Default)]
pub struct Rings {
    groups: Vec<Group>,
    rings: Vec<CpuRing>,
    /// By the id of each open event.
    pub roles: HashMap<u64, Roles>,
    /// Drained, and not yet taken.
    pub backlog: Vec<Record>,
    pub stopped_at: Option<Nanos>,
}

struct Opener<'a> {
    choice: &'a Choice,
    sites: &'a Sites,
    machine: &'a Machine,
    opened: Rings,
}

impl<'a> Opener<'a> {
    fn builder(&self, target: Target, encoding: &Encoding) -> Builder<'a> {
        let mut builder: Builder<'a> = perf::builder(target, encoding);
        perf::with_timed_records(&mut builder).sample(FIELDS);
        if let Some(cgroup) = &self.sites.cgroup {
            builder.observe_cgroup(cgroup);
        }
        builder
    }

    fn dummy(&self, target: Target) -> Builder<'a> {
        self.builder(target, &perf::dummy(Modes::User))
    }

    fn open_group(&mut self, target: Target, members: Vec<(Builder, Roles)>, takes_counters: bool) -> io::Result<()> {
        let ring = &self.opened.rings.last().ok_or(io::ErrorKind::NotFound)?.ring;
        let mut group = Group { members: Vec::new(), takes_counters, hold: Hold::new() };
        for (mut builder, roles) in members {
            let member = perf::build_or_exclude_guests(&mut builder, |builder| match group.members.first_mut() {
                Some(leader) => builder.clone().enabled(true).build_with_group(leader),
                None => builder.clone().enable_on_exec(target.starts_at_exec()).build(),
            })?;
            group.hold.add(&member);
            ring.share_with(&member)?;
            self.opened.roles.insert(member.id(), roles);
            group.members.push(member);
        }
        let Some(leader) = group.members.first_mut() else { return Ok(()) };
        if !target.starts_at_exec() {
            leader.enable()?;
        }
        self.opened.groups.push(group);
        Ok(())
    }

    /// The tasks' names and mappings, without which their samples have no names.
    fn listen(&mut self, target: Target) -> io::Result<()> {
        let mut builder = self.dummy(target);
        builder.mmap(true).mmap2(true).comm(true).comm_exec(true).task(true);
        self.open_group(target, vec![(builder, Roles::default())], false)
    }

    fn sample(&mut self, target: Target, cpu: CpuId) -> io::Result<()> {
        let kind = self.machine.kinds.iter().position(|kind| kind.cpus.contains(cpu)).unwrap_or(0);
        let (mut hardware, mut software) = (Vec::new(), Vec::new());
        for sampled in &self.choice.events {
            let Some(event) = &sampled.by_kind[kind] else { continue };
            let mut builder = self.builder(target, &event.encoding);
            builder.sample_frequency(self.choice.settings.frequency);
            if sampled.roles.share && self.choice.settings.has_stacks {
                builder.sample(SampleFlag::CALLCHAIN);
            }
            if event.encoding.role == PmuRole::Core { &mut hardware } else { &mut software }
                .push((builder, sampled.roles));
        }
        self.open_group(target, hardware, true)?;
        self.open_group(target, software, false)
    }

    fn open_on(&mut self, cpu: CpuId, scale: RingScale) -> io::Result<()> {
        // An event of our own holds the ring, since any thread of the subject's may exit.
        let is_whole_cpu = matches!(self.sites.sampled[..], [Target::Cpu(_)]);
        let holder = if is_whole_cpu { Target::Cpu(cpu) } else { Target::ThreadOn(0, cpu) };
        let ring = Ring::map(self.dummy(holder).build()?, scale.of(RING_BYTES))?;
        self.opened.rings.push(CpuRing { ring, loss_reported: false });
        let is_sampled = self.choice.cpus.contains(cpu);
        let sampled = self.sites.sampled.iter().map(|target| (target, is_sampled));
        for (target, is_sampled) in sampled.chain(self.sites.heard.iter().map(|target| (target, false))) {
            let target = target.only_on(cpu);
            match self.listen(target).and_then(|()| if is_sampled { self.sample(target, cpu) } else { Ok(()) }) {
                // The thread has exited since it was listed.
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }
}

fn explained(cause: &io::Error, root: &SysDir) -> anyhow::Error {
    unmeasurable(match perf::denial(cause, root) {
        Some(denial) => advice::denied(denial, false),
        None if is_out_of_locked_memory(cause) => advice::NO_LOCKED_MEMORY.into(),
        None if cause.raw_os_error() == Some(libc::EMFILE) => {
            "cannot sample: out of open files, of which each thread takes some for each CPU. Raise 'ulimit -n'".into()
        }
        None => format!("cannot sample: {cause}"),
    })
}

impl Rings {
    /// Sampling starts at once, or for a command at its `exec`.
    pub fn open(choice: &Choice, sites: &Sites, machine: &Machine, root: &SysDir) -> Result<Self> {
        let open = |scale| {
            let mut opener = Opener { choice, sites, machine, opened: Self::default() };
            for cpu in sites.heard_cpus.iter().chain(choice.cpus.iter()) {
                opener.open_on(cpu, scale)?;
            }
            Ok(opener.opened)
        };
        let opened = shrink_to_fit(RING_BYTES, open, |opened: &io::Result<_>| {
            opened.as_ref().is_err_and(is_out_of_locked_memory)
        });
        let opened = opened.map_err(|error| explained(&error, root))?;
        if opened.groups.is_empty() {
            Err(unmeasurable(format!("{} has exited", choice.settings.subject)))
        } else {
            Ok(opened)
        }
    }

    /// It interrupts no CPU, and waits for nothing.
    pub fn drain(&mut self) {
        if self.backlog.len() >= LONGEST_BACKLOG {
            return;
        }
        let unix_offset = clock::unix_time().wrapping_sub(clock::now());
        for ring in &mut self.rings {
            ring.drain_into(&mut self.backlog, unix_offset);
        }
    }

    /// In the order of their times. It leaves those that an earlier record in another ring may yet come before.
    pub fn take(&mut self) -> Vec<Record> {
        self.drain();
        let complete_until = self.backlog.iter().map(|record| record.time).max().unwrap_or(0);
        self.drain();
        self.backlog.sort_by_key(|record| record.time);
        let later = self.backlog.split_off(self.backlog.partition_point(|record| record.time <= complete_until));
        std::mem::replace(&mut self.backlog, later)
    }

    /// Whether events were due on the counters, and never got there. Asking interrupts each CPU once.
    pub fn is_starved(&mut self) -> bool {
        let leaders =
            self.groups.iter_mut().filter(|group| group.takes_counters).filter_map(|group| group.members.first_mut());
        let times = Vec::from_iter(leaders.filter_map(|leader| leader.read_count_and_time().ok()));
        times.iter().any(|time| time.time_enabled > 0) && times.iter().all(|time| time.time_running == 0)
    }

    /// The rings can still be drained.
    pub fn stop(&mut self) {
        self.stopped_at.get_or_insert(clock::now());
        self.groups.clear();
    }
}
