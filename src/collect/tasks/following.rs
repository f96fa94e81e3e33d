//! Says in each sample who ran, by whichever method the plan asks for.

use super::{
    accounting::{TaskAccounting, kernel_clock},
    attribution::Attribution,
    names::TaskNames,
    owners::Owners,
    reconcile::{Coverage, reconcile},
    survey::Survey,
    task_files,
    threads::ProcessThreads,
};
use crate::{
    base::units::Nanos,
    collect::{clock, counters::groups::CpuCounters, perf::Perf, sources::Host},
    machine::SysDir,
    sample::{Context, Sample, Subject},
};
use std::collections::{BTreeMap, HashMap};

enum Method {
    /// `-p`.
    OwnCounters(ProcessThreads),
    /// `--tasks`. The accounting is only for hands-off CPUs.
    EverySwitch(Attribution, Option<TaskAccounting>),
    WithinBudget(Survey, TaskAccounting),
    /// `WithinBudget`, before it has begun.
    Waiting,
}

pub struct Following {
    method: Method,
    names: TaskNames,
    owners: Owners,
}

impl Following {
    /// `None` if the plan follows no tasks.
    pub fn new(host: &Host, counters: &mut CpuCounters) -> Option<Self> {
        let Host { perf, root, plan, .. } = *host;
        let mut names = TaskNames::new(root, &[]);
        let method = match plan.subject {
            Subject::Process(pid) => Method::OwnCounters(ProcessThreads::new(perf, root, plan, pid)),
            Subject::CpusAndTasks => {
                let start = clock::now();
                let all_tasks = task_files::all(root);
                names = TaskNames::new(root, &all_tasks);
                let accounting = plan.shown.overlaps(&plan.hands_off).then(|| TaskAccounting::new(root, kernel_clock));
                Method::EverySwitch(Attribution::new(plan, counters, start, &all_tasks), accounting)
            }
            _ if plan.surveys_tasks => Method::Waiting,
            _ => return None,
        };
        Some(Self { method, names, owners: Owners::new(root) })
    }

    /// Reading every process takes a while, which the first frame of a screen does not wait for.
    pub fn begin(&mut self, root: &SysDir, context: &Context, counters: &mut CpuCounters) {
        if matches!(self.method, Method::Waiting) {
            let survey = Survey::start(context, counters);
            self.method = Method::WithinBudget(survey, TaskAccounting::new(root, kernel_clock));
        }
    }

    pub fn drain(&mut self, counters: &mut CpuCounters) {
        match &mut self.method {
            Method::EverySwitch(attribution, _) => attribution.drain(counters, &mut self.names),
            Method::WithinBudget(survey, _) => survey.drain(counters, &mut self.names),
            Method::OwnCounters(_) | Method::Waiting => {}
        }
    }

    pub fn rings_rest_until(&self) -> Option<Nanos> {
        if let Method::WithinBudget(survey, _) = &self.method { survey.rests_until() } else { None }
    }

    pub fn process_has_exited(&self) -> bool {
        matches!(&self.method, Method::OwnCounters(threads) if threads.has_exited())
    }

    /// Call after reading the counters into `sample`, which began at `read_at`.
    pub fn finish(
        &mut self,
        perf: &dyn Perf,
        root: &SysDir,
        context: &Context,
        counters: &mut CpuCounters,
        read_at: Nanos,
        sample: &mut Sample,
    ) {
        let plan = &context.plan;
        let mut starts = HashMap::new();
        match &mut self.method {
            Method::OwnCounters(threads) => threads.sample(perf, root, plan, sample),
            Method::EverySwitch(attribution, accounting) => {
                attribution.finish(counters, &mut self.names, read_at, sample);
                if let Some(accounting) = accounting {
                    let mut accounted = accounting.scan(sample.interval);
                    for process in &mut accounted {
                        process.keep_only(&plan.hands_off);
                    }
                    let coverage = Coverage { context, gaps: BTreeMap::new() };
                    sample.tasks = reconcile(std::mem::take(&mut sample.tasks), &accounted, &coverage);
                }
            }
            Method::WithinBudget(survey, accounting) => {
                let accounted = accounting.scan(sample.interval);
                starts.extend(accounted.iter().filter_map(|process| Some((process.pid, process.started?))));
                for thread in accounted.iter().flat_map(|process| &process.threads) {
                    self.names.set(thread.stat.id.tid, &thread.stat.name);
                }
                let gaps = survey.finish(counters, &mut self.names, &accounted, read_at, sample);
                sample.tasks = reconcile(std::mem::take(&mut sample.tasks), &accounted, &Coverage { context, gaps });
            }
            Method::Waiting => {}
        }
        self.owners.describe(sample, starts, &mut self.names, &plan.hands_off, read_at);
        self.names.forget_exited(read_at.saturating_sub(sample.interval));
    }
}
