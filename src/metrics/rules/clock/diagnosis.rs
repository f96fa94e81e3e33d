//! Which busy CPUs are slow, and what the evidence says holds each one down.

use super::readings::{self, Readings};
use crate::{
    metrics::{
        rules::{
            idle_polling::polls,
            survey::{self, Symptom},
        },
        set::{GHZ, IPC},
        snapshot::Snapshot,
    },
    sample::sensors::limit_reason,
};
use std::collections::BTreeSet;

/// A CPU that is less busy is meant to run slowly.
const LEAST_BUSY_PCT: f64 = 50.0;
/// A clock within this share of another counts as the same.
const NEARLY: f64 = 0.95;

/// A governor gives CPUs their full clock only when they are about this busy, so only those are compared.
const PEER_BUSY_PCT: f64 = 85.0;
/// Favoured cores and turbo steps differ by less.
const SHARE_OF_PEERS: f64 = 0.85;
const LEAST_PEER_CORES: usize = 2;
/// Like loads differ in IPC by no more than this share.
const LIKE_IPC: f64 = 0.25;

/// A core that throttles hovers a little below its limit.
const THERMAL_MARGIN: f64 = 2.0;
/// Zen processors do not state their limit. Most have this one.
const HOT_CELSIUS: f64 = 95.0;
/// The clock moves in steps, and on Arm it is an estimate.
const CAP_TOLERANCE: f64 = 0.07;
const LEAST_POWER_LIMITED_SHARE: f64 = 0.1;
/// A package draws more than this share of its sustained limit only in a burst, or when it cannot go lower.
const BURST: f64 = 1.1;

pub const THERMAL_REASONS: u64 =
    limit_reason::PROCHOT | limit_reason::THERMAL | limit_reason::AVERAGE_THERMAL | limit_reason::REGULATOR_THERMAL;
pub const POWER_REASONS: u64 = limit_reason::PL1 | limit_reason::PL2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Heat,
    Power,
    Cap,
}

/// One busy CPU in one interval.
#[derive(Debug, Clone)]
pub struct Diagnosis {
    pub ghz: f64,
    /// An estimate of the clock is too rough to accuse a CPU with, unless a sensor bears it out.
    pub is_estimate: bool,
    pub base_ghz: Option<f64>,
    /// The top clock of its kind, which stands in where no base is known.
    pub max_ghz: Option<f64>,
    /// The median clock of its peers, if it lags them.
    pub peers_ghz: Option<f64>,
    pub readings: Readings,
    pub cause: Option<Cause>,
}

impl Diagnosis {
    /// The base clock, or the top clock where there is no base, if the CPU runs below that.
    pub fn missed_ghz(&self) -> Option<f64> {
        self.base_ghz.or(self.max_ghz).filter(|nominal| self.ghz < NEARLY * nominal)
    }

    pub fn is_slow(&self) -> bool {
        self.missed_ghz().is_some() || self.peers_ghz.is_some()
    }

    /// The share by which it is slow.
    pub fn shortfall(&self) -> f64 {
        self.missed_ghz().or(self.peers_ghz).map_or(0.0, |expected| 1.0 - self.ghz / expected)
    }

    /// The shortfall in coarse steps, so that a sentence does not hop among CPUs that are equally slow.
    fn rank(&self) -> f64 {
        (self.shortfall() / (1.0 - NEARLY)).round()
    }

    pub fn is_at_thermal_limit(&self) -> bool {
        let margin = if self.is_slow() { THERMAL_MARGIN } else { 0.0 };
        matches!((self.readings.celsius, self.readings.thermal_limit), (Some(now), Some(limit)) if now >= limit - margin)
    }

    pub fn has_begun_throttling(&self) -> bool {
        self.readings.throttles.is_some_and(|episodes| episodes > 0.0)
    }

    pub fn reports_power_limit(&self) -> bool {
        self.readings.reports(POWER_REASONS)
            || self.readings.power_limited_share.is_some_and(|share| share >= LEAST_POWER_LIMITED_SHARE)
    }

    fn is_at_cap(&self) -> bool {
        let (Some(cap), Some(top)) = (self.readings.cap_ghz, self.readings.top_ghz.or(self.base_ghz)) else {
            return false;
        };
        cap < NEARLY * top && (self.ghz / cap - 1.0).abs() <= CAP_TOLERANCE
    }

    fn is_at_power_limit(&self, is_whole_package_slow: bool) -> bool {
        let (Some(watts), Some(limit)) = (self.readings.watts, self.readings.power_limit) else { return false };
        watts >= NEARLY * limit && (watts <= BURST * limit || is_whole_package_slow)
    }

