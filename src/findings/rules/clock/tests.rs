use crate::{
    findings::{
        Triage,
        finding::{Finding, Severity},
        tracker::Tracker,
    },
    machine::CpuId,
    metrics::{Evaluator, Snapshot},
    sample::{Context, Reason, Sample},
    testing::{FakeRoot, Findings, Load, ScriptedPmu, channel, sample, snapshot},
};
use std::sync::Arc;

/// One package of four busy cores, whose base is 2 GHz.
pub struct Scene {
    pub context: Context,
    pub sample: Sample,
}

impl Scene {
    fn of(load: impl Fn(CpuId) -> Load) -> Self {
        let context = (*FakeRoot::nehalem(4, 1).context(&ScriptedPmu::with(4), &[], &[])).clone();
        Self { sample: sample(&context, load), context }
    }

    fn without_sensors(ghz: [f64; 4]) -> Self {
        Self::of(|cpu| Load { busy: 1.0, ghz: ghz[cpu as usize], ipc: 1.0 })
    }

    /// With sensors that show nothing wrong.
    fn at(ghz: [f64; 4]) -> Self {
        Self::without_sensors(ghz)
            .with("temperature", &[60.0; 4])
            .with("thermal_limit", &[100.0; 4])
            .with("package_energy", &[68.0])
            .with("long_term_limit", &[125.0])
            .with("scaling_max_khz", &[3.7e6; 4])
            .with("cpuinfo_max_khz", &[3.7e6; 4])
    }

    /// Adds a channel, or replaces its values. NaN stands for a value that could not be read.
    pub fn with(mut self, name: &str, values: &[f64]) -> Self {
        let info = channel(name);
        let values =
            values.iter().map(|&value| if value.is_nan() { Err(Reason::Unreadable) } else { Ok(value) }).collect();
        if let Some(index) = self.context.channels.iter().position(|channel| channel.name == info.name) {
            self.sample.channels[index] = values;
        } else {
            self.context.channels.push(info.declare(Ok(info.scope.places(&self.context.machine))));
            self.sample.channels.push(values);
        }
        self
    }

    pub fn findings(&self) -> Vec<Finding> {
        snapshot(&Arc::new(self.context.clone()), &self.sample).findings()
    }

    /// The one finding that a person is shown, as its id and CPUs, and its sentence.
    #[track_caller]
    fn assert_says(&self, heading: &str, words: &str) {
        let shown: Vec<_> = self.findings().into_iter().filter(|finding| !finding.is_repetition).collect();
        let headings: Vec<_> = shown.iter().map(|finding| format!("{} {}", finding.id, finding.cpus)).collect();
        assert_eq!(headings, [heading]);
        assert!(shown[0].text.contains(words), "{}", shown[0].text);
    }
}

const ONE_SLOW: [f64; 4] = [3.0, 3.0, 1.2, 3.0];
const ALL_SLOW: [f64; 4] = [1.5; 4];

#[test]
fn a_healthy_chip_has_no_finding_even_at_its_power_limit_in_turbo() {
    assert_eq!(Scene::at([3.0, 2.9, 2.7, 3.0]).findings(), []);
    assert_eq!(Scene::at([2.6; 4]).with("package_energy", &[125.0]).with("limit_reasons", &[1024.0]).findings(), []);
    assert_eq!(Scene::of(|_| Load { busy: 0.2, ghz: 0.8, ipc: 1.0 }).findings(), []);
}

#[test]
fn heat_is_named_from_the_temperature_the_kernels_count_or_the_processors_word() {
    let hot = Scene::at(ONE_SLOW).with("temperature", &[60.0, 60.0, 99.0, 60.0]);
    hot.assert_says(
        "thermal_throttle 2",
        "cpu2 runs at 1.20 GHz, 40% below its base of 2.00, because it is at its thermal limit (99°C).",
    );
    assert_eq!(hot.findings()[0].severity, Severity::Critical);
    Scene::at(ONE_SLOW).with("core_throttles", &[0.0, 0.0, 3.0, 0.0]).assert_says("thermal_throttle 2", "3 episodes");
    Scene::at(ALL_SLOW).with("limit_reasons", &[1.0]).assert_says("thermal_throttle 0-3", "PROCHOT");
}

