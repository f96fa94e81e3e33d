//! Produces the stream from the live machine. It owns every descriptor and ring, and whoever calls `next` drives it.

use super::{
    clock::{self, Poller, Schedule, Woken},
    counters::{
        planning::planner::{CountTarget, LeaveCounters, Planner},
        reader::GroupReader,
    },
    cpu_roles::{CpuRoles, check_exists, chosen_cpus},
    options::Options,
    perf::{Mode, Perf, Target, closer, grace_period},
    proc::task_files,
    process,
    session::Session,
    sources::{self, Host, Wanted},
    system::{governors::GovernorChanges, isolation},
    tasks::accounting::detail::ThreadDetail,
    watch::{request::WatchRequest, watcher::Watcher},
};
use crate::{
    base::{
        error::unmeasurable,
        units::{Nanos, SECOND},
    },
    events::Catalog,
    findings::{self, advice},
    machine::{CpuSet, HostIdentity, Machine, SysDir},
    metrics::{
        needs::{self, Need, Priority},
        registry::MEMORY_USE,
    },
    sample::{
        Absent, Columns, Context, Denial, INTERRUPTS_CHANNEL, Plan, ReadWhen, Reason, Record, Sample, Subject,
        trace::Ending,
    },
};
use anyhow::Result;
use std::{collections::VecDeque, sync::Arc};

/// Long enough for the kernel's accounting to mean something, and short enough to feel immediate.
const QUICK_START: Nanos = 100_000_000;
const SETTINGS_LIFETIME: Nanos = 30 * SECOND;
/// For the terminal, `/proc`, a recording and the like.
const SPARE_DESCRIPTORS: u64 = 24;

pub struct Collector {
    perf: Arc<dyn Perf>,
    root: SysDir,
    options: Options,
    machine: Machine,
    catalog: Arc<Catalog>,
    watched: CpuSet,
    /// The watched CPUs on which pmctop may run.
    shared: CpuSet,
    /// Its command may be slow to die, so it is kept until the results are out. It is dropped before `open`.
    ended_watcher: Option<Watcher>,
    open: Option<Open>,
    watcher: Option<Watcher>,
    schedule: Schedule,
    deadline: Option<Nanos>,
    settings_read: Nanos,
    governor_changes: GovernorChanges,
    flushed: Nanos,
    ready: VecDeque<Record>,
    has_ended: bool,
}

/// The plan in force, with its open descriptors.
struct Open {
    context: Arc<Context>,
    session: Session,
}

/// What to do when something that the user named cannot be counted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfUncountable {
    Fail,
    /// For after a hotplug, when the stream must go on.
    Skip,
}

