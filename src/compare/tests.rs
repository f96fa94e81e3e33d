use super::{
    ChangeLimit, Pairs, Side, Stretches, Summary, SummaryLine, Survey, compare, mixed_order,
    statistics::average::Average, status,
};
use crate::{
    base::error::Status,
    machine::{CpuId, HostIdentity},
    metrics::{Figure, Mark},
    output::{
        Document,
        diff::{Difference, SurveyReport},
    },
    sample::Context,
    testing::{FakeRoot, Load, ScriptedPmu, sample},
};
use std::sync::Arc;

/// Seeded noise with a standard deviation of 1, in which each value keeps `memory` of the one before.
struct Wobble {
    state: u64,
    memory: f64,
    last: f64,
}

impl Wobble {
    fn new(seed: u64, memory: f64) -> Self {
        let mut wobble = Self { state: seed, memory, last: 0.0 };
        wobble.last = wobble.normal();
        wobble
    }

    /// SplitMix64.
    fn uniform(&mut self) -> f64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (bits ^ bits >> 31) as f64 / u64::MAX as f64
    }

    fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0
    }

    fn next(&mut self) -> f64 {
        self.last = self.memory * self.last + (1.0 - self.memory.powi(2)).sqrt() * self.normal();
        self.last
    }
}

/// A result of `stat` whose runs had these values of `ipc`.
fn of_runs(values: &[f64]) -> Side {
    let average = Average::of(&values.iter().copied().map(Figure::exact).collect::<Vec<_>>());
    let noise = average.spread.and_then(|spread| spread.noise(values.len() as u32));
    let lines = vec![SummaryLine { noise, ..SummaryLine::plain("ipc", average.mean) }];
    Side { file: "runs".into(), summary: Summary { lines, ..Summary::default() } }
}

fn machine(cores: u32) -> Arc<Context> {
    FakeRoot::nehalem(cores, 1).context(&ScriptedPmu::with(4), &["ghz", "ipc"], &[])
}

fn recorded(context: &Arc<Context>, intervals: usize, mut load: impl FnMut(CpuId) -> Load) -> Side {
    let mut stretches = Stretches::default();
    for _ in 0..intervals {
        let loads: Vec<Load> = context.machine.online().iter().map(&mut load).collect();
        stretches.add(context.clone(), sample(context, |cpu| loads[cpu as usize]));
    }
    Side { file: "recording".into(), summary: stretches.summary().unwrap().unwrap() }
}

/// The percentage of pairs whose `ipc` is called significant. `make` gets a seed and the true value.
fn significant_pct(pairs: u64, change: f64, make: impl Fn(u64, f64) -> Side) -> f64 {
    let is_significant = |pair: &u64| {
        let lines = compare(&make(2 * pair, 1.0).summary, &make(2 * pair + 1, 1.0 + change).summary, None);
        lines.iter().find(|line| line.key == "ipc").unwrap().confidence.unwrap().is_significant
    };
    100.0 * (0..pairs).filter(is_significant).count() as f64 / pairs as f64
}

#[test]
fn like_runs_are_seldom_significant_and_a_tenth_is_found() {
    for (runs, memory) in [(5, 0.0), (10, 0.0), (30, 0.0), (20, 0.5), (30, 0.8)] {
        let make = |seed, mean: f64| {
            let mut wobble = Wobble::new(seed, memory);
            of_runs(&(0..runs).map(|_| mean * (1.0 + 0.02 * wobble.next())).collect::<Vec<_>>())
        };
        let (false_alarms, found) = (significant_pct(2000, 0.0, make), significant_pct(2000, 0.1, make));
        println!("{runs} runs, memory {memory}: {false_alarms}% false alarms, {found}% found");
        assert!(false_alarms <= 7.0 && found >= 95.0, "{runs} runs, memory {memory}: {false_alarms}, {found}");
    }
}

/// What a machine does to the run with this number, as a factor of its time.
type Disturbance = fn(f64, &mut Wobble) -> f64;