#[test]
fn a_core_that_throttles_above_base_is_only_a_notice() {
    let hot = Scene::at([3.0; 4]).with("temperature", &[99.0, 100.0, 60.0, 60.0]);
    hot.assert_says("thermal_throttle 1", "cpu1 reaches its thermal limit (100°C) and keeps 3.00 GHz.");
    assert_eq!(hot.findings()[0].severity, Severity::Notice);
}

#[test]
fn one_slow_interval_turns_no_notice_into_a_warning() {
    let at_limit = |ghz| Scene::at(ghz).with("temperature", &[100.0; 4]);
    let evaluator = Arc::new(Evaluator::new(Arc::new(at_limit(ONE_SLOW).context)).unwrap());
    let mut tracker = Tracker::default();
    let mut heat = |ghz| {
        let findings = tracker.findings(&Snapshot::new(&evaluator, at_limit(ghz).sample));
        let found = findings.iter().filter(|finding| finding.id == "thermal_throttle");
        found.map(|finding| format!("{:?} {}", finding.severity, finding.cpus)).collect::<String>()
    };
    let seen = [[3.0; 4], [3.0; 4], [3.0; 4], ONE_SLOW, ONE_SLOW, ONE_SLOW].map(&mut heat);
    assert_eq!(seen[3..], ["Notice 0-3", "Notice 0-3", "Critical 2"]);
}

#[test]
fn a_power_limit_is_named_from_the_watts_or_the_processors_count() {
    Scene::at(ALL_SLOW).with("long_term_limit", &[68.0]).assert_says("power_limit 0-3", "(68 W drawn, 68 W allowed)");
    Scene::at(ALL_SLOW).with("power_limited_seconds", &[0.9]).assert_says("power_limit 0-3", "the processor itself");
    // In a burst the other cores are in turbo, so the limit is not what holds this one.
    Scene::at(ONE_SLOW).with("package_energy", &[150.0]).assert_says("slow_core 2", "Could not check the power limit.");
}

#[test]
fn the_sentence_is_about_the_first_of_the_slowest() {
    let limited = Scene::at([1.5, 1.2, 1.199, 1.2]).with("long_term_limit", &[68.0]);
    limited.assert_says("power_limit 0-3", "cpu1 runs at 1.20 GHz");
}

#[test]
fn a_cap_is_named_only_where_the_clock_is_at_it() {
    let capped = |khz| Scene::at(ONE_SLOW).with("scaling_max_khz", &[3.7e6, 3.7e6, khz, 3.7e6]);
    capped(1.2e6).assert_says("frequency_cap 2", "'cpupower -c 2 frequency-set -u 3700MHz'");
    capped(1.2e6).with("long_term_limit", &[68.0]).assert_says("frequency_cap 2", "caps it at 1.20 GHz");
    capped(1.8e6).assert_says("slow_core 2", "a cap (1.80 GHz allowed)");
}

#[test]
fn the_settings_and_the_burst_limit_reach_the_sentence() {
    let mut saving = Scene::at(ALL_SLOW).with("epp_rank", &[3.0; 4]);
    saving.context.settings.governors = vec![("powersave".into(), saving.context.machine.online())];
    saving.assert_says("below_base_frequency 0-3", "its energy preference is power");
    let capped = Scene::at(ALL_SLOW).with("scaling_max_khz", &[1.5e6; 4]).with("turbo_allowed", &[0.0]);
    capped.assert_says("frequency_cap 0-3", "turbo is off");
    Scene::at(ALL_SLOW).with("short_term_limit", &[68.0]).assert_says("power_limit 0-3", "68 W allowed");
}

