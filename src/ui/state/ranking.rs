//! The order of the Overview's cores and processes. It follows their load, but not its noise: rows that changed places at
//! each refresh could not be read, and would be most of the bytes.

use super::trouble::Trouble;
use crate::{
    base::units::Nanos,
    metrics::{Snapshot, TaskRow},
    sample::Pid,
    ui::model::Model,
};
use std::cmp::Reverse;

/// The least change that moves a row, in percent of a CPU.
const CORE_MARGIN: f64 = 8.0;
const PROCESS_MARGIN: f64 = 1.5;
/// As does a change by this share of its load.
const RELATIVE_MARGIN: f64 = 0.1;
/// As a share of the other's load.
const LEAD_TO_PASS: f64 = 0.25;
/// A process stays listed for this many refreshes after it last ran.
const LINGER: usize = 60;
/// More than the highest window has room for.
const MOST_PROCESSES: usize = 80;
/// Up to this many samples may pass between two frames. More is a jump in a replay.
const LONGEST_STEP: usize = 8;

/// The load that a row is ranked by.
#[derive(Debug, Clone, Copy, Default)]
struct SteadyLoad(f64);

impl SteadyLoad {
    /// It rises at once and falls by halves, so that something that runs in bursts keeps its place.
    fn follow(&mut self, load: f64, margin: f64) {
        let target = load.max(self.0 / 2.0);
        if (load - self.0).abs() > margin.max(RELATIVE_MARGIN * self.0) {
            self.0 = target;
        }
    }
}

#[derive(Debug, Clone)]
pub struct RankedProcess {
    pub pid: Pid,
    /// As of the last refresh in which it was among the busiest.
    pub task: TaskRow,
    refreshes_since: usize,
    load: SteadyLoad,
}

impl RankedProcess {
    /// Whether its figures are those of this refresh.
    pub fn is_current(&self) -> bool {
        self.refreshes_since == 0
    }
}

/// Processes that share a full CPU take turns at being the busiest, so one passes another only by a clear lead.
fn move_up_the_clearly_busier(processes: &mut [RankedProcess]) {
    for place in 1..processes.len() {
        let load = processes[place].load.0;
        let is_passed = |above: &RankedProcess| load > above.load.0 * (1.0 + LEAD_TO_PASS) + PROCESS_MARGIN;
        if let Some(passed) = processes[..place].iter().position(is_passed) {
            processes[passed..=place].rotate_right(1);
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Ranking {
    /// The number of the sample that it follows from.
    sample: usize,
    /// That sample's. After a jump, another may have its number.
    time: Nanos,
    /// Both in the order of `Machine::cores`.
    core_loads: Vec<SteadyLoad>,
    core_places: Vec<usize>,
    pub processes: Vec<RankedProcess>,
}

impl Ranking {
    pub fn place_of_core(&self, core: usize) -> usize {
        self.core_places.get(core).copied().unwrap_or(core)
    }

    fn rank_cores(&mut self, snapshot: &Snapshot, trouble: &Trouble) {
        let machine = &snapshot.context().machine;
        let cores = machine.cores.len();
        let mut loads = vec![0.0; cores];
        let mut severities = vec![None; cores];
        // A CPU's index is also its row.
        for (row, cpu) in machine.cpus.iter().enumerate() {
            loads[cpu.core] += snapshot.busy(row).value().unwrap_or(0.0);
            severities[cpu.core] = severities[cpu.core].max(trouble.of_row(&snapshot.evaluator.rows[row]));
        }
        self.core_loads.resize(cores, SteadyLoad::default());
        for (steady, load) in self.core_loads.iter_mut().zip(loads) {
            steady.follow(load, CORE_MARGIN);
        }
        let mut order: Vec<usize> = (0..cores).collect();
        order.sort_by_key(|&core| Reverse((severities[core], self.core_loads[core].0.round() as u64)));
        self.core_places.resize(cores, 0);
        for (place, core) in order.into_iter().enumerate() {
            self.core_places[core] = place;
        }
    }

    fn rank_processes(&mut self, snapshot: &Snapshot, trouble: &Trouble) {
        for process in &mut self.processes {
            process.refreshes_since += 1;
        }
        for task in snapshot.tasks.top_processes(MOST_PROCESSES) {
            let Some(pid) = task.pid else { continue };
            match self.processes.iter_mut().find(|known| known.pid == pid) {
                Some(known) => (known.task, known.refreshes_since) = (task, 0),
                None => {
                    self.processes.push(RankedProcess { pid, task, refreshes_since: 0, load: SteadyLoad::default() })
                }
            }
        }
        for process in &mut self.processes {
            let share = process.task.share_pct.value().filter(|_| process.is_current());
            process.load.follow(share.unwrap_or(0.0), PROCESS_MARGIN);
        }
        // An older recording lists only the processes that ran.
        let sample = &snapshot.tasks.sample;
        let may_run_again = |pid| sample.process_table.processes.is_empty() || sample.process(pid).is_some();
        self.processes
            .retain(|process| process.is_current() || process.refreshes_since <= LINGER && may_run_again(process.pid));
        self.processes.sort_by_cached_key(|process| Reverse(trouble.of_process(process.pid)));
        let same_trouble =
            |a: &RankedProcess, b: &RankedProcess| trouble.of_process(a.pid) == trouble.of_process(b.pid);
        self.processes.chunk_by_mut(same_trouble).for_each(move_up_the_clearly_busier);
        self.processes.truncate(MOST_PROCESSES);
    }

    /// Takes in the model's latest sample, unless it has already.
    pub fn follow(&mut self, model: &Model, snapshot: &Snapshot) {
        match model.history.count.checked_sub(self.sample) {
            Some(0) if self.time == snapshot.unix_time => return,
            Some(1..=LONGEST_STEP) => {}
            _ => *self = Self::default(),
        }
        (self.sample, self.time) = (model.history.count, snapshot.unix_time);
        let trouble = Trouble::of(model);
        self.rank_cores(snapshot, &trouble);
        self.rank_processes(snapshot, &trouble);
    }
}