/// The percentage of trials of `stat --vs` that are called significant.
fn significant_in_turn(count: usize, change: f64, memory: f64, disturbance: Disturbance) -> f64 {
    const TRIALS: u64 = 2000;
    let is_significant = |&seed: &u64| {
        let (mut wobble, mut pairs) = (Wobble::new(seed, memory), Pairs::default());
        for (pair, b_is_first) in mixed_order(count, &mut fastrand::Rng::with_seed(seed)).into_iter().enumerate() {
            let times = [0, 1].map(|place| disturbance((2 * pair + place) as f64, &mut wobble));
            let b = usize::from(!b_is_first);
            pairs.add([("elapsed_s", [times[1 - b], times[b] * (1.0 + change)])].into_iter());
        }
        pairs.confidence("elapsed_s").unwrap().is_significant
    };
    100.0 * (0..TRIALS).filter(is_significant).count() as f64 / TRIALS as f64
}

#[test]
fn runs_in_turn_hold_their_false_alarms_under_drift_and_still_find_a_change() {
    let machines: [(&str, f64, Disturbance); 7] = [
        ("noise of 5%", 0.0, |_, wobble| 1.0 + 0.05 * wobble.next()),
        ("slow noise of 10%", 0.9, |_, wobble| 1.0 + 0.1 * wobble.next()),
        ("a drift of 1% a run", 0.0, |run, wobble| 1.0 + 0.01 * run + 0.02 * wobble.next()),
        ("a step of 30%", 0.0, |run, wobble| 1.0 + 0.3 * f64::from(run > 6.0) + 0.02 * wobble.next()),
        ("every second run 5% slower", 0.0, |run, wobble| 1.0 + 0.05 * (run % 2.0) + 0.02 * wobble.next()),
        ("every fourth run 10% slower", 0.0, |run, wobble| {
            1.0 + 0.1 * f64::from(run % 4.0 == 0.0) + 0.02 * wobble.next()
        }),
        ("one run in 20 30% slower", 0.0, |_, wobble| {
            1.0 + 0.3 * f64::from(wobble.uniform() < 0.05) + 0.02 * wobble.next()
        }),
    ];
    for (name, memory, disturbance) in machines {
        let false_alarms = [5, 10, 30].map(|pairs| significant_in_turn(pairs, 0.0, memory, disturbance));
        let found = [10, 30].map(|pairs| significant_in_turn(pairs, 0.1, memory, disturbance));
        println!("{name}: {false_alarms:?}% false alarms in 5, 10 and 30 pairs; {found:?}% found in 10 and 30");
        assert!(false_alarms.iter().all(|&share| share <= 5.0) && found[1] >= 90.0, "{name}");
    }
}

#[test]
fn intervals_that_resemble_each_other_raise_no_more_alarms() {
    let context = machine(1);
    for memory in [0.0, 0.9] {
        let make = |seed, mean: f64| {
            let mut wobble = Wobble::new(seed, memory);
            recorded(&context, 72, |_| Load { busy: 1.0, ghz: 3.0, ipc: mean * (1.0 + 0.02 * wobble.next()) })
        };
        let (false_alarms, found) = (significant_pct(200, 0.0, make), significant_pct(50, 0.1, make));
        println!("72 intervals, memory {memory}: {false_alarms}% false alarms, {found}% found");
        assert!(false_alarms <= 7.0 && found >= 95.0, "memory {memory}: {false_alarms}, {found}");
    }
}

#[test]
fn idle_intervals_add_little_noise_to_a_ratio() {
    let make = |ipc: f64| {
        let mut interval = 0;
        recorded(&machine(1), 20, |_| {
            interval += 1;
            if interval % 2 == 0 { Load { busy: 1.0, ghz: 3.0, ipc } } else { Load { busy: 0.01, ghz: 3.0, ipc: 0.1 } }
        })
    };
    assert_eq!(gate("ipc=3", &make(2.0), &make(2.02)), Status::FINE);
}

fn limits(texts: &[&str]) -> Vec<ChangeLimit> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

fn gate(limit: &str, a: &Side, b: &Side) -> Status {
    status(&Difference::new(a, b, &limits(&[limit])).verdicts)
}

