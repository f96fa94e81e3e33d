//! The flags of `watch`.

use super::{
    common::{DisplayArgs, SamplingArgs, parse_size},
    probe::ProbeArgs,
};
use crate::{
    base::units::{Nanos, nanos, parse_duration, span},
    cli::process_choice::ProcessChoice,
    sample::trace::{Limits, ThreadFigure, ThreadLimit},
};
use clap::{Args, builder::NonEmptyStringValueParser};
use std::{ffi::OsString, path::PathBuf, time::Duration};

#[derive(Debug, Clone)]
struct TimeLimit {
    length: Nanos,
    text: String,
}

impl TimeLimit {
    fn milliseconds_hint(&self) -> Option<String> {
        let number = self.text.strip_suffix(['m', 'M']).filter(|number| number.trim().parse::<f64>().is_ok())?;
        Some(format!("{} means minutes, and you may have meant {}ms", self.text, number.trim()))
    }
}

/// A bare number is seconds elsewhere. Here, whoever meant microseconds would have a gate that cannot fail.
fn parse_time_limit(text: &str) -> Result<TimeLimit, String> {
    let text = text.trim();
    if text.parse::<f64>().is_ok_and(|number| number != 0.0) {
        return Err("a limit needs a unit, as in 50us, 50ms or 50s".into());
    }
    let length = parse_duration(text).map_err(|_| "expected a time with a unit, such as 50us, of at most 10 years")?;
    Ok(TimeLimit { length: nanos(length), text: text.into() })
}

/// The value of a limit that may name a thread.
#[derive(Debug, Clone)]
struct Bound<T> {
    thread: Option<String>,
    most: T,
}

fn parse_bound<T>(text: &str, parse: fn(&str) -> Result<T, String>) -> Result<Bound<T>, String> {
    let Some((thread, most)) = text.rsplit_once('=') else { return Ok(Bound { thread: None, most: parse(text)? }) };
    match thread.trim() {
        "" => Err("expected a thread's name or id before the =".into()),
        thread => Ok(Bound { thread: Some(thread.into()), most: parse(most)? }),
    }
}

fn parse_time_bound(text: &str) -> Result<Bound<TimeLimit>, String> {
    parse_bound(text, parse_time_limit)
}

fn parse_count_bound(text: &str) -> Result<Bound<u64>, String> {
    parse_bound(text, |count| count.trim().parse().map_err(|_| "expected a whole number, 0 or more".into()))
}

/// The stages of a `--chain`.
#[derive(Debug, Clone)]
pub struct ChainArg(Vec<String>);

fn parse_chain(text: &str) -> Result<ChainArg, String> {
    let stages: Vec<String> = text.split(',').map(|name| name.trim().to_owned()).collect();
    if stages.len() < 2 || stages.iter().any(String::is_empty) {
        return Err("expected two or more threads with commas between, as in sensor,motor".into());
    }
    match stages.iter().enumerate().find(|&(index, name)| stages[..index].contains(name)) {
        Some((_, name)) => Err(format!("a thread can be only one stage, and {name} is given twice")),
        None => Ok(ChainArg(stages)),
    }
}

fn parse_rate(text: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite() && *rate >= 0.0)
        .ok_or("expected a number, 0 or more".into())
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Limits, each of which makes the watch a gate")]
pub struct LimitArgs {
    /// Longest time from when a workload's thread was due until it ran; a limit with THREAD= is repeatable
    #[arg(long, value_name = "[THREAD=]DURATION", value_parser = parse_time_bound)]
    max_latency: Vec<Bound<TimeLimit>>,
    /// Longest activation of a workload's thread, which is its deadline
    #[arg(long, value_name = "[THREAD=]DURATION", value_parser = parse_time_bound)]
    max_run: Vec<Bound<TimeLimit>>,
    /// Most cycles that a periodic thread may miss
    #[arg(long, value_name = "[THREAD=]N", value_parser = parse_count_bound)]
    max_missed: Vec<Bound<u64>>,
    /// Longest time of each --chain
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_chain: Option<TimeLimit>,
    /// Most runs of other tasks
    #[arg(long, value_name = "N")]
    max_intrusions: Option<u64>,
    /// Longest preemption of the workload
    #[arg(long, value_name = "[THREAD=]DURATION", value_parser = parse_time_bound)]
    max_preemption: Vec<Bound<TimeLimit>>,
    /// Longest stretch of idle time
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_idle: Option<TimeLimit>,
    /// Longest time between two activations of a workload's thread
    #[arg(long, value_name = "[THREAD=]DURATION", value_parser = parse_time_bound)]
    max_period: Vec<Bound<TimeLimit>>,
    /// Most system management interrupts
    #[arg(long, value_name = "N")]
    max_smi: Option<u64>,
    /// Longest run of an interrupt handler; it implies --trace-irqs
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_irq_time: Option<TimeLimit>,
    /// Longest time that --probe spin loses at once
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_noise: Option<TimeLimit>,
    /// Most interrupts a second, over the whole watch
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    max_irq_rate: Option<f64>,
}