impl Collector {
    pub fn start(
        perf: Arc<dyn Perf>,
        root: SysDir,
        machine: Machine,
        mut options: Options,
        watch: Option<WatchRequest>,
    ) -> Result<Self> {
        chosen_cpus(&machine, &options.cpus)?;
        if let Some(choice) = &options.hands_off {
            check_exists(&machine, "--hands-off", choice)?;
        }
        if let Subject::Process(pid) = &mut options.subject {
            *pid = task_files::named_process(&root, *pid)?;
        }
        let mut collector = Self {
            catalog: Arc::new(Catalog::for_machine(&machine, &options.vendor_events)),
            schedule: Schedule::starting(0, options.delay),
            watched: CpuSet::default(),
            shared: CpuSet::default(),
            ended_watcher: None,
            open: None,
            watcher: None,
            deadline: None,
            settings_read: 0,
            governor_changes: GovernorChanges::default(),
            flushed: 0,
            ready: VecDeque::new(),
            has_ended: false,
            perf,
            root,
            options,
            machine,
        };
        let warmup = watch.as_ref().and_then(|request| request.limits.warmup);
        let start = match watch {
            Some(request) => collector.start_watch(request)?,
            None => {
                collector.reopen(IfUncountable::Fail)?;
                clock::now()
            }
        };
        collector.restart_schedule(start);
        // A refresh then falls at the end of the warm-up, and parts its interrupts from the rest.
        if let Some(warmup) = warmup {
            let delay = collector.options.delay;
            collector.schedule = Schedule::starting(start + warmup.saturating_sub(1) % delay + 1, delay);
        }
        collector.deadline = collector.options.duration.map(|duration| start + duration);
        Ok(collector)
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Whether our groups take every general counter of some CPU.
    pub fn leaves_no_counter(&self) -> bool {
        let Some(open) = &self.open else { return false };
        let roles = self.roles();
        self.planner(count_on(&roles.counted, &roles)).free_counters(&open.context.plan, 1) == Some(0)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended && self.ready.is_empty()
    }

    fn restart_schedule(&mut self, now: Nanos) {
        let first = if self.options.quick_start { self.options.delay.min(QUICK_START) } else { self.options.delay };
        self.schedule = Schedule::starting(now + first, self.options.delay);
    }

    fn roles(&self) -> CpuRoles {
        CpuRoles::new(&self.machine, &self.options.cpus, self.options.hands_off.as_ref(), &self.watched)
            .sharing(&self.shared.intersection(&self.watched))
    }

    fn planner<'a>(&'a self, counting: CountTarget<'a>) -> Planner<'a> {
        Planner { perf: &*self.perf, root: &self.root, machine: &self.machine, catalog: &self.catalog, counting }
    }

    /// An idle copy of one of our groups. Closing the last event of a sort makes the kernel interrupt every CPU,
    /// watched ones too, so the copy stands in while the groups are replaced.
    fn open_stand_in(&self, roles: &CpuRoles) -> Option<GroupReader> {
        for (_, group, cpu) in self.open.as_ref()?.context.plan.placements() {
            if roles.online.contains(cpu) && !roles.hands_off.contains(cpu) {
                return GroupReader::open(&*self.perf, Target::Cpu(cpu), group, Mode::Disabled).ok();
            }
        }
        None
    }

    fn needs_of_cpus(&self, columns: &Columns) -> Result<Vec<Need>> {
        let Options { subject, surveys_tasks, measures_findings, leave_counters, .. } = self.options;
        let mut needs = needs::of_columns(columns)?;
        if subject == Subject::CpusAndTasks || surveys_tasks {
            needs.push(Need::builtin(&[&["context_switches"]], Priority::Essential));
        }
        // Few counters are spare then, and the dashboard of `serve` has a panel for these.
        if matches!(leave_counters, LeaveCounters::IfSpare(_)) && columns.metrics.iter().any(|key| key == "cache_mpki")
        {
            needs.insert(0, Need::builtin(&[&["cache_misses", "instructions"]], Priority::Preferred));
        }
        if measures_findings {
            needs.extend(needs::beside_topdown(columns)?);
            let shares_all = matches!(leave_counters, LeaveCounters::Always(_));
            let of_findings = needs::of_unshown(&findings::needs::METRICS)?.into_iter();
            needs.extend(of_findings.filter(|need| !(shares_all && need.takes_topdown_register())));
        }
        Ok(needs)
    }

    fn wanted_channels(&self, columns: &Columns) -> Result<Wanted> {
        let cpus = self.machine.cpus.len();
        // The memory in use is a level that moves slowly, so it keeps pace with the refreshes only for a column.
        let (slow, extras) = columns.extras.iter().cloned().partition(|key| MEMORY_USE.contains(&key.as_str()));
        let mut wanted = Wanted {
            shown: needs::channels(&Columns { extras, ..columns.clone() })?,
            each_second: needs::channels(&Columns { extras: slow, ..Columns::default() })?,
        };
        if needs::interrupts(columns, cpus)? {
            wanted.shown.push(INTERRUPTS_CHANNEL.name.into());
        }
        if self.options.reads_all_sensors {
            let all = sources::ALL.iter().flat_map(|source| (source.channels)());
            wanted.shown.extend(all.filter(|info| info.read == ReadWhen::OnNeed).map(|info| info.name.to_owned()));
        }
        if self.options.measures_findings {
            wanted.each_second.extend(findings::needs::CHANNELS.map(String::from));
            wanted
                .each_second
                .extend((cpus <= needs::MOST_CPUS_FOR_INTERRUPTS).then(|| INTERRUPTS_CHANNEL.name.into()));
        }
        Ok(wanted)
    }

    /// Plans the groups for the present options and machine, and opens them in place of the old ones.
    fn reopen(&mut self, if_uncountable: IfUncountable) -> Result<()> {
        let roles = self.roles();
        process::keep_off(&roles.online, &roles.avoided);
        closer::share_affinity();
        if self.options.subject.counts_cpus() {
            self.machine.read_ratings(&self.root, &roles.counted);
        }
        if self.options.subject.lists_tasks() || self.options.surveys_tasks {
            process::require_own_proc()?;
        }
        if self.options.subject.lists_tasks() && if_uncountable == IfUncountable::Fail {
            grace_period::require(&self.root, &self.machine)?;
        }
        let columns = Columns { extras: self.options.extras.clone(), ..self.options.selection.columns(&self.catalog)? };
        let descriptor_limit = process::raise_descriptor_limit();
        let _stand_in = self.open_stand_in(&roles);
        // Our own groups would take the counters that the trials look for.
        self.open = None;

        let Options { subject, leave_counters, surveys_tasks, .. } = self.options;
        let outcome = if let Subject::Process(pid) = subject {
            self.planner(CountTarget::Process(pid)).plan_leaving(&needs::of_tasks(&columns)?, leave_counters)
        } else {
            self.planner(count_on(&roles.counted, &roles)).plan_leaving(&self.needs_of_cpus(&columns)?, leave_counters)
        };
        if if_uncountable == IfUncountable::Fail {
            outcome.require_events(&columns)?;
        }
        let wanted = self.wanted_channels(&columns)?;
        let reads_interrupts = wanted.contains(INTERRUPTS_CHANNEL.name);
        let spared = roles.online.without(&roles.housekeeping.intersection(&roles.counted));
        let identity = HostIdentity::with_tuning(&self.root, &self.machine, &spared);
        let CpuRoles { shown, hands_off, .. } = roles;
        // The outcome stays alive until the groups are open, since it keeps the PMU reserved.
        let mut plan =
            Plan { subject, columns, shown, hands_off, reads_interrupts, surveys_tasks, ..outcome.plan.clone() };
        plan.filter = self.options.filter.clone();
        fit_descriptor_limit(&mut plan, &self.machine, descriptor_limit);
        let wants_events = subject == Subject::CpusAndTasks || !plan.columns.events.is_empty();
        if let Some(denial) = plan.access.denial
            && wants_events
            && if_uncountable == IfUncountable::Fail
        {
            return Err(unmeasurable(advice::denied(denial, subject.counts_cpus())));
        }

        let settings = isolation::settings(&self.root, &self.machine, self.options.delay);
        self.governor_changes.follow(&self.root, &settings.governors);
        let host = Host { perf: &*self.perf, root: &self.root, machine: &self.machine, plan: &plan };
        let session = Session::open(&host, &wanted);
        let channels = session.sources.channels.clone();
        let context = Arc::new(Context {
            machine: self.machine.clone(),
            plan,
            settings,
            channels,
            host: Some(identity),
            series: None,
        });
        if session.lacks_locked_memory() && if_uncountable == IfUncountable::Fail {
            return Err(unmeasurable(advice::NO_LOCKED_MEMORY));
        }
        self.open = Some(Open { context: context.clone(), session });
        self.settings_read = clock::now();
        self.ready.push_back(Record::Context(context));
        Ok(())
    }

    /// Applies a change of options, or keeps the old ones if it cannot.
    pub fn change(&mut self, change: impl FnOnce(&mut Options)) -> Result<()> {
        let before = self.options.clone();
        change(&mut self.options);
        let result = self.reopen(IfUncountable::Fail);
        if result.is_err() {
            self.options = before;
            self.reopen(IfUncountable::Skip)?;
        }
        self.restart_schedule(clock::now());
        result
    }

    pub fn set_thread_detail(&mut self, detail: ThreadDetail) {
        self.options.thread_detail = detail;
    }

    pub fn set_delay(&mut self, delay: Nanos) {
        let last_due = self.schedule.due.saturating_sub(self.options.delay);
        self.options.delay = delay;
        self.schedule = Schedule::starting((last_due + delay).max(clock::now()), delay);
        self.refresh_settings();
    }

    fn refresh_settings(&mut self) {
        self.settings_read = clock::now();
        let settings = isolation::settings(&self.root, &self.machine, self.options.delay);
        if let Some(Open { context, .. }) = &mut self.open
            && context.settings != settings
        {
            Arc::make_mut(context).settings = settings;
            self.ready.push_back(Record::Context(context.clone()));
        }
    }

    /// Returns when the watch began.
    pub fn start_watch(&mut self, request: WatchRequest) -> Result<Nanos> {
        self.end_watch(Ending::Replaced);
        self.end_command();
        self.watched = request.cpus.clone();
        self.shared = request.shared.clone();
        match self.open_watcher(request) {
            Ok(watcher) => {
                self.ready.push_back(Record::WatchStart(watcher.setup.clone()));
                self.flushed = watcher.start;
                self.restart_schedule(watcher.start);
                Ok(self.watcher.insert(watcher).start)
            }
            Err(error) => {
                self.watched = CpuSet::default();
                self.reopen(IfUncountable::Skip)?;
                Err(error)
            }
        }
    }

    fn open_watcher(&mut self, request: WatchRequest) -> Result<Watcher> {
        self.reopen(IfUncountable::Fail)?;
        // This also waits until the monitor's old groups are closed, which interrupts their CPUs.
        grace_period::require(&self.root, &self.machine)?;
        let roles = self.roles();
        // The watch opens counters of its own wherever the monitor has none.
        let mut unread = roles.watched.clone();
        if let Some(open) = &self.open {
            unread = unread.without(&open.context.plan.placements().map(|(.., cpu)| cpu).collect());
        }
        Watcher::start(&self.planner(count_on(&unread, &roles)), &roles, request)
    }

    fn end_watch(&mut self, why: Ending) {
        if self.watcher.is_some() {
            self.take_sample(Some(why));
        }
    }

    /// Ends the command of a watch that has ended, and closes its events. Dropping the collector does so too.
    pub fn end_command(&mut self) {
        self.ended_watcher = None;
    }

    /// Ends the watch, and goes on monitoring.
    pub fn stop_watch(&mut self, why: Ending) -> Result<()> {
        self.end_watch(why);
        self.end_command();
        self.watched = CpuSet::default();
        self.change(|_| ())
    }

    /// Ends the stream; `next` still hands out what is left.
    pub fn stop(&mut self, why: Ending) {
        self.end_watch(why);
        self.has_ended = true;
    }

    fn take_sample(&mut self, watch_ending: Option<Ending>) {
        // Before the sample, whose findings name the governor.
        if self.governor_changes.happened() {
            self.refresh_settings();
        }
        let Some(Open { context, session }) = &mut self.open else { return };
        let sample = session.sample(&*self.perf, &self.root, context);
        let mut trace = self.watcher.as_mut().map(|watcher| watcher.refresh(&context.plan, &sample.readings));
        if let Some(why) = watch_ending {
            self.ended_watcher = self.watcher.take();
            trace = self.ended_watcher.as_mut().zip(trace).map(|(watcher, trace)| watcher.finish(trace, why));
        }
        self.flushed = clock::now();
        self.has_ended |= session.process_has_exited();
        self.ready.extend(trace.map(Record::Trace));
        self.ready.push_back(Record::Sample(sample));
    }

    /// What follows a refresh: a changed machine is read again, and the settings now and then.
    fn keep_up(&mut self) -> Result<()> {
        if self.open.as_ref().is_some_and(|open| open.session.is_stale) {
            self.machine = Machine::read(&self.root)?;
            self.catalog = Arc::new(Catalog::for_machine(&self.machine, &self.options.vendor_events));
            self.reopen(IfUncountable::Skip)?;
        } else if clock::now() > self.settings_read + SETTINGS_LIFETIME {
            self.refresh_settings();
        }
        Ok(())
    }

    /// However long the delay, a watch's trace is handed out each second, so that its recording is written. A flush
    /// is left out if the refresh at `refresh_due` follows within a tenth of a second.
    fn flush_due(&self, refresh_due: Nanos) -> Option<Nanos> {
        Some(self.watcher.as_ref()?.next_flush(self.flushed)).filter(|due| due + SECOND / 10 < refresh_due)
    }

    /// The next record, or `None` if the poller was woken or the stream has ended.
    pub fn next(&mut self, poller: &Poller) -> Result<Option<Record>> {
        while self.ready.is_empty() && !self.has_ended {
            let due = self.schedule.due.min(self.deadline.unwrap_or(Nanos::MAX));
            let flush_due = self.flush_due(due);
            let mut wake_at = flush_due.unwrap_or(due);
            let mut fds = Vec::new();
            let mut drain_due = Nanos::MAX;
            if let Some(Open { context, session }) = &mut self.open {
                session.begin(&self.root, context, &self.options.thread_detail);
                drain_due = session.drain_due().unwrap_or(drain_due);
                match session.rings_rest_until() {
                    Some(end) => wake_at = wake_at.min(end),
                    None => fds = session.ring_fds(),
                }
            }
            if let Some(watcher) = &mut self.watcher {
                fds.extend(watcher.fds());
            }
            let woken = poller.wait(Some(wake_at.min(drain_due)), &fds)?;
            let now = clock::now();
            if woken == Woken::ByWaker {
                break;
            } else if let Some(why) = self.watcher.as_mut().and_then(Watcher::workload_ending) {
                // Ctrl-C reaches the command too, and its death is then no failure of its own.
                if poller.wait(Some(now), &[])? == Woken::ByWaker {
                    break;
                }
                self.stop(why);
            } else if self.deadline.is_some_and(|deadline| now >= deadline) {
                self.take_sample(Some(Ending::TimeUp));
                self.has_ended = true;
            } else if now >= due {
                self.take_sample(None);
                self.keep_up()?;
                self.schedule.advance(clock::now());
            } else if woken == Woken::Readable || flush_due.is_some_and(|flush| now >= flush) {
                if let Some(open) = &mut self.open {
                    open.session.drain();
                }
                self.ready.extend(self.watcher.as_mut().map(|watcher| Record::Trace(watcher.flush())));
                self.flushed = now;
            } else if let Some(open) = self.open.as_mut().filter(|_| now >= drain_due) {
                open.session.drain();
            }
        }
        Ok(self.ready.pop_front())
    }

    pub fn context(&self) -> Option<Arc<Context>> {
        Some(self.open.as_ref()?.context.clone())
    }

    /// All since the last sample, for a caller that keeps its own time and does not call `next`. The context stays as
    /// it is, so a CPU that goes offline has no figures from then on.
    pub fn sample_now(&mut self) -> Option<Sample> {
        let Open { context, session } = self.open.as_mut()?;
        Some(session.sample(&*self.perf, &self.root, context))
    }

    /// A record that is already made, without waiting for another.
    pub fn next_ready(&mut self) -> Option<Record> {
        self.ready.pop_front()
    }
}

fn count_on<'a>(counted: &'a CpuSet, roles: &'a CpuRoles) -> CountTarget<'a> {
    CountTarget::Cpus { counted, hands_off: &roles.hands_off, for_trials: &roles.for_trials }
}

/// Gives up all counters if they need more descriptors than we may have, and records why.
fn fit_descriptor_limit(plan: &mut Plan, machine: &Machine, limit: u64) {
    let events: usize = plan.placements().map(|(_, group, cpu)| group.descriptors_on(cpu)).sum();
    let rings = if plan.surveys_tasks { plan.shown.len() } else { 0 };
    let needed = (events + rings) as u64 + SPARE_DESCRIPTORS;
    if needed <= limit || plan.groups.is_empty() {
        return;
    }
    plan.access.denial = Some(Denial::Descriptors { needed, limit });
    for group in std::mem::take(&mut plan.groups) {
        for name in group.counters.iter().flat_map(|counter| &counter.names) {
            for kind in 0..machine.kinds.len() {
                plan.absent.push(Absent { kind, name: name.clone(), reason: Reason::NoDescriptors });
            }
        }
    }
}
