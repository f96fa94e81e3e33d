//! Drops the nanoseconds of the tasks' times. They are noise to any reader of a series, and no compressor shrinks noise.

use crate::{base::units::Nanos, sample::Sample};
use std::sync::Arc;

const STEP: Nanos = 1000;

/// To the nearest step, so that sums stay true. What ran or waited at all keeps some time.
fn rounded(time: Nanos) -> Nanos {
    if time == 0 { 0 } else { (time.saturating_add(STEP / 2) / STEP).max(1) * STEP }
}

/// The times of the counts stay as they are, since the counts are scaled by them.
pub fn round_times(sample: &mut Sample) {
    for task in &mut sample.tasks {
        task.run_time = rounded(task.run_time);
    }
    for account in &mut sample.accounts {
        for time in [&mut account.cpu_time, &mut account.user_time, &mut account.system_time] {
            *time = rounded(*time);
        }
        account.wait_time = account.wait_time.map(rounded);
    }
    for process in &mut sample.processes {
        Arc::make_mut(process).cpu_time = process.cpu_time.map(rounded);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{ProcessInfo, TaskAccount, TaskSample};

    #[test]
    fn times_go_to_the_nearest_microsecond_and_none_vanishes() {
        let with = |time| Sample {
            tasks: vec![TaskSample { run_time: time, switches: 7, ..TaskSample::default() }],
            accounts: vec![TaskAccount {
                cpu_time: time,
                user_time: time,
                wait_time: Some(time),
                ..Default::default()
            }],
            processes: vec![Arc::new(ProcessInfo { cpu_time: Some(time), ..ProcessInfo::default() })],
            ..Sample::default()
        };
        for (exact, kept) in [(0, 0), (1, 1000), (2499, 2000), (2500, 3000)] {
            let mut sample = with(exact);
            round_times(&mut sample);
            assert_eq!(sample, with(kept));
        }
    }
}
