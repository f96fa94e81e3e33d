//! What a soak's results and figures say of each CPU.

use super::load::{Rounds, Work};
use crate::{
    check::{
        figures::PartFigures,
        report::{Check, CheckId, Grade},
    },
    findings::peers::margins::{FAR_BEHIND_IN_SOAK, HOTTER, LAGGING_IN_SOAK},
    machine::{CpuId, VectorSlowdown},
};

/// Most processors slow down at about this temperature, and some do not say when they do.
const HOT_CELSIUS: f64 = 95.0;
const LEAST_SHARE_OF_BASE: f64 = 0.9;
/// A clock within this share of the base counts as the base.
const NEAR_BASE: f64 = 0.05;
/// A sibling's work can slow the chain of adds by this share.
const TIMING_ERROR: f64 = 0.25;
const LEAST_SHARE_OF_CPU: f64 = 0.8;

/// `work` is `None` if the CPU never ran our thread.
pub fn results(cpu: CpuId, work: Option<&Work>) -> [Check; 2] {
    let skipped = |id, text: &str| Check::on(id, cpu, Grade::Skipped, text);
    let Some(work) = work else {
        let text = "The soak was not given this CPU in time: a real-time task holds it, or a cpuset excludes it.";
        return [skipped(CheckId::Compute, text), skipped(CheckId::Memory, text)];
    };
    let grade = |id, rounds: Rounds, [right_text, wrong_text]: [&str; 2]| {
        let share = rounds.cpu_seconds / rounds.seconds;
        if rounds.wrong > 0 {
            Check::on(id, cpu, Grade::Fail, wrong_text).with(0.0, rounds.wrong as f64, "wrong")
        } else if work.was_moved {
            skipped(id, "The loop was moved off this CPU, as happens when it goes offline or leaves our cpuset.")
        } else if rounds.count == 0 {
            skipped(id, "The soak ended before this loop ran.")
        } else if share < LEAST_SHARE_OF_CPU {
            let text = format!("{right_text} But other tasks had the CPU for much of the time, so it was tested less.");
            Check::on(id, cpu, Grade::Warn, text).with(1.0, share, "of the time")
        } else {
            Check::on(id, cpu, Grade::Pass, right_text)
        }
    };
    let of_compute = [
        "Every product of matrices was right.",
        "Products of matrices came out wrong. Look at the voltage, any overclocking and the cooling, or replace the processor.",
    ];
    let of_memory = [
        "Every word was read back as it had been written.",
        "Words were not read back as they had been written. The fault is in the memory, the caches or this core.",
    ];
    [
        grade(CheckId::Compute, work.heating.rounds.plus(work.sustained.rounds), of_compute),
        match work.memory {
            Some(steps) if work.fits_cache && steps.wrong == 0 => {
                skipped(CheckId::Memory, "There is not enough free memory for a buffer beyond the cache.")
            }
            Some(steps) => grade(CheckId::Memory, steps, of_memory),
            None => skipped(CheckId::Memory, "There is not enough free memory for a buffer."),
        },
    ]
}

/// What a core is held against.
#[derive(Debug, Clone, Copy, Default)]
pub struct Expected<'a> {
    /// The medians of the like cores.
    pub ghz: Option<f64>,
    pub celsius: Option<f64>,
    pub base_ghz: Option<f64>,
    /// The texts of the findings that named it, and were more than notices.
    pub heat_finding: Option<&'a str>,
    pub limit_finding: Option<&'a str>,
    pub was_at_thermal_limit: bool,
    /// The compute load is heavy vector code.
    pub slows_for_vectors: bool,
    pub is_guest: bool,
}

