use super::recent::{FEW_BYTES, MOST_BYTES, RecentSamples};
use crate::{
    base::units::SECOND,
    sample::{
        Context, Counts, Pid, ProcessInfo, ProcessTable, Sample, TaskAccount, TaskName, TaskSample, WHOLE_PROCESS,
    },
    testing::{FakeRoot, ScriptedPmu, sample, uneven},
};
use std::sync::Arc;

/// Numbers that are as long as real ones, and never the same twice.
fn noise(pid: Pid, second: u64) -> u64 {
    (u64::from(pid) * 7_919 + second * 104_729).wrapping_pow(2) % 90_000_000 + 10_000_000
}

fn process(pid: Pid, second: u64) -> Arc<ProcessInfo> {
    Arc::new(ProcessInfo {
        pid,
        user: Some("postgres".into()),
        command: Some(
            format!("/usr/lib/postgresql/15/bin/postgres -D /var/lib/postgresql/15/main --port {pid}").into(),
        ),
        cgroup: Some(format!("/system.slice/docker-{:064x}.scope", pid % 20).into()),
        name: "postgres".into(),
        state: Some(if noise(pid, second).is_multiple_of(8) { 'R' } else { 'S' }),
        ppid: Some(1),
        started: Some(86_400 * SECOND),
        cpu_time: Some(second * SECOND + noise(pid, second)),
        rss_bytes: Some(noise(pid, second) * 4),
    })
}

/// Of three times as many processes as ran, with a new table of them every ten seconds.
fn busy_samples(context: &Context, running: Pid) -> impl Iterator<Item = Sample> {
    let mut of_cpus = sample(context, uneven);
    (0..).map(move |second: u64| {
        let pids = 1_000_000..1_000_000 + running;
        if second.is_multiple_of(10) {
            let processes = (pids.start..pids.end + 2 * running).map(|pid| process(pid, 0)).collect();
            of_cpus.process_table = Arc::new(ProcessTable { taken_at: second, processes, samples_back: 0 });
        }
        let task = |pid| {
            let time = noise(pid, second);
            let counts = Counts { enabled: time, running: time, values: vec![3 * time; 4] };
            let (name, readings) = (TaskName::from("postgres"), vec![(0, Ok(counts))]);
            TaskSample {
                pid,
                tid: pid,
                process_name: name.clone(),
                name,
                run_time: time,
                readings,
                ..TaskSample::default()
            }
        };
        let account = |pid, tid| {
            let time = noise(pid, second);
            let (started, cpu_time, wait_time) = (86_400 * SECOND, second * SECOND + time, Some(time));
            TaskAccount {
                pid,
                tid,
                started,
                cpu_time,
                user_time: time,
                system_time: time,
                wait_time,
                ..TaskAccount::default()
            }
        };
        Sample {
            unix_time: (1_800_000_000 + second) * SECOND,
            tasks: pids.clone().map(task).collect(),
            accounts: pids.clone().flat_map(|pid| [account(pid, WHOLE_PROCESS), account(pid, pid)]).collect(),
            processes: pids.map(|pid| process(pid, second)).collect(),
            ..of_cpus.clone()
        }
    })
}

fn context(cores: u32) -> Arc<Context> {
    FakeRoot::nehalem(cores, 2).context(&ScriptedPmu::with(4), &[], &[])
}

#[test]
fn a_sample_comes_back_as_it_was_in_any_order() {
    let context = context(2);
    let mut samples = Vec::from_iter(busy_samples(&context, 3).take(300));
    Arc::make_mut(&mut samples[5].processes[1]).command = Some("another program".into());
    samples[6].tasks.push(TaskSample::default());
    samples[7].exited.push(1_000_004);
    let mut recent = RecentSamples::default();
    for sample in &samples {
        let mut added = sample.clone();
        recent.add(&context, &mut added);
        assert_eq!(added, *sample);
    }
    for number in (0..300).map(|step| step * 7 % 300) {
        assert_eq!(recent.sample(number).unwrap().1, samples[number]);
        assert_eq!(recent.at(samples[number].unix_time - 1), Some(number));
    }
    assert!(recent.sample(300).is_none());
}

#[test]
fn ten_minutes_of_64_cpus_and_500_busy_processes_fit() {
    let context = context(32);
    let recent = RecentSamples::default();
    for mut sample in busy_samples(&context, 500).take(100) {
        recent.add(&context, &mut sample);
    }
    assert!(6 * recent.size() < MOST_BYTES * 3 / 4, "{}", recent.size());
}

#[test]
fn the_bounds_hold_at_any_delay() {
    let context = context(1);
    let held = |interval, name_bytes: usize, count: usize| {
        let mut recent = RecentSamples::default();
        let mut sample = Sample { interval, cgroups: vec!["x".repeat(name_bytes)], ..Sample::default() };
        (0..count).for_each(|_| recent.add(&context, &mut sample));
        assert!(recent.sample(0).is_none() && recent.sample(count - 1).is_some());
        (recent.size(), recent.numbers().len())
    };
    let (bytes, _) = held(1_000_000, 64 << 10, 2000);
    assert!((MOST_BYTES * 3 / 4..MOST_BYTES).contains(&bytes), "{bytes}");
    let (_, samples) = held(SECOND, 10_000, 2000);
    assert!((600..860).contains(&samples), "{samples}");
    // A quiet machine's samples are so small that more than ten minutes stay.
    let (bytes, samples) = held(SECOND, 500, 10_000);
    assert!(bytes < FEW_BYTES * 11 / 10 && samples > 3000, "{bytes} {samples}");
}
