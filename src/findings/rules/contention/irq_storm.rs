//! Interrupts take much of a CPU.

use crate::{
    base::units::compact,
    findings::{
        facts::Facts,
        finding::{Finding, Severity},
        rule::Rule,
        survey::{self, Affected, Symptom},
    },
    metrics::Input,
    sample::AccountingChannels,
};

pub const RULE: Rule = Rule::Lasting { symptoms, describe };

const STORM_PCT: f64 = 30.0;
/// Many kernels account a handler's time to whatever it interrupted, so the rate must do alone too. At a few
/// microseconds each, this many take a tenth of a CPU or more.
const STORM_PER_SECOND: f64 = 50_000.0;

/// The share of the interval in hard and soft interrupts.
fn time_pct(facts: &Facts, accounting: &AccountingChannels, cpu: usize) -> Option<f64> {
    let system_pct = facts.accounted_pct(cpu, Input::SystemSeconds)?;
    let ticks = accounting.of(facts.channel_values(), cpu).ticks.ok()?;
    // The system time includes the interrupts'.
    Some(system_pct * ticks.interrupt as f64 / (ticks.system as f64 + ticks.interrupt as f64).max(1.0))
}

fn per_second(facts: &Facts, cpu: usize) -> Option<f64> {
    let values = &facts.cpus[cpu];
    Some(values.input(Input::Interrupts).value()? / values.input(Input::Interval).value().filter(|&time| time > 0.0)?)
}

fn symptoms(facts: &Facts) -> Vec<Symptom> {
    let accounting = AccountingChannels::find(&facts.context().channels);
    survey::symptoms(facts, |cpu| {
        let by_time = time_pct(facts, &accounting, cpu).unwrap_or(0.0) / STORM_PCT;
        let by_rate = per_second(facts, cpu).unwrap_or(0.0) / STORM_PER_SECOND;
        Some(by_time.max(by_rate)).filter(|&degree| degree >= 1.0)
    })
}

fn describe(facts: &Facts, storm: &Affected) -> Option<Finding> {
    let id = facts.context().machine.cpus[storm.worst].id;
    let accounting = AccountingChannels::find(&facts.context().channels);
    let mut evidence = Vec::new();
    if let Some(rate) = per_second(facts, storm.worst) {
        evidence.push(format!("takes {} interrupts a second", compact(rate.round())));
    }
    if let Some(percent) = time_pct(facts, &accounting, storm.worst).filter(|&percent| percent >= 1.0) {
        evidence.push(format!("spends {percent:.0}% of its time in interrupts and softirqs"));
    }
    let text = format!(
        "cpu{id} {}. 'pmctop watch -C {id} --for 5s' names their sources; spread a device's over more CPUs, or have it \
         coalesce them.{}",
        evidence.join(" and "),
        survey::others_are(&storm.cpus, id, "flooded"),
    );
    Some(Finding::new("irq_storm", Severity::Warning, storm.cpus.clone(), text))
}

#[cfg(test)]
mod tests {
    use crate::{
        sample::{Sample, Ticks},
        testing::{FakeRoot, Findings, Load, ScriptedPmu, sample, set_ticks, snapshot},
    };

    fn findings(change: impl Fn(&mut Sample)) -> Vec<String> {
        let context = FakeRoot::nehalem(4, 1).context(&ScriptedPmu::with(4), &[], &[]);
        let mut sample = sample(&context, |_| Load { busy: 1.0, ghz: 2.0, ipc: 1.0 });
        change(&mut sample);
        let snapshot = snapshot(&context, &sample);
        snapshot.findings().iter().map(|finding| format!("{} {}: {}", finding.id, finding.cpus, finding.text)).collect()
    }

    #[test]
    fn a_storm_shows_in_the_rate_or_in_the_time() {
        let with = |rate, interrupt| {
            findings(|sample| {
                sample.channels.last_mut().unwrap()[1] = Ok(rate);
                set_ticks(sample, 3, Ticks { user: 90 - interrupt, system: 10, interrupt, ..Ticks::default() });
            })
        };
        assert_eq!(with(20e3, 25), [""; 0]);
        assert!(with(80e3, 0)[0].starts_with("irq_storm 1: cpu1 takes 80"));
        let both = with(60e3, 60);
        assert!(
            both.len() == 1 && both[0].starts_with("irq_storm 1,3: cpu3 takes 250 interrupts a second and spends 60%")
        );
    }
}