#[test]
fn a_gate_passes_only_when_the_noise_is_within_it_too() {
    let steady = |mean: f64| of_runs(&[mean, mean + 0.1, mean - 0.1, mean, mean + 0.1, mean - 0.1]);
    let a = steady(100.0);
    let [fine, failed, unknown] = [Status::FINE, Status::FAILED, Status::UNMEASURABLE];
    for (limit, b, expected) in [
        ("ipc=3", steady(102.0), fine),
        (" IPC = 3 % ", steady(96.0), failed),
        ("ipc=-3", steady(110.0), fine),
        ("ipc=-3", steady(96.0), failed),
        ("ipc=+3", steady(96.0), fine),
        ("ipc=+3", steady(104.0), failed),
        ("ipc=3", of_runs(&[90.0, 110.0, 100.0]), unknown),
        ("ipc=3", of_runs(&[100.0]), unknown),
        ("ipc=3", of_runs(&[110.0]), failed),
        ("ghz=3", steady(100.0), unknown),
    ] {
        assert_eq!(gate(limit, &a, &b), expected, "{limit} {:?}", b.summary.lines);
    }
    let zero = of_runs(&[0.0, 0.0]);
    assert_eq!([gate("ipc=3", &zero, &zero), gate("ipc=3", &zero, &a)], [fine, failed]);

    let [mut partial, mut flawed, mut lacking] = [a.clone(), a.clone(), a.clone()];
    partial.summary.lines[0].value = Figure::exact(100.0).with_mark(Mark::Partial);
    flawed.summary.flaw = Some("it crashed".into());
    lacking.summary.lines.clear();
    assert_eq!([partial, flawed, lacking].map(|b| gate("ipc=3", &a, &b)), [unknown; 3]);
}

#[test]
fn runs_in_turn_fail_a_gate_only_when_the_noise_is_beyond_it_too() {
    let gate = |runs: &[[f64; 2]]| {
        let mut pairs = Pairs::default();
        for &pair in runs {
            pairs.add([("ipc", pair)].into_iter());
        }
        let [a, b] = [0, 1].map(|side| of_runs(&Vec::from_iter(runs.iter().map(|pair| pair[side]))));
        status(&Difference::with_pairs(&a, &b, Some(&pairs), &limits(&["ipc=3"])).verdicts)
    };
    let around = |mean: f64, noise: f64| gate(&[[100.0, mean - noise], [100.0, mean + noise]].repeat(3));
    assert_eq!(around(101.0, 0.1), Status::FINE);
    assert_eq!([around(110.0, 1.0), around(90.0, 1.0)], [Status::FAILED; 2]);
    // The last is significant, and may still be within the limit.
    assert_eq!([gate(&[[100.0, 150.0]]), around(105.0, 30.0), around(103.5, 1.0)], [Status::UNMEASURABLE; 3]);
    let from_zero = [gate(&[[0.0, 50.0]; 3]), gate(&[[0.0, 50.0], [1.0, 50.0], [0.0, 51.0]])];
    assert_eq!(from_zero, [Status::FAILED; 2]);
    assert_eq!(gate(&[[0.0, 0.0], [0.0, 1.0], [0.0, 0.0]]), Status::UNMEASURABLE);
}

#[test]
fn a_limit_needs_a_key_and_a_number() {
    for text in ["ipc", "=3", "ipc=", "ipc=nan", "ipc=inf", "ipc=3,5"] {
        assert!(text.parse::<ChangeLimit>().is_err(), "{text}");
    }
    assert!(limits(&["cpu/event=0x3c/=2"])[0].names("cpu/event=0x3c/ per second"));
}

/// Machines that differ by 1 %, whose cores each have other work. `change` gets the machine and the CPU.
fn rack(machines: u64, change: impl Fn(u64, CpuId, &mut Load)) -> Vec<Side> {
    let context = machine(4);
    let side = |number: u64| {
        let speed = 1.0 + 0.01 * Wobble::new(number, 0.0).next();
        let mut side = recorded(&context, 1, |cpu| {
            let mut load = Load { busy: 1.0, ghz: 3.0 * speed, ipc: [2.0, 2.0, 2.0, 0.5][cpu as usize] / speed };
            change(number, cpu, &mut load);
            load
        });
        side.file = format!("{number}.pmc");
        side.summary.host = Some(HostIdentity {
            name: format!("host{number}"),
            bios: Some(if number == 1 { "2.1" } else { "2.4" }.into()),
            cmdline: Some(format!("root=UUID={number} quiet")),
            ..HostIdentity::default()
        });
        side
    };
    (0..machines).map(side).collect()
}

