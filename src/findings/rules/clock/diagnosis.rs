//! Which busy CPUs are slow, and what the evidence says holds each one down.

use super::readings::Readings;
use crate::{
    findings::{
        finding::Severity,
        peers::{Loaded, Peers},
    },
    machine::{Processor, VectorSlowdown, Vendor, limit_reason},
    metrics::{GHZ, IPC, Snapshot},
};
use std::collections::BTreeSet;

/// A CPU that is less busy is meant to run slowly.
const LEAST_BUSY_PCT: f64 = 50.0;
/// A clock within this share of another counts as the same.
const NEARLY: f64 = 0.95;

/// Only CPUs that are this busy, and that no governor slows on purpose, are compared.
const PEER_BUSY_PCT: f64 = 85.0;
/// Code that keeps the vector units full does not wait much.
const LEAST_VECTOR_IPC: f64 = 0.5;

/// A core that throttles hovers a little below its limit.
const THERMAL_MARGIN: f64 = 2.0;
/// Zen processors do not state their limit. Most hold 95, give or take a few tenths.
pub const HOT_CELSIUS: f64 = 94.5;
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
    /// The CPU has time to spare, so it is slowed on purpose.
    Governor,
}

/// One busy CPU in one interval.
#[derive(Debug, Clone)]
pub struct Diagnosis {
    pub ghz: f64,
    /// An estimate of the clock is too rough to accuse a CPU with, unless a sensor bears it out.
    pub is_estimate: bool,
    pub base_ghz: Option<f64>,
    /// Its top clock, which stands in where no base is known.
    pub max_ghz: Option<f64>,
    /// The median clock of its peers, if it lags them.
    pub peers_ghz: Option<f64>,
    ipc: Option<f64>,
    may_save_power: bool,
    pub readings: Readings,
    pub cause: Option<Cause>,
    /// Heavy vector code would make a healthy core this slow. No counter that is open tells whether such code runs.
    pub may_be_vector_code: bool,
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

    pub fn severity(&self) -> Severity {
        match self.cause {
            Some(Cause::Heat) if self.missed_ghz().is_some() => Severity::Critical,
            // Many desktop and laptop processors are built to rise in turbo until they are this hot.
            Some(Cause::Heat) if !self.is_slow() => Severity::Notice,
            Some(Cause::Governor) => Severity::Notice,
            Some(Cause::Power) | None if self.may_be_vector_code => Severity::Notice,
            _ => Severity::Warning,
        }
    }

    pub fn is_fault(&self) -> bool {
        self.severity() > Severity::Notice
    }

