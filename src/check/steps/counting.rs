//! Instructions, cycles and uops, against what a loop is known to do.

use super::{measure::ThreadCounters, reference};
use crate::{
    check::{
        loops::{self, INSTRUCTIONS, OPERATIONS, PASSES},
        report::{Check, CheckId, Grade, MOST_RETRIED},
        runner::Runner,
    },
    machine::CpuId,
    sample::Plan,
};

pub fn grade_instructions(cpu: CpuId, count: f64) -> Check {
    let expected = PASSES as f64 * INSTRUCTIONS;
    let grade = Grade::by_error((count / expected - 1.0).abs(), 0.001, 0.001);
    let text = match grade {
        Grade::Pass => "A loop of known length counts within 0.1%.",
        _ => {
            "A loop of known length is miscounted by more than 0.1%. The PMU is usually emulated or badly \
             virtualised: trust no IPC here."
        }
    };
    Check::on(CheckId::Instructions, cpu, grade, text).with(expected, count, "instructions")
}

pub fn grade_cycles(cpu: CpuId, count: f64) -> Check {
    let latency = count / (PASSES as f64 * OPERATIONS);
    // Noise only ever adds cycles.
    let grade = Grade::by_error((latency - 1.0).abs(), 0.03, if latency > 1.0 { 1.0 } else { 0.03 });
    let text = match grade {
        Grade::Pass => "A chain of dependent adds takes one cycle for each.",
        Grade::Warn => "A chain of dependent adds ran slowly. A busy sibling, here or on the host, usually does that.",
        _ => {
            "A chain of dependent adds does not take one cycle for each: the counter does not follow the real clock, \
             as under emulation."
        }
    };
    Check::on(CheckId::Cycles, cpu, grade, text).with(1.0, latency, "cycles per add")
}

/// `unit` is that of this core's uops event.
pub fn grade_uops(cpu: CpuId, per_instruction: f64, unit: &str) -> Check {
    // Unfused, each operation is two uops; the loop's decrement and branch stay one each.
    let unfused = (2.0 * OPERATIONS + 2.0) / INSTRUCTIONS;
    let expected = if unit == "unfused" { unfused } else { 1.0 };
    let grade = Grade::by_error((per_instruction / expected - 1.0).abs(), 0.05, 0.05);
    let text = match grade {
        Grade::Pass if unit == "unfused" => "A load fused with its add counts as two uops.",
        Grade::Pass if unit == "arm_uops" => "A loop of loads gives one uop for each.",
        Grade::Pass => "A load fused with its add counts as one uop.",
        _ if (per_instruction / unfused - 1.0).abs() < 0.05 => {
            "A load fused with its add counts as two uops, where one was expected: uops per instruction reads high here."
        }
        _ => {
            "A known mix does not give the uops that it should: the event counts something else here, or a hypervisor \
             filters it."
        }
    };
    Check::on(CheckId::Uops, cpu, grade, text).with(expected, per_instruction, "uops per instruction")
}

fn on_cpu(runner: &Runner, plan: &Plan, cpu: CpuId) -> [Check; 4] {
    let mut counters = ThreadCounters::open(runner, plan, cpu);
    let add_chain = || loops::add_chain(PASSES);
    let cycles = if runner.machine.kinds[runner.kind_of(cpu)].design.as_deref() == Some("netburst") {
        Check::on(CheckId::Cycles, cpu, Grade::Skipped, "Pentium 4's adds take half a cycle or a whole one, by model.")
    } else {
        counters.check(CheckId::Cycles, "cycles:u", add_chain, |count, _| grade_cycles(cpu, count))
    };
    let instructions =
        counters.check(CheckId::Instructions, "instructions:u", add_chain, |count, _| grade_instructions(cpu, count));
    let unit = counters.unit("uops:u").unwrap_or_default();
    let uops = counters.check(
        CheckId::Uops,
        "uops:u",
        || loops::load_and_add(PASSES),
        |count, _| grade_uops(cpu, count / (PASSES as f64 * INSTRUCTIONS), unit),
    );
    [instructions, cycles, uops, reference::when_busy(runner, &mut counters)]
}

pub fn on_each_cpu(runner: &Runner) -> Vec<Check> {
    let plan = runner.plan(
        None,
        &[
            &[&["instructions:u", "cycles:u"]],
            &[&["uops:u"]],
            &[&["ref_cycles"], &["mperf"], &["p0_cycles"]],
            &[&["tsc"]],
        ],
    );
    let mut all = Vec::new();
    let mut retried = 0;
    for (cpu, mut checks) in runner.on_each(|cpu| on_cpu(runner, &plan, cpu)) {
        // The other CPUs' loops are noise too, so a doubtful CPU gets a turn alone.
        if retried < MOST_RETRIED && checks.iter().any(|check| matches!(check.status, Grade::Warn | Grade::Fail)) {
            retried += 1;
            if let Some(again) = runner.alone(cpu, || on_cpu(runner, &plan, cpu)) {
                for (check, second) in checks.iter_mut().zip(again) {
                    if check.status != Grade::Pass {
                        *check = second;
                    }
                }
            }
        }
        all.extend(checks);
    }
    all
}
