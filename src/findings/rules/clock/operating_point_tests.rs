//! What the monitor says of whole machines, healthy and faulty. The figures are made up after the makers' ratings.

use super::tests::Scene;
use crate::{
    findings::Severity::{Critical, Notice, Warning},
    machine::CpuId,
    testing::{FakeRoot, Load, ScriptedPmu, sample},
};

/// The vendor, family and model, and the base clock in GHz.
type Chip = (&'static str, u32, u32, f64);

const XEON_W5580: Chip = ("GenuineIntel", 6, 0x1a, 3.2);
const XEON_2699_V3: Chip = ("GenuineIntel", 6, 0x3f, 2.3);
const XEON_6130: Chip = ("GenuineIntel", 6, 0x55, 2.1);
const XEON_8480: Chip = ("GenuineIntel", 6, 0x8f, 2.0);
const CORE_1165G7: Chip = ("GenuineIntel", 6, 0x8c, 2.8);
const CORE_9900K: Chip = ("GenuineIntel", 6, 0x9e, 3.6);
const EPYC_7502: Chip = ("AuthenticAMD", 0x17, 0x31, 2.5);
const RYZEN_7950X: Chip = ("AuthenticAMD", 0x19, 0x61, 4.5);
const RYZEN_HX_370: Chip = ("AuthenticAMD", 0x1a, 0x24, 2.0);

/// A value for each of six cores. The last value of a shorter list holds for the rest.
fn of_core<T: Copy>(values: &[T], cpu: CpuId) -> T {
    values[(cpu as usize).min(values.len() - 1)]
}

/// Each load is a core's share of busy time and its clock.
fn running(chip: Chip, governor: &str, loads: &[(f64, f64)]) -> Scene {
    rated(chip, governor, loads, &[])
}

/// `ratings` are files of each CPU's folder, with their values.
fn rated(chip: Chip, governor: &str, loads: &[(f64, f64)], ratings: &[(&str, &[u32])]) -> Scene {
    let (vendor, family, model, base_ghz) = chip;
    let root = FakeRoot::x86(vendor, family, model, 6, 1);
    root.pmu("msr", 9, &[("events/aperf", "event=1"), ("events/mperf", "event=2")]);
    for cpu in 0..6 {
        root.set_cpus(&format!("cpu{cpu}/cpufreq/base_frequency"), &format!("{:.0}", base_ghz * 1e6));
        for (file, values) in ratings {
            root.set_cpus(&format!("cpu{cpu}/{file}"), &of_core(values, cpu).to_string());
        }
    }
    let mut context = (*root.context(&ScriptedPmu::with(6), &["busy_pct,ghz,ipc"], &[])).clone();
    if !governor.is_empty() {
        context.settings.governors = vec![(governor.into(), context.machine.online())];
    }
    let load = |cpu| Load { busy: of_core(loads, cpu).0, ghz: of_core(loads, cpu).1, ipc: 1.8 };
    Scene { sample: sample(&context, load), context }
}

impl Scene {
    fn at_celsius(self, celsius: f64, limit: Option<f64>) -> Self {
        self.with("temperature", &[celsius; 6]).with("thermal_limit", &[limit.unwrap_or(f64::NAN); 6])
    }

    fn at_power_limit(self, limit: f64, rated: f64) -> Self {
        self.with("package_energy", &[limit]).with("long_term_limit", &[limit]).with("rated_power", &[rated])
    }

    fn capped(self, cap_ghz: f64, top_ghz: f64) -> Self {
        self.with("scaling_max_khz", &[cap_ghz * 1e6; 6]).with("cpuinfo_max_khz", &[top_ghz * 1e6; 6])
    }
}

const SPEED_SELECT: (&str, &[u32]) = ("cpufreq/base_frequency", &[2_700_000, 2_700_000, 2_700_000, 2_100_000]);
const COMPACT_CORES: (&str, &[u32]) = ("acpi_cppc/highest_perf", &[208, 202, 196, 125]);

#[test]
fn a_healthy_machine_gets_at_most_a_notice() {
    let (spare, vectors, hot) = ("time to spare", "vector code", "built to boost");
    let three_and_three = |fast, slow| [(1.0, fast), (1.0, fast), (1.0, fast), (1.0, slow)];
    let points = [
        ("", running(XEON_6130, "performance", &[(1.0, 2.8)]).at_power_limit(125.0, 125.0)),
        ("", running(XEON_8480, "powersave", &[(0.2, 0.8)])),
        ("", running(CORE_9900K, "powersave", &[(1.0, 5.0), (1.0, 4.7)])),
        ("", running(EPYC_7502, "schedutil", &[(1.0, 3.3), (1.0, 3.3), (1.0, 3.3), (0.86, 2.5)])),
        ("", rated(XEON_6130, "performance", &three_and_three(2.7, 2.1), &[SPEED_SELECT])),
        ("", rated(RYZEN_HX_370, "powersave", &three_and_three(5.1, 3.3), &[COMPACT_CORES])),
        (spare, running(EPYC_7502, "schedutil", &[(0.55, 1.5)])),
        (spare, running(EPYC_7502, "ondemand", &[(0.8, 2.2)])),
        (spare, running(XEON_W5580, "conservative", &[(0.6, 1.6)])),
        (spare, running(XEON_2699_V3, "", &[(0.7, 1.2)])),
        (spare, running(CORE_1165G7, "powersave", &[(0.6, 1.3)]).with("core_throttles", &[1.0; 6])),
        (spare, running(CORE_1165G7, "powersave", &[(0.6, 1.3), (1.0, 3.4)]).at_power_limit(28.0, 28.0)),
        (vectors, running(EPYC_7502, "performance", &[(1.0, 2.03)]).at_celsius(70.0, None)),
        (vectors, running(XEON_2699_V3, "performance", &[(1.0, 1.9)])),
        (vectors, running(XEON_6130, "powersave", &[(1.0, 1.3)])),
        (vectors, running(XEON_6130, "performance", &[(1.0, 1.9), (1.0, 2.8)])),
        (vectors, running(XEON_8480, "performance", &[(1.0, 1.7)]).at_power_limit(350.0, 350.0)),
        (hot, running(RYZEN_7950X, "powersave", &[(1.0, 5.0)]).at_celsius(94.9, None)),
        (hot, running(RYZEN_7950X, "schedutil", &[(0.6, 3.0), (1.0, 5.0)]).at_celsius(95.0, None)),
        (hot, running(CORE_1165G7, "powersave", &[(1.0, 3.4)]).at_celsius(92.0, Some(92.0))),
        (hot, running(CORE_9900K, "performance", &[(1.0, 4.6)]).with("core_throttles", &[40.0; 6])),
    ];
    for (row, (words, scene)) in points.iter().enumerate() {
        let findings = scene.findings();
        assert!(findings.iter().all(|finding| finding.severity == Notice), "row {row}: {findings:?}");
        assert_eq!(findings.is_empty(), words.is_empty(), "row {row}: {findings:?}");
        assert!(findings.first().is_none_or(|first| first.text.contains(words)), "row {row}: {findings:?}");
    }
}

#[test]
fn a_faulty_machine_is_told_its_fault() {
    let one_of_each =
        |fast, slow, fault| [(1.0, fast), (1.0, fast), (1.0, fast), (1.0, slow), (1.0, slow), (1.0, fault)];
    let points = [
        ("below_base_frequency 0", Warning, running(XEON_W5580, "ondemand", &[(1.0, 2.8), (0.6, 1.6)])),
        ("below_base_frequency 0-5", Warning, running(EPYC_7502, "powersave", &[(1.0, 1.5)])),
        ("below_base_frequency 0-5", Warning, running(EPYC_7502, "performance", &[(0.55, 1.5)])),
        ("below_base_frequency 0-5", Warning, running(XEON_6130, "performance", &[(1.0, 1.0)])),
        ("slow_core 0", Warning, running(XEON_6130, "performance", &[(1.0, 1.2), (1.0, 2.8)])),
        ("slow_core 0", Warning, running(RYZEN_7950X, "performance", &[(1.0, 4.0), (1.0, 5.0)])),
        ("slow_core 5", Warning, rated(RYZEN_HX_370, "powersave", &one_of_each(5.1, 3.3, 2.2), &[COMPACT_CORES])),
        ("slow_core 5", Warning, rated(XEON_6130, "performance", &one_of_each(2.7, 2.1, 1.0), &[SPEED_SELECT])),
        ("frequency_cap 0-5", Warning, running(EPYC_7502, "schedutil", &[(0.6, 1.5)]).capped(1.5, 3.35)),
        ("frequency_cap 0-5", Warning, running(XEON_6130, "performance", &[(1.0, 1.8)]).capped(1.8, 3.7)),
        ("power_limit 0-5", Warning, running(XEON_8480, "performance", &[(1.0, 1.7)]).at_power_limit(200.0, 350.0)),
        ("power_limit 0-5", Warning, running(XEON_6130, "performance", &[(1.0, 1.0)]).at_power_limit(125.0, 125.0)),
        (
            "thermal_throttle 0",
            Warning,
            running(XEON_6130, "", &[(1.0, 2.2), (1.0, 2.8)]).at_celsius(99.0, Some(100.0)),
        ),
        ("thermal_throttle 0-5", Critical, running(RYZEN_7950X, "powersave", &[(1.0, 3.9)]).at_celsius(95.0, None)),
        (
            "thermal_throttle 0-5",
            Critical,
            running(CORE_1165G7, "powersave", &[(0.6, 1.2)]).at_celsius(83.0, Some(83.0)),
        ),
        (
            "thermal_throttle 0-5",
            Critical,
            running(CORE_1165G7, "powersave", &[(0.7, 0.4)]).with("limit_reasons", &[1.0]),
        ),
    ];
    for (row, (heading, severity, scene)) in points.iter().enumerate() {
        let first = scene.findings().first().map(|first| (format!("{} {}", first.id, first.cpus), first.severity));
        assert_eq!(first, Some((heading.to_string(), *severity)), "row {row}");
    }
}
