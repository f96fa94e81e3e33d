//! `pmctop stat`.

mod series;
mod versus;

use crate::{
    base::error::{Status, is_closed_pipe},
    cli::{
        args::{SamplingArgs, StatArgs},
        output_file::OutputFile,
        setup::Setup,
    },
    collect::{perf::Kernel, stat::StatCounter},
    compare,
    machine::{CpuChoice, SysDir},
    output::{Document, diff::Difference, stat::StatResult},
    sample::Subject,
};
use anyhow::{Result, ensure};
use series::Series;
use std::{io, sync::Arc};
use versus::Versus;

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

fn write(result: &impl Document, args: &StatArgs, file: Option<OutputFile>) -> Result<()> {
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
        _ => Ok(()),
    }
}

pub fn run(args: &StatArgs) -> Result<Status> {
    let has_end = args.duration.is_some() || !args.command.is_empty();
    ensure!(has_end || (args.runs == 1 && args.warmup == 0), "-r and --warmup need a command or --for");
    let file = args.output.as_deref().map(|path| OutputFile::open(path, args.force)).transpose()?;
    let counter = plan(args)?;
    let context = counter.context.clone();
    let series = Series::new(args, counter)?;
    if let Some(other) = &args.vs {
        let Versus { sides: [a, b], pairs, status } = Versus::run(series, &context, [&args.command, &other.0], args)?;
        let difference = Difference::with_pairs(&a, &b, Some(&pairs), &args.limits);
        write(&difference, args, file)?;
        return Ok(if status == Status::FINE { compare::status(&difference.verdicts) } else { status });
    }
    let (runs, status) = series.run_all(args)?;
    let command = args.command.join(" ".as_ref()).to_string_lossy().into_owned();
    let mut result = StatResult::of_runs(&context, &runs, command)?;
    result.about.warmup = args.warmup;
    result.about.status = status.0;
    write(&result, args, file)?;
    Ok(status)
}