#[test]
fn a_cap_below_the_clock_that_runs_is_not_shown() {
    let context = (*FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(4), &["thermal"], &[])).clone();
    let sample = sample(&context, |_| Load { busy: 1.0, ghz: 3.0, ipc: 1.0 });
    let scene = Scene { context, sample }.with("scaling_max_khz", &[3.0e6, 2.0e6]);
    let snapshot = snapshot(&Arc::new(scene.context), &scene.sample);
    let cap = snapshot.evaluator.column_of("max_ghz").unwrap();
    assert_eq!([0, 1].map(|cpu| snapshot.row(cpu)[cap].value()), [Some(3.0), None]);
}

#[test]
fn each_slow_cpu_has_one_cause_and_the_released_finding_still_lists_them_all() {
    let scene = Scene::at([1.2, 1.0, 1.5, 3.0])
        .with("temperature", &[100.0, 60.0, 60.0, 60.0])
        .with("scaling_max_khz", &[1.2e6, 1e6, 3.7e6, 3.7e6]);
    let findings = scene.findings();
    let headings: Vec<_> = findings.iter().map(|finding| format!("{} {}", finding.id, finding.cpus)).collect();
    assert_eq!(headings, ["thermal_throttle 0", "frequency_cap 1", "below_base_frequency 0-2"]);
    assert!(findings[2].text.starts_with("cpu2 ") && !findings[2].is_repetition);
}

#[test]
fn with_no_evidence_it_says_what_was_ruled_out_and_what_is_unknown() {
    let all = "Ruled out: heat (60°C), the power limit (68 of 125 W) and a cap (3.70 GHz allowed).";
    Scene::at(ALL_SLOW).assert_says("below_base_frequency 0-3", all);
    Scene::at(ALL_SLOW)
        .with("temperature", &[f64::NAN; 4])
        .assert_says("below_base_frequency 0-3", "Could not check heat.");
    Scene::at(ALL_SLOW)
        .with("temperature", &[90.0; 4])
        .assert_says("below_base_frequency 0-3", "throttle. Ruled out: the power");
    let none = "Could not check heat, the power limit or a cpufreq cap.";
    Scene::without_sensors(ALL_SLOW).assert_says("below_base_frequency 0-3", none);
}

#[test]
fn a_core_is_slow_only_beside_peers_with_a_like_load() {
    Scene::at([3.0, 3.0, 2.2, 3.0]).assert_says("slow_core 2", "cpu2 runs at 2.20 GHz, 27% below the 3.00");
    let third = |load: Load| Scene::of(move |cpu| if cpu == 2 { load } else { Load { busy: 1.0, ghz: 3.0, ipc: 1.0 } });
    assert_eq!(third(Load { busy: 1.0, ghz: 2.2, ipc: 2.5 }).findings(), []);
    assert_eq!(third(Load { busy: 0.6, ghz: 2.2, ipc: 1.0 }).findings(), []);
    assert_eq!(Scene::at([3.0, 3.0, 2.2, 3.0]).with("cpuinfo_max_khz", &[3.7e6, 3.7e6, 2.2e6, 3.7e6]).findings(), []);
}

#[test]
fn sensors_are_wanted_for_slow_cpus_and_for_as_long_as_a_package_is_hot() {
    let scene = |ghz, episodes, celsius| {
        Scene::at(ghz).with("package_throttles_since_boot", &[episodes]).with("temperature", &[celsius; 4])
    };
    let mut triage = Triage::new(&scene([3.0; 4], 0.0, 60.0).context).unwrap();
    for (ghz, episodes, celsius, expected) in [
        ([3.0; 4], 0.0, 60.0, ""),
        (ONE_SLOW, 0.0, 60.0, "2"),
        ([3.0; 4], 1.0, 100.0, "0-3"),
        ([3.0; 4], 1.0, 100.0, "0-3"),
        ([3.0; 4], 1.0, 70.0, "0-3"),
        ([3.0; 4], 1.0, 70.0, ""),
    ] {
        let sample = scene(ghz, episodes, celsius).sample;
        assert_eq!(triage.cpus_to_explain(&sample).to_string(), expected);
        triage.review(&sample);
    }
}