/// `package` stands in where the cores have no sensors of their own.
pub fn thermal(core: &PartFigures, package: Option<&PartFigures>, expected: &Expected) -> Check {
    let celsius = core.value("celsius").or_else(|| package?.value("celsius"));
    let episodes = core.value("thermal_throttles");
    let is_hotter = celsius.zip(expected.celsius).is_some_and(|(own, usual)| HOTTER.is_exceeded(own, usual));
    let throttled = expected.was_at_thermal_limit || episodes.is_some_and(|episodes| episodes >= 1.0);
    let is_hot = throttled || celsius.is_some_and(|celsius| celsius >= HOT_CELSIUS);
    let share_of_base = core.value("ghz").zip(expected.base_ghz).map(|(ghz, base)| ghz / base);
    let is_below = |shortfall: f64| share_of_base.is_some_and(|share| share < 1.0 - shortfall);
    let boosts = share_of_base.is_some_and(|share| share > 1.0 + NEAR_BASE);
    let (grade, text) = match (expected.heat_finding, episodes, celsius) {
        (Some(finding), ..) => (Grade::Fail, finding),
        _ if throttled && is_below(if core.is_estimated("ghz") { TIMING_ERROR } else { NEAR_BASE }) => {
            (Grade::Fail, "It throttled for heat, and ran below its base clock. Check the cooling.")
        }
        _ if is_hotter => {
            let grade = if throttled && !boosts { Grade::Fail } else { Grade::Warn };
            (grade, "Much hotter than the cores like it. Check how the heatsink sits.")
        }
        _ if is_hot && (share_of_base.is_none() || is_below(NEAR_BASE)) => {
            (Grade::Warn, "It is at or near its thermal limit, and was not seen to keep its base clock.")
        }
        _ if is_hot => (Grade::Pass, "It boosts up to its thermal limit or near it, and keeps its base clock."),
        (None, None, None) => {
            let reason = core.missing.get("celsius").map_or("There is no sensor.", |reason| reason.sentence());
            (Grade::Skipped, reason)
        }
        _ => (Grade::Pass, "No thermal throttling was seen."),
    };
    let check = Check::new(CheckId::Thermal, core.cpus.clone(), grade, text);
    match celsius {
        Some(celsius) => check.with(None, celsius, "C at most"),
        None => check,
    }
}