    /// The CPU's own evidence comes before its package's, which may be about another core. Heat comes before the cap,
    /// because the kernel's thermal governors work by lowering the cap.
    fn find_cause(&self, is_whole_package_slow: bool) -> Option<Cause> {
        let Readings { celsius, thermal_limit, .. } = self.readings;
        if self.is_at_thermal_limit() || self.has_begun_throttling() {
            Some(Cause::Heat)
        } else if !self.is_slow() {
            None
        } else if self.is_at_cap() {
            Some(Cause::Cap)
        } else if self.readings.reports(THERMAL_REASONS) {
            Some(Cause::Heat)
        } else if self.reports_power_limit() || self.is_at_power_limit(is_whole_package_slow) {
            Some(Cause::Power)
        } else if thermal_limit.is_none() && celsius.is_some_and(|celsius| celsius >= HOT_CELSIUS) {
            Some(Cause::Heat)
        } else {
            None
        }
    }
}

struct Peer {
    cpu: usize,
    ghz: f64,
    ipc: f64,
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Sets `peers_ghz` for the CPUs of one kind that run well below the others under a like load.
fn compare_peers(snapshot: &Snapshot, kind: usize, diagnoses: &mut [Option<Diagnosis>]) -> Option<()> {
    let cpus = &snapshot.context().machine.cpus;
    let as_peer = |cpu: usize| {
        let ghz = diagnoses[cpu].as_ref().filter(|own| !own.is_estimate && cpus[cpu].kind == kind)?.ghz;
        let ipc = snapshot.row(cpu)[IPC].value()?;
        (snapshot.busy(cpu).value()? >= PEER_BUSY_PCT).then_some(Peer { cpu, ghz, ipc })
    };
    let peers: Vec<Peer> = (0..cpus.len()).filter_map(as_peer).collect();
    let usual_ghz = median(peers.iter().map(|peer| peer.ghz))?;
    let (laggards, others): (Vec<Peer>, Vec<Peer>) =
        peers.into_iter().partition(|peer| peer.ghz < SHARE_OF_PEERS * usual_ghz);
    for laggard in laggards {
        let like = || others.iter().filter(|other| (laggard.ipc / other.ipc - 1.0).abs() <= LIKE_IPC);
        let like_cores: BTreeSet<usize> = like().map(|other| cpus[other.cpu].core).collect();
        let own = diagnoses[laggard.cpu].as_mut()?;
        // Some processors mix cores of one design and different top clocks.
        let is_at_own_top = own.readings.top_ghz.is_some_and(|top| own.ghz >= NEARLY * top);
        if like_cores.len() >= LEAST_PEER_CORES && !is_at_own_top {
            own.peers_ghz = median(like().map(|other| other.ghz));
        }
    }
    Some(())
}

fn diagnose(snapshot: &Snapshot) -> Vec<Option<Diagnosis>> {
    let machine = &snapshot.context().machine;
    let bases: Vec<_> = (0..machine.kinds.len()).map(|kind| snapshot.base_ghz(kind)).collect();
    let readings = readings::of_cpus(snapshot);
    let of_busy_cpu = |cpu: usize| {
        let ghz = snapshot.row(cpu)[GHZ];
        if snapshot.busy(cpu).value()? < LEAST_BUSY_PCT || polls(snapshot, cpu) {
            return None;
        }
        let kind = machine.cpus[cpu].kind;
        Some(Diagnosis {
            ghz: ghz.value()?,
            is_estimate: ghz.is_approximate(),
            base_ghz: bases[kind],
            max_ghz: machine.kinds[kind].max_khz.map(|khz| khz as f64 / 1e6),
            peers_ghz: None,
            readings: readings(cpu),
            cause: None,
        })
    };
    let mut diagnoses: Vec<_> = (0..machine.cpus.len()).map(of_busy_cpu).collect();
    for kind in 0..machine.kinds.len() {
        compare_peers(snapshot, kind, &mut diagnoses);
    }
    let with_cpus = diagnoses.iter().zip(&machine.cpus);
    let packages_with_fast_cpu: BTreeSet<u32> = with_cpus
        .filter(|(own, _)| own.as_ref().is_some_and(|own| !own.is_slow()))
        .map(|(_, cpu)| cpu.package)
        .collect();
    for (diagnosis, cpu) in diagnoses.iter_mut().zip(&machine.cpus) {
        if let Some(diagnosis) = diagnosis {
            diagnosis.cause = diagnosis.find_cause(!packages_with_fast_cpu.contains(&cpu.package));
        }
    }
    diagnoses
}

/// `None` for a CPU that is not busy, or whose clock is not known.
pub fn of(snapshot: &Snapshot, cpu: usize) -> Option<&Diagnosis> {
    snapshot.diagnoses.get_or_init(|| diagnose(snapshot))[cpu].as_ref()
}

/// The CPUs that one cause holds down. The slowest is the worst.
pub fn held_by(snapshot: &Snapshot, cause: Cause) -> Vec<Symptom> {
    survey::symptoms(snapshot, |cpu| of(snapshot, cpu).filter(|own| own.cause == Some(cause)).map(Diagnosis::rank))
}