    /// The shortfall in coarse steps, so that a sentence does not hop among CPUs that are equally slow.
    pub fn rank(&self) -> f64 {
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

    fn has_lowered_power_limit(&self) -> bool {
        self.readings.power_limit.zip(self.readings.rated_watts).is_some_and(|(limit, rated)| limit < NEARLY * rated)
    }

    fn fits_vector_code(&self, processor: &Processor, is_whole_package_slow: bool) -> bool {
        let Some(slowdown) = processor.vector_slowdown() else { return false };
        let is_near = |expected: f64| self.ghz >= slowdown.least_share() * expected;
        let fits_peers = |peers| is_whole_package_slow || (slowdown == VectorSlowdown::EachCore && is_near(peers));
        self.base_ghz.is_some_and(is_near)
            && self.peers_ghz.is_none_or(fits_peers)
            && self.ipc.is_none_or(|ipc| ipc >= LEAST_VECTOR_IPC)
            && !(self.cause == Some(Cause::Power) && self.has_lowered_power_limit())
    }

    fn is_hot_without_limit(&self) -> bool {
        self.readings.thermal_limit.is_none() && self.readings.celsius.is_some_and(|celsius| celsius >= HOT_CELSIUS)
    }

    /// What holds a slow CPU's whole package down.
    fn cause_in_package(&self, is_whole_package_slow: bool) -> Option<Cause> {
        if self.readings.reports(THERMAL_REASONS) {
            Some(Cause::Heat)
        } else if self.reports_power_limit() || self.is_at_power_limit(is_whole_package_slow) {
            Some(Cause::Power)
        } else {
            self.is_hot_without_limit().then_some(Cause::Heat)
        }
    }

    /// The CPU's own evidence comes before its package's, which may be about another core. Heat comes before the cap,
    /// because the kernel's thermal governors work by lowering the cap.
    fn find_cause(&self, vendor: Vendor, is_whole_package_slow: bool) -> Option<Cause> {
        if !self.is_slow() {
            let is_hot_zen = vendor == Vendor::Amd && self.is_hot_without_limit();
            return (self.is_at_thermal_limit() || self.has_begun_throttling() || is_hot_zen).then_some(Cause::Heat);
        }
        // Beside a governor that saves power, a passing episode proves nothing. Nor does the temperature on Arm, where
        // heat slows a CPU only through its cap.
        let is_held_by_heat = if self.may_save_power {
            self.is_at_thermal_limit() && (vendor.is_x86() || self.is_at_cap())
        } else {
            self.is_at_thermal_limit() || self.has_begun_throttling()
        };
        if is_held_by_heat {
            Some(Cause::Heat)
        } else if self.is_at_cap() {
            Some(Cause::Cap)
        } else if self.may_save_power {
            self.cause_in_package(is_whole_package_slow).filter(|_| is_whole_package_slow).or(Some(Cause::Governor))
        } else {
            self.cause_in_package(is_whole_package_slow)
        }
    }
}

/// Sets `peers_ghz` for the CPUs that run well below the cores like them under a like load.
fn compare_peers(snapshot: &Snapshot, diagnoses: &mut [Option<Diagnosis>]) {
    let machine = &snapshot.context().machine;
    let loaded = |index: usize| {
        let own = diagnoses[index].as_ref().filter(|own| !own.is_estimate && !own.may_save_power)?;
        let loaded = Loaded { cpu: machine.cpus[index].id, ghz: own.ghz, ipc: own.ipc? };
        (snapshot.busy(index).value()? >= PEER_BUSY_PCT).then_some(loaded)
    };
    let loaded = Vec::from_iter((0..machine.cpus.len()).filter_map(loaded));
    if loaded.is_empty() {
        return;
    }
    let laggards = Peers::of(machine).laggards(loaded);
    for (own, cpu) in diagnoses.iter_mut().zip(&machine.cpus) {
        // A recording may lack the ratings, and still have the top clock of a CPU that looked slow.
        if let Some(own) = own.as_mut().filter(|own| own.readings.top_ghz.is_none_or(|top| own.ghz < NEARLY * top)) {
            own.peers_ghz = laggards.get(&cpu.id).copied();
        }
    }
}

pub fn diagnose(snapshot: &Snapshot) -> Vec<Option<Diagnosis>> {
    let machine = &snapshot.context().machine;
    let bases = snapshot.bases_ghz();
    let readings = Readings::of_cpus(snapshot.context(), snapshot.channel_values(), snapshot.interval);
    let of_busy_cpu = |index: usize| {
        let (cpu, ghz) = (&machine.cpus[index], snapshot.figure(index, GHZ));
        let busy_pct = snapshot.busy(index).value().filter(|&pct| pct >= LEAST_BUSY_PCT && !snapshot.polls(index))?;
        Some(Diagnosis {
            ghz: ghz.value()?,
            is_estimate: ghz.is_approximate(),
            base_ghz: bases[index],
            max_ghz: machine.nominal_ghz(cpu),
            peers_ghz: None,
            ipc: snapshot.figure(index, IPC).value(),
            may_save_power: snapshot.context().settings.may_save_power(cpu.id, busy_pct),
            readings: readings(index),
            cause: None,
            may_be_vector_code: false,
        })
    };
    let mut diagnoses: Vec<_> = (0..machine.cpus.len()).map(of_busy_cpu).collect();
    compare_peers(snapshot, &mut diagnoses);
    let with_cpus = diagnoses.iter().zip(&machine.cpus);
    let packages_with_fast_cpu: BTreeSet<u32> = with_cpus
        .filter(|(own, _)| own.as_ref().is_some_and(|own| !own.is_slow()))
        .map(|(_, cpu)| cpu.package)
        .collect();
    for (diagnosis, cpu) in diagnoses.iter_mut().zip(&machine.cpus) {
        if let Some(diagnosis) = diagnosis {
            let is_whole_package_slow = !packages_with_fast_cpu.contains(&cpu.package);
            diagnosis.cause = diagnosis.find_cause(machine.processor.vendor, is_whole_package_slow);
            diagnosis.may_be_vector_code = diagnosis.fits_vector_code(&machine.processor, is_whole_package_slow);
        }
    }
    diagnoses
}