fn one_slow_core(machine: u64, cpu: CpuId, load: &mut Load) {
    if (machine, cpu) == (1, 2) {
        load.ghz = 2.1;
    }
}

fn texts(sides: &[Side]) -> Vec<String> {
    Survey::of(sides, &[]).outliers.into_iter().map(|outlier| outlier.text).collect()
}

#[test]
fn a_slow_core_is_named_with_the_setting_in_which_its_machine_differs() {
    let sides = rack(40, one_slow_core);
    assert_eq!(texts(&sides), ["host1 cpu2: 2.10 GHz, where 39 others have 3.00. Its BIOS is 2.1, theirs 2.4."]);
    insta::assert_snapshot!(
        "rack",
        SurveyReport { sides: &sides, survey: &Survey::of(&sides, &limits(&["ipc=8"])) }.text().join("\n")
    );
    for machines in 2..8 {
        let outliers = Survey::of(&rack(machines, one_slow_core), &[]).outliers;
        let found: Vec<_> = outliers.iter().map(|own| format!("{} {} {}", own.file, own.cpus, own.key)).collect();
        assert_eq!(found, ["1.pmc 2 ghz"], "{machines} machines");
        assert_eq!(texts(&rack(machines, |_, _, _| ())), [""; 0], "{machines} machines");
    }
}

#[test]
fn a_slow_machine_is_one_outlier_and_an_idle_core_none() {
    let slow = rack(5, |machine, _, load| load.ghz *= if machine == 3 { 0.8 } else { 1.0 });
    assert!(
        matches!(&texts(&slow)[..], [only] if only.starts_with("host3 CPUs 0-3: down to 2.")),
        "{:?}",
        texts(&slow)
    );
    let idle = rack(5, |machine, cpu, load| {
        if (machine, cpu) == (3, 0) {
            *load = Load { busy: 0.02, ghz: 0.8, ipc: 0.1 };
        }
    });
    assert_eq!(texts(&idle), [""; 0]);
    assert_eq!(status(&Survey::of(&idle, &limits(&["ghz=10"])).verdicts), Status::UNMEASURABLE);
}

#[test]
fn a_clock_that_the_governor_or_the_cores_rating_explains_is_no_outlier() {
    let saving = rack(5, |machine, _, load| (load.busy, load.ghz) = (0.6, if machine == 3 { 1.5 } else { 2.5 }));
    assert_eq!(texts(&saving), [""; 0]);
    // With Speed Select, each chip has its own choice of fast cores.
    let chip = |fast: CpuId| {
        let (root, ghz) = (FakeRoot::nehalem(4, 1), |cpu| if cpu == fast { 2.7 } else { 2.1 });
        (0..4).for_each(|cpu| {
            root.set_cpus(&format!("cpu{cpu}/cpufreq/base_frequency"), &format!("{:.0}", ghz(cpu) * 1e6))
        });
        let context = root.context(&ScriptedPmu::with(4), &["ghz", "ipc"], &[]);
        recorded(&context, 1, |cpu| Load { busy: 1.0, ghz: ghz(cpu), ipc: 1.0 })
    };
    assert_eq!(texts(&[0, 0, 1, 2, 3].map(chip)), [""; 0]);
}

#[test]
fn another_processor_is_not_judged_and_cannot_pass() {
    let mut sides = rack(5, one_slow_core);
    let verdict = |sides: &[Side], limit| status(&Survey::of(sides, &limits(&[limit])).verdicts);
    assert_eq!([verdict(&sides, "ghz=10"), verdict(&sides, "ghz=40")], [Status::FAILED, Status::FINE]);
    sides[1].summary.processor = "another".into();
    let survey = Survey::of(&sides, &[]);
    assert!(survey.outliers.is_empty() && survey.unjudged == [1], "{survey:?}");
    assert_eq!(verdict(&sides, "ghz=40"), Status::UNMEASURABLE);
}
