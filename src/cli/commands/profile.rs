//! `pmctop profile`.

use crate::{
    base::error::{Status, is_closed_pipe, unmeasurable},
    cli::{
        args::{ProfileArgs, ProfileFormat, load_events},
        console::warn,
        interrupt::unless_ignored,
        output_file::OutputFile,
    },
    collect::{
        cpu_roles::{CpuRoles, check_exists, chosen_cpus},
        job::{Job, Termination},
        proc::task_files,
        process,
        profile::{
            profiler::Profiler,
            request::{Request, Scope},
        },
    },
    events::Catalog,
    machine::{CpuChoice, CpuSet, Machine, SysDir},
    output::{
        Document, Format,
        profile::{folded, result::ProfileResult},
    },
    profile::report::Report,
};
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::{
    io::{self, IsTerminal, Write},
    os::unix::process::ExitStatusExt,
    thread,
    time::{Duration, Instant},
};

const LOOK_EVERY: Duration = Duration::from_millis(50);

fn request(args: &ProfileArgs, machine: &Machine) -> Result<Request> {
    if let Some(hands_off) = &args.hands_off {
        check_exists(machine, "--hands-off", hands_off)?;
    }
    let roles = CpuRoles::new(machine, &CpuChoice::All, args.hands_off.as_ref(), &CpuSet::default());
    process::keep_off(&roles.online, &roles.avoided);
    let (scope, subject) = if let Some(cpus) = &args.cpus {
        (Scope::Cpus(chosen_cpus(machine, cpus)?), None)
    } else if let Some(path) = &args.cgroup {
        (Scope::Cgroup(path.clone()), None)
    } else if !args.processes.is_empty() {
        let mut pids = Vec::new();
        for word in &args.processes {
            pids.extend(task_files::processes_meant_by(&SysDir::live(), word)?);
        }
        pids.sort_unstable();
        pids.dedup();
        (Scope::Processes(pids), None)
    } else if args.all_cpus || args.command.is_empty() {
        (Scope::Machine, None)
    } else {
        (Scope::Command, Some(args.command.join(" ".as_ref()).to_string_lossy().into_owned()))
    };
    Ok(Request {
        subject: subject.unwrap_or_else(|| scope.phrase()),
        spared: scope.spared(machine, args.hands_off.as_ref()),
        scope,
        event: args.event.clone(),
        frequency: args.frequency,
        has_stacks: args.stacks || args.format == Some(ProfileFormat::Folded),
    })
}

/// Waits for the end of the profile, and gives the status that goes with it.
fn wait(args: &ProfileArgs, scope: &Scope, mut job: Option<&mut Job>, termination: &mut Termination) -> Result<Status> {
    let started = Instant::now();
    let mut running = if let Scope::Processes(pids) = scope { Some(pids.clone()) } else { None };
    loop {
        if let Some(signal) = termination.signal() {
            // Where nothing else would end it, a signal is the way to.
            let was_cut_short = job.is_some() || args.duration.is_some();
            return Ok(if was_cut_short { Status(128 + signal as u8) } else { Status::FINE });
        }
        if let Some(exit) = job.as_mut().map(|job| job.try_wait()).transpose()?.flatten() {
            return Ok(Status(exit.code().or(exit.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8));
        }
        while let Some(pids) = &mut running
            && pids.last().is_some_and(|&pid| !task_files::has_living_thread(&SysDir::live(), pid))
        {
            pids.pop();
        }
        let left = args.duration.map_or(LOOK_EVERY, |duration| duration.saturating_sub(started.elapsed()));
        if left.is_zero() || running.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Status::FINE);
        }
        thread::sleep(left.min(LOOK_EVERY));
    }
}

fn notes(report: &Report, spared_note: Option<String>) -> Vec<String> {
    let mut notes = report.notes.clone();
    notes.extend(report.cut_stacks.clone());
    notes.extend(spared_note);
    if report.samples == 0 {
        notes.push("No samples: the event did not occur, or nothing ran for long enough.".into());
    }
    notes
}

fn write(result: &ProfileResult, format: ProfileFormat, out: &mut dyn Write) -> Result<()> {
    // These two have no room for a sentence.
    if matches!(format, ProfileFormat::Csv | ProfileFormat::Folded) {
        result.notes.iter().for_each(|note| warn(note));
    }
    match format {
        ProfileFormat::Table => result.print(Format::Table, out),
        ProfileFormat::Csv => result.print(Format::Csv, out),
        ProfileFormat::Json => result.print(Format::Json, out),
        ProfileFormat::Folded => {
            Ok(folded::lines(&result.report.tree).iter().try_for_each(|line| writeln!(out, "{line}"))?)
        }
    }
}

pub fn run(args: &ProfileArgs) -> Result<Status> {
    let vendor_events = load_events(&args.event_files)?;
    let machine = Machine::read(&SysDir::live())?;
    let request = request(args, &machine)?;
    let spared_note =
        request.spared_note(&machine).map(|note| format!("{note} To accept that, add '--hands-off none'."));
    if let Some(note) =
        spared_note.as_ref().filter(|_| request.scope.cpus(&machine).without(&request.spared).is_empty())
    {
        return Err(unmeasurable(note));
    }
    let file = args.output.as_deref().map(|path| OutputFile::open(path, args.force)).transpose()?;
    let has_command = !args.command.is_empty();
    // A script's background job ignores SIGINT, and so must a command that we start.
    let always = if has_command { None } else { Some(SIGINT) };
    let mut termination = Termination::by(&Vec::from_iter(
        unless_ignored(&[SIGINT, SIGTERM, SIGHUP, SIGQUIT]).into_iter().chain(always),
    ))?;
    let profiler = Profiler::start(&request, &machine, &Catalog::for_machine(&machine, &vendor_events), None)?;
    let mut job = has_command.then(|| Job::spawn(&mut process::command(&args.command, None))).transpose()?;
    if !has_command && args.duration.is_none() && io::stderr().is_terminal() {
        warn(&format!("sampling {}; Ctrl-C ends it and prints the profile", request.subject));
    }
    let status = wait(args, &request.scope, job.as_mut(), &mut termination)?;
    // While the command's processes live, their files are easier to find.
    let report = profiler.finish()?;
    drop((job, termination));

    let result = ProfileResult { notes: notes(&report, spared_note), report };
    let format = args.format.unwrap_or_default();
    let written = match file {
        Some(file) => file.write(|out| write(&result, format, out)),
        None => write(&result, format, &mut io::stdout().lock()),
    };
    match written {
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(status),
    }
}