pub fn sustained(core: &PartFigures, expected: &Expected) -> Check {
    let check = |grade, text: String| Check::new(CheckId::Sustained, core.cpus.clone(), grade, text);
    let Some(ghz) = core.value("ghz") else { return check(Grade::Skipped, "The clock was not measured.".into()) };
    let cause = expected.limit_finding.unwrap_or("Look at the power limit, the governor and the cooling.");
    // A guest cannot tell a slow core from a busy host, and another task on a sibling slows a timed loop.
    let is_sure = !expected.is_guest && !core.is_estimated("ghz");
    if let Some(usual) = expected.ghz.filter(|&usual| LAGGING_IN_SOAK.is_exceeded(ghz, usual)) {
        let grade = if is_sure && FAR_BEHIND_IN_SOAK.is_exceeded(ghz, usual) { Grade::Fail } else { Grade::Warn };
        let doubt = if is_sure { "" } else { " Other load, here or on a guest's host, could explain it too." };
        return check(grade, format!("Slower than the cores like it. {cause}{doubt}")).with(usual, ghz, "GHz");
    }
    let may_be_vectors = expected.slows_for_vectors && expected.limit_finding.is_none();
    let least_share = if may_be_vectors { VectorSlowdown::Package.least_share() } else { LEAST_SHARE_OF_BASE };
    if let Some(base) = expected.base_ghz.filter(|base| is_sure && ghz < least_share * base) {
        return check(Grade::Warn, format!("Below its base clock. {cause}")).with(base, ghz, "GHz");
    }
    match expected.ghz {
        Some(usual) => check(Grade::Pass, "As fast as the cores like it.".into()).with(usual, ghz, "GHz"),
        None => check(Grade::Skipped, "No other core like it was loaded.".into()).with(None, ghz, "GHz"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::soak::load::ComputeStage,
        metrics::{Figure, Mark},
    };
    use Grade::{Fail, Pass, Skipped, Warn};

    fn core(figures: &[(&str, Figure)]) -> PartFigures {
        let mut core = PartFigures::default();
        figures.iter().for_each(|&(key, figure)| core.set(key, figure));
        core
    }

    #[test]
    fn only_a_counted_clock_on_bare_metal_fails() {
        let metal = Expected { ghz: Some(3.0), base_ghz: Some(2.0), ..Expected::default() };
        let grade = |ghz, expected: &Expected| sustained(&core(&[("ghz", ghz)]), expected).status;
        assert_eq!([2.8, 2.5, 2.1].map(|ghz| grade(Figure::exact(ghz), &metal)), [Pass, Warn, Fail]);
        assert_eq!(grade(Figure::exact(1.0).with_mark(Mark::Estimated), &metal), Warn);
        assert_eq!(grade(Figure::exact(1.0), &Expected { is_guest: true, ..metal }), Warn);
        assert_eq!(grade(Figure::exact(1.5), &Expected { ghz: Some(1.5), ..metal }), Warn);
    }

    #[test]
    fn the_vector_load_may_run_below_base_unless_a_limit_was_set() {
        let epyc = Expected { base_ghz: Some(2.5), slows_for_vectors: true, ..Expected::default() };
        let grade = |ghz, expected| {
            sustained(&core(&[("ghz", Figure::exact(ghz))]), &Expected { ghz: Some(ghz), ..expected }).status
        };
        assert_eq!([grade(2.03, epyc), grade(1.5, epyc)], [Pass, Warn]);
        assert_eq!(grade(2.03, Expected { limit_finding: Some("capped"), ..epyc }), Warn);
    }

    #[test]
    fn heat_fails_only_a_core_that_it_holds_down() {
        let expected = Expected { base_ghz: Some(4.5), ..Expected::default() };
        for (ghz, celsius, usual, episodes, grade) in [
            (5.0, 70.0, 60.0, 0.0, Pass),
            (5.0, 95.0, 95.0, 0.0, Pass),
            (5.0, 100.0, 97.0, 80.0, Pass),
            (4.5, 100.0, 97.0, 80.0, Pass),
            (5.0, 85.0, 60.0, 0.0, Warn),
            (5.0, 100.0, 60.0, 1.0, Warn),
            (4.0, 96.0, 96.0, 0.0, Warn),
            (4.5, 100.0, 60.0, 1.0, Fail),
            (4.0, 83.0, 83.0, 1.0, Fail),
        ] {
            let figures = [("ghz", ghz), ("celsius", celsius), ("thermal_throttles", episodes)];
            let core = core(&figures.map(|(key, value)| (key, Figure::exact(value))));
            assert_eq!(
                thermal(&core, None, &Expected { celsius: Some(usual), ..expected }).status,
                grade,
                "{figures:?}"
            );
        }
        assert_eq!(thermal(&core(&[]), None, &expected).status, Skipped);
        assert_eq!(
            thermal(&core(&[]), Some(&core(&[("celsius", Figure::exact(96.0))])), &Expected::default()).status,
            Warn
        );
    }

    #[test]
    fn a_loop_that_did_not_run_to_its_end_cannot_pass() {
        let stage = |wrong| ComputeStage {
            rounds: Rounds { count: 9, wrong, seconds: 1.0, cpu_seconds: 1.0 },
            timed_ghz: None,
        };
        let grades = |work| results(0, Some(&work)).map(|check| check.status);
        let fine = Work { heating: stage(0), memory: Some(stage(0).rounds), ..Work::default() };
        assert_eq!(grades(fine), [Pass, Pass]);
        assert_eq!(grades(Work { memory: Some(Rounds { cpu_seconds: 0.3, ..stage(0).rounds }), ..fine }), [Pass, Warn]);
        assert_eq!(grades(Work { memory: Some(Rounds::default()), ..fine }), [Pass, Skipped]);
        assert_eq!(grades(Work { fits_cache: true, ..fine }), [Pass, Skipped]);
        assert_eq!(grades(Work { was_moved: true, heating: stage(1), ..fine }), [Fail, Skipped]);
    }
}