impl LimitArgs {
    /// The times that may name a thread, with their flags.
    fn time_bounds(&self) -> impl Iterator<Item = (&'static str, ThreadFigure, &Bound<TimeLimit>)> {
        let all = [
            ("--max-preemption", ThreadFigure::Preemption, &self.max_preemption),
            ("--max-period", ThreadFigure::Period, &self.max_period),
            ("--max-latency", ThreadFigure::Latency, &self.max_latency),
            ("--max-run", ThreadFigure::Run, &self.max_run),
        ];
        all.into_iter().flat_map(|(flag, figure, bounds)| bounds.iter().map(move |bound| (flag, figure, bound)))
    }

    pub fn limits(&self) -> Limits {
        let times = self.time_bounds().map(|(_, figure, bound)| (figure, &bound.thread, bound.most.length));
        let counts = self.max_missed.iter().map(|bound| (ThreadFigure::Missed, &bound.thread, bound.most));
        let (mut of_threads, mut unnamed) = (Vec::new(), Vec::new());
        for (figure, thread, most) in times.chain(counts) {
            match thread {
                Some(thread) => of_threads.push(ThreadLimit { thread: thread.clone(), figure, most }),
                None => unnamed.push((figure, most)),
            }
        }
        let on_all = |figure| unnamed.iter().filter(|(own, _)| *own == figure).map(|&(_, most)| most).min();
        let length = |limit: &Option<TimeLimit>| limit.as_ref().map(|limit| limit.length);
        Limits {
            intrusions: self.max_intrusions,
            preemption: on_all(ThreadFigure::Preemption),
            idle: length(&self.max_idle),
            period: on_all(ThreadFigure::Period),
            smi: self.max_smi,
            irq_rate: self.max_irq_rate,
            latency: on_all(ThreadFigure::Latency),
            run: on_all(ThreadFigure::Run),
            irq_time: length(&self.max_irq_time),
            noise: length(&self.max_noise),
            missed: on_all(ThreadFigure::Missed),
            of_threads,
            chain: length(&self.max_chain),
            ..Limits::default()
        }
    }

    /// Those that are set, with their flags.
    fn times(&self) -> impl Iterator<Item = (&'static str, &TimeLimit)> {
        let all = [
            ("--max-irq-time", &self.max_irq_time),
            ("--max-noise", &self.max_noise),
            ("--max-idle", &self.max_idle),
            ("--max-chain", &self.max_chain),
        ];
        let plain = all.into_iter().filter_map(|(flag, limit)| Some((flag, limit.as_ref()?)));
        self.time_bounds().map(|(flag, _, bound)| (flag, &bound.most)).chain(plain)
    }

    /// Refuses a limit that cannot break in the time that `--for` leaves after the warm-up.
    pub fn check_within(&self, duration: Duration, warmup: Option<Duration>) -> anyhow::Result<()> {
        let judged = nanos(duration.saturating_sub(warmup.unwrap_or_default()));
        let Some((flag, limit)) = self.times().find(|(_, limit)| limit.length > judged) else { return Ok(()) };
        let source = if warmup.is_some() { "that --for leaves after --warmup" } else { "of --for" };
        let advice = limit.milliseconds_hint().unwrap_or("shorten it, or watch for longer".into());
        anyhow::bail!(
            "{flag} {} cannot break, as it is longer than the {} {source}: {advice}",
            limit.text,
            span(judged)
        )
    }

    pub fn warnings(&self) -> Vec<String> {
        self.times().filter_map(|(flag, limit)| Some(format!("{flag} {}", limit.milliseconds_hint()?))).collect()
    }
}

