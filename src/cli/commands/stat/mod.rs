//! `pmctop stat`.

use crate::{
    base::{
        error::{Status, is_closed_pipe, with_status},
        units::nanos,
    },
    cli::{
        args::{SamplingArgs, StatArgs},
        interrupt::{poller_woken_by, unless_ignored},
        output_file::OutputFile,
        setup::Setup,
    },
    collect::{
        job::Termination,
        perf::Kernel,
        process,
        stat::{End, Input, Period, StatCounter},
    },
    machine::{CpuChoice, SysDir},
    output::{Document, stat::StatResult},
    sample::{StatRun, Subject},
};
use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::{
    io,
    os::unix::process::ExitStatusExt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

fn plan(args: &StatArgs) -> Result<StatCounter> {
    let mut setup = Setup::new(&SamplingArgs {
        cpus: args.cpus.clone(),
        // The CPUs are read only at both ends of a run.
        hands_off: Some(CpuChoice::None),
        columns: args.columns.clone(),
        ..SamplingArgs::default()
    })?;
    setup.options.subject = match args.pid {
        Some(pid) => Subject::Process(pid),
        None if args.all_cpus || args.cpus.is_some() || args.command.is_empty() => Subject::Cpus,
        None => Subject::Command,
    };
    StatCounter::plan(Arc::new(Kernel), SysDir::live(), setup.machine, setup.options)
}

/// The runs of one `stat`, and the signals that end them.
struct Series {
    counter: StatCounter,
    period: Period,
    /// The number of the signal that the terminal sent, or 0.
    interruption: Arc<AtomicUsize>,
}

impl Series {
    fn new(args: &StatArgs, counter: StatCounter) -> Result<Self> {
        let terminating = unless_ignored(&[SIGTERM, SIGHUP]);
        // The terminal sends these to the command too; we stay to report.
        let interrupting = if args.command.is_empty() { vec![SIGINT] } else { unless_ignored(&[SIGINT, SIGQUIT]) };
        let interruption = Arc::new(AtomicUsize::new(0));
        for &signal in &interrupting {
            signal_hook::flag::register_usize(signal, interruption.clone(), signal as usize)?;
        }
        let mut termination = Termination::by(&terminating)?;
        let end = if args.command.is_empty() {
            let poller = poller_woken_by(&[interrupting, terminating].concat())?;
            let process_exit = match counter.context.plan.subject {
                Subject::Process(pid) => process::exit_notifier(pid),
                _ => None,
            };
            End::Wait { duration: args.duration.map(nanos), poller, process_exit }
        } else {
            let input = if args.runs + args.warmup > 1 { Input::repeated()? } else { Input::Inherited };
            End::Command { words: args.command.clone(), input }
        };
        // A signal that came while the handlers were being set has not woken the poller.
        let was_cut_short = interruption.load(Ordering::Relaxed) != 0 || termination.signal().is_some();
        let period = Period { end, termination, energy: counter.energy_meter(), was_cut_short };
        Ok(Self { counter, period, interruption })
    }

    fn is_over(&self) -> bool {
        self.period.was_cut_short || self.interruption.load(Ordering::Relaxed) != 0
    }

    fn run_once(&mut self) -> Result<(StatRun, Status)> {
        let (run, exit) = self.counter.run(&mut self.period)?;
        let interruption = self.interruption.load(Ordering::Relaxed) as i32;
        let has_duration = matches!(self.period.end, End::Wait { duration: Some(_), .. });
        let status = match (self.period.termination.signal(), exit) {
            // The run was cut short, even if the command took that well.
            (Some(signal), _) => 128 + signal,
            (None, Some(exit)) => exit.code().or(exit.signal().map(|signal| 128 + signal)).unwrap_or(1),
            (None, None) if has_duration && interruption != 0 => 128 + interruption,
            (None, None) => 0,
        };
        Ok((run, Status(status as u8)))
    }

    /// A run that fails is the last.
    fn run_all(mut self, args: &StatArgs) -> Result<(Vec<StatRun>, Status)> {
        for _ in 0..args.warmup {
            let (_, status) = self.run_once()?;
            if status != Status::FINE || self.is_over() {
                let status = if status == Status::FINE { Status::UNMEASURABLE } else { status };
                return Err(with_status(status, "a warm-up run failed or was cut short, so nothing was counted"));
            }
        }
        let mut runs = Vec::new();
        loop {
            let (run, status) = self.run_once()?;
            runs.push(run);
            if runs.len() == args.runs as usize || status != Status::FINE || self.is_over() {
                return Ok((runs, status));
            }
        }
    }
}

pub fn run(args: &StatArgs) -> Result<Status> {
    let has_end = args.duration.is_some() || !args.command.is_empty();
    ensure!(has_end || (args.runs == 1 && args.warmup == 0), "-r and --warmup need a command or --for");
    let file = args.output.as_deref().map(|path| OutputFile::open(path, args.force)).transpose()?;
    let counter = plan(args)?;
    let context = counter.context.clone();
    let (runs, status) = Series::new(args, counter)?.run_all(args)?;

    let command = args.command.join(" ".as_ref()).to_string_lossy().into_owned();
    let mut result = StatResult::of_runs(&context, &runs, command)?;
    result.about.warmup = args.warmup;
    result.about.status = status.0;
    let format = args.format.or_table();
    let printed = match file {
        Some(file) => file.write(|out| result.print(format, out)).inspect_err(|_| {
            // The runs may have taken all night.
            let _ = result.print(format, &mut io::stderr());
        }),
        None => result.print(format, &mut io::stderr()),
    };
    match printed {
        Err(error) if !is_closed_pipe(&error) => Err(error.context("cannot write the result")),
        _ => Ok(status),
    }
}
