//! Which cores are alike, and how far one may be from its like: for the monitor, `check`, the soak, `diff` and a rack.

pub mod hosts;
pub mod margins;

use crate::machine::{CpuId, Machine, Rating};
use margins::{LAGGING, OTHER_LOAD};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Favoured cores are rated a few percent above their peers.
const LIKE_RATING: f64 = 0.9;
/// Of two that differ under loads that we did not choose, neither is the odd one.
pub const LEAST_ALIKE: usize = 3;

/// What tells cores apart that have one model number, such as E-cores and low-power E-cores, or Zen 5 and Zen 5c.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Build {
    kind: usize,
    /// Of its L2 and L3, in KiB.
    caches: [Option<u64>; 2],
    rating: Rating,
}

impl Build {
    fn is_like(&self, other: &Self) -> bool {
        let is_below = |a: &Self, b: &Self| a.rating.is_below(&b.rating, LIKE_RATING);
        self.kind == other.kind && self.caches == other.caches && !is_below(self, other) && !is_below(other, self)
    }
}

/// The upper of the two middle values, so that of two cores the slower is the odd one.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Whether a CPU's package has cores of its kind that are built to run faster. Which they are differs from chip to chip.
pub fn is_rated_lower(machine: &Machine, cpu: CpuId) -> bool {
    let Some(own) = machine.cpu(cpu) else { return false };
    let mut others = machine.cpus.iter().filter(|other| (other.package, other.kind) == (own.package, own.kind));
    others.any(|other| own.rating.is_below(&other.rating, LIKE_RATING))
}

/// A CPU that is fully busy.
pub struct Loaded {
    pub cpu: CpuId,
    pub ghz: f64,
    pub ipc: f64,
}

pub struct Peers<'a> {
    machine: &'a Machine,
    /// In the order of `Machine::cpus`.
    builds: Vec<Build>,
}

impl<'a> Peers<'a> {
    pub fn of(machine: &'a Machine) -> Self {
        let mut builds: Vec<_> =
            machine.cpus.iter().map(|cpu| Build { kind: cpu.kind, caches: [None; 2], rating: cpu.rating }).collect();
        for cache in machine.caches.iter().filter(|cache| matches!(cache.level, 2 | 3)) {
            for index in cache.cpus.iter().filter_map(|cpu| machine.index_of(cpu)) {
                builds[index].caches[usize::from(cache.level - 2)] = Some(cache.size_kib.unwrap_or(0));
            }
        }
        Self { machine, builds }
    }

    fn build(&self, cpu: CpuId) -> Option<&Build> {
        self.builds.get(self.machine.index_of(cpu)?)
    }

    fn core(&self, cpu: CpuId) -> Option<usize> {
        self.machine.cpu(cpu).map(|cpu| cpu.core)
    }

    fn are_alike(&self, a: CpuId, b: CpuId) -> bool {
        self.build(a).zip(self.build(b)).is_some_and(|(a, b)| a.is_like(b))
    }

    /// For each CPU, the median value of the CPUs like it. Siblings have one clock and say nothing about each other,
    /// so a CPU with no like on another core is left out.
    pub fn usual(&self, values: &BTreeMap<CpuId, f64>) -> BTreeMap<CpuId, f64> {
        let usual_for = |cpu: CpuId| {
            let likes = || values.iter().filter(|(other, _)| self.are_alike(cpu, **other));
            median(likes().map(|(_, value)| *value))
                .filter(|_| likes().any(|(other, _)| self.core(*other) != self.core(cpu)))
        };
        // A large machine has hundreds of CPUs and few builds.
        let mut by_build = HashMap::new();
        let mut usual = BTreeMap::new();
        for &cpu in values.keys() {
            if let Some(value) = *by_build.entry(self.build(cpu)).or_insert_with(|| usual_for(cpu)) {
                usual.insert(cpu, value);
            }
        }
        usual
    }

    /// The CPUs that lag the cores like them under a like load, each with the median clock of those cores.
    pub fn laggards(&self, busy: Vec<Loaded>) -> BTreeMap<CpuId, f64> {
        let usual = self.usual(&busy.iter().map(|own| (own.cpu, own.ghz)).collect());
        let lags = |own: &Loaded| usual.get(&own.cpu).is_some_and(|&usual| LAGGING.is_exceeded(own.ghz, usual));
        let (slow, others): (Vec<Loaded>, Vec<Loaded>) = busy.into_iter().partition(lags);
        let mut laggards = BTreeMap::new();
        for own in slow {
            let is_like =
                |other: &&Loaded| !OTHER_LOAD.is_exceeded(own.ipc, other.ipc) && self.are_alike(own.cpu, other.cpu);
            let like_cores: BTreeSet<_> = others.iter().filter(is_like).map(|other| self.core(other.cpu)).collect();
            if like_cores.len() + 1 >= LEAST_ALIKE {
                laggards.extend(median(others.iter().filter(is_like).map(|other| other.ghz)).map(|ghz| (own.cpu, ghz)));
            }
        }
        laggards
    }
}