#[derive(Debug, Args)]
#[command(
    mut_arg("cpus", |arg| arg.help("The CPUs to watch [default: with -p, wherever it runs; else isolated]")),
    mut_arg("events", |arg| arg.help("Count an event on the watched CPUs, for the report; repeatable, or a comma list")),
    mut_arg("hands_off", |arg| arg.help("With none, read the watched CPUs' counters at every refresh, not only at both ends")),
)]
pub struct WatchArgs {
    #[command(flatten)]
    pub sampling: SamplingArgs,
    /// The workload is these processes [default: a real-time one, or whichever holds each CPU longest]
    #[arg(short, long, value_name = "PID|NAME", value_delimiter = ',', conflicts_with = "command")]
    pub pid: Vec<ProcessChoice>,
    #[command(flatten)]
    pub probe: ProbeArgs,
    /// Only this thread is the workload, and its process's others are intruders; repeatable
    #[arg(long = "thread", value_name = "NAME|TID", value_parser = NonEmptyStringValueParser::new())]
    pub threads: Vec<String>,
    /// Time a pipeline, from when its first thread is due until its last one ends its run; repeatable
    #[arg(long = "chain", value_name = "THREAD,THREAD[,...]", value_parser = parse_chain)]
    pub chains: Vec<ChainArg>,
    /// An expected visitor, which is listed and is no intrusion; repeatable, and NAME may end in *
    #[arg(long = "allow", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub allowed: Vec<String>,
    /// Leave out this much of the start; it counts towards --for
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub warmup: Option<Duration>,
    /// End the watch when a limit is broken, once that spike is whole
    #[arg(long)]
    pub stop_on_breach: bool,
    /// Write the report to this file, apart from a command's output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also record the watch
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Keep the recording within this size, such as 10M; its report stays exact [default: 100M]
    #[arg(long, value_name = "SIZE", requires = "record", value_parser = parse_size)]
    pub max_size: Option<u64>,
    /// Overwrite the file of --record if it exists, and that of -o even if it is a recording
    #[arg(long)]
    pub force: bool,
    /// Time each interrupt handler, which costs the CPU a microsecond or two for each
    #[arg(long)]
    pub trace_irqs: bool,
    /// Do not trace wake-ups, which costs the CPU a few microseconds for each
    #[arg(long)]
    pub no_latency: bool,
    /// Sample the counters at each switch, to show why a slow run was slow
    #[arg(long)]
    pub counters: bool,
    /// Give each spike the stack of what held the CPU, and of where the thread blocked; it costs each switch a few microseconds
    #[arg(long)]
    pub stacks: bool,
    #[command(flatten)]
    pub display: DisplayArgs,
    /// Start this on the CPUs as the workload
    #[arg(last = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub limits: LimitArgs,
}

impl WatchArgs {
    pub fn limits(&self) -> Limits {
        Limits {
            threads: self.threads.clone(),
            allowed: self.allowed.clone(),
            follows_workload: !self.pid.is_empty() && self.sampling.cpus.is_none(),
            chains: self.chains.iter().map(|chain| chain.0.clone()).collect(),
            warmup: self.warmup.map(nanos).filter(|&warmup| warmup > 0),
            ..self.limits.limits()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Command, FromArgMatches};

    #[test]
    fn sizes_as_typed() {
        let sizes =
            ["10M", "1.5 GB", "64KiB", "40000", "10", "-1M", "M", "5x"].map(|text| parse_size(text).unwrap_or(0));
        assert_eq!(sizes, [10_000_000, 1_500_000_000, 65_536, 40_000, 0, 0, 0, 0]);
    }

    fn limits_of(flag: &str, time: &str) -> Result<LimitArgs, clap::Error> {
        let matches = LimitArgs::augment_args(Command::new("")).try_get_matches_from(["watch", flag, time])?;
        LimitArgs::from_arg_matches(&matches)
    }

    #[test]
    fn a_chain_has_two_or_more_different_threads() {
        assert_eq!(parse_chain("sensor, 42 ,motor").unwrap().0, ["sensor", "42", "motor"]);
        assert!(["sensor", "sensor,", ",motor", "a,b,a", ""].iter().all(|text| parse_chain(text).is_err()));
    }

    #[test]
    fn a_limit_may_name_a_thread() {
        let limits = limits_of("--max-run=2ms", "--max-run=a=b = 800us").unwrap().limits();
        let named = ThreadLimit { thread: "a=b".into(), figure: ThreadFigure::Run, most: 800_000 };
        assert_eq!((limits.run, limits.of_threads), (Some(2_000_000), vec![named]));
        assert!(limits_of("--max-missed", "ctl=0").unwrap().limits().make_a_gate());
        assert!(["=1ms", "ctl=", "ctl=50", "ctl"].iter().all(|text| limits_of("--max-run", text).is_err()));
        assert!(limits_of("--max-run", "ctl=50m").unwrap().check_within(Duration::from_secs(3), None).is_err());
    }

    #[test]
    fn a_limit_that_cannot_break_is_refused() {
        let [one, three] = [1, 3].map(Duration::from_secs);
        for kind in ["preemption", "latency", "run", "irq-time", "noise", "idle", "period", "chain"] {
            let flag = &format!("--max-{kind}");
            for bare in ["50", "0.5", "1e-3"] {
                assert!(limits_of(flag, bare).unwrap_err().to_string().contains("needs a unit"));
            }
            let check = |time, warmup| limits_of(flag, time).unwrap().check_within(three, warmup);
            assert!(check("0", None).is_ok() && check("3s", None).is_ok() && check("2s", Some(one)).is_ok());
            assert!(check("3001ms", None).is_err() && check("2.5s", Some(one)).is_err());
            assert!(check("50m", None).unwrap_err().to_string().ends_with("you may have meant 50ms"));
            assert_eq!(["50m", "50min", "50ms"].map(|time| limits_of(flag, time).unwrap().warnings().len()), [1, 0, 0]);
        }
    }
}
