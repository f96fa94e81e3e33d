//! `pmctop --host`: the monitor on other machines.

use crate::{
    base::{
        error::{Status, is_closed_pipe, unmeasurable},
        text::listed,
        units::{SECOND, nanos},
    },
    cli::{args::MonitorArgs, commands::monitor::why_reduced, console::warn, interrupt},
    collect::Options,
    config::{Config, View},
    findings::Stream,
    output::{Format, Printer},
    remote::{Controls, Host, Monitoring, News, Rack},
    ui,
};
use anyhow::{Result, ensure};
use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
    thread,
};

/// The local flags and config file hold on every host, so that all are measured alike.
fn monitoring(args: &MonitorArgs, config: &Config) -> Monitoring {
    let sampling = &args.sampling;
    let mut flags = vec!["--config=/dev/null".to_owned(), "--sensors".to_owned()];
    flags.extend(sampling.cpus.iter().map(|cpus| format!("--cpus={cpus}")));
    flags.extend(args.pid.iter().map(|process| format!("--pid={process}")));
    flags.extend(args.user.iter().map(|user| format!("--user={user}")));
    flags.extend(args.tasks.then(|| "--tasks".to_owned()));
    flags.extend(args.sharing.leave_counters.map(|count| format!("--leave-counters={count}")));
    let options = Options {
        delay: sampling.delay.or(config.delay).map_or(SECOND, nanos),
        hands_off: sampling.hands_off.clone(),
        selection: config.selection.clone(),
        surveys_tasks: args.tasks || args.group_by.is_some() || !args.pid.is_empty() || args.user.is_some(),
        ..Options::default()
    };
    Monitoring { flags, options, count: args.count, duration: sampling.duration }
}

/// The reports of all hosts, as they come.
struct Batch<'a> {
    rack: &'a Rack,
    format: Format,
    printer: Mutex<Printer>,
    print_error: Mutex<Option<anyhow::Error>>,
}

impl Batch<'_> {
    /// If nothing can be printed, the run ends.
    fn print(&self, write: impl FnOnce(&mut Printer, &mut dyn io::Write) -> Result<()>) {
        let mut printer = self.printer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = write(&mut printer, &mut io::stdout().lock()) {
            self.print_error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            self.rack.ssh.stop();
        }
    }

    /// Returns whether the host gave all that was asked for.
    fn follow(&self, host: &Host, monitoring: &Monitoring) -> bool {
        let mut stream = Stream::default();
        let mut has_warned = false;
        let mut last_failure = None;
        let controls = Arc::new(Controls::new(monitoring.options.clone()));
        monitoring.follow(&self.rack.ssh, host, &controls, |news| {
            match news {
                News::Sample { context, sample, .. } => {
                    if !std::mem::replace(&mut has_warned, true)
                        && let Some(text) = why_reduced(&context)
                    {
                        warn(&format!("{host}: {text}"));
                    }
                    last_failure = None;
                    stream.set_context(&context)?;
                    if let Some(observed) = stream.observe(*sample) {
                        self.print(|printer, out| printer.print_observation(Some(host.name()), &observed, out));
                    }
                }
                News::Failed(reason) if last_failure.as_ref() == Some(&reason) => {}
                News::Failed(reason) => {
                    if self.format == Format::Csv {
                        warn(&format!("{host}: {reason}"));
                    }
                    self.print(|printer, out| printer.print_failure(host.name(), &reason, out));
                    (stream, last_failure) = (Stream::default(), Some(reason));
                }
            }
            Ok(())
        })
    }

    fn run(self, monitoring: &Monitoring) -> Result<Status> {
        const MOST_NAMED: usize = 10;
        let mut lacking = thread::scope(|scope| {
            let mut threads = Vec::new();
            for host in &self.rack.hosts {
                let thread = thread::Builder::new().spawn_scoped(scope, || self.follow(host, monitoring));
                threads.push((host, thread.inspect_err(|_| self.rack.ssh.stop())?));
            }
            let lacking =
                threads.into_iter().filter_map(|(host, thread)| (thread.join().ok() != Some(true)).then_some(host));
            io::Result::Ok(Vec::from_iter(lacking.map(Host::to_string)))
        })?;
        match self.print_error.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some(error) if is_closed_pipe(&error) => return Ok(Status::FINE),
            Some(error) => return Err(error),
            None if lacking.is_empty() => return Ok(Status::FINE),
            None => {}
        }
        if lacking.len() > MOST_NAMED {
            let more = lacking.split_off(MOST_NAMED).len();
            lacking.push(format!("{more} more"));
        }
        Err(unmeasurable(format!("reports are missing from {}", listed(lacking, "and"))))
    }
}

fn show(args: &MonitorArgs, config: &Config, rack: Rack, monitoring: Monitoring) -> Result<Status> {
    let implied =
        if rack.hosts.len() > 1 { Some(View::Hosts) } else { monitoring.options.surveys_tasks.then_some(View::Tasks) };
    let view = args.display.view(implied, config);
    let has_end = monitoring.count.is_some() || monitoring.duration.is_some();
    let failures = ui::run_remote(rack, monitoring, args.display.theme(config), view, args.group_by)?;
    // A screen that ends by itself takes the reasons with it.
    if has_end && !failures.is_empty() {
        failures.iter().for_each(|failure| warn(failure));
        return Ok(Status::UNMEASURABLE);
    }
    Ok(Status::FINE)
}

pub fn run(args: &MonitorArgs, rack: Rack) -> Result<Status> {
    let columns = &args.sampling.columns;
    ensure!(columns.files.event_files.is_empty(), "--event-file works only locally: give -e the event's code instead");
    let (config, _) = columns.load()?;
    let monitoring = monitoring(args, &config);
    if args.display.wants_screen() {
        return show(args, &config, rack, monitoring);
    }
    interrupt::notify_of_ending(&rack.ssh.stop_socket()?)?;
    let format = args.display.format.or_table();
    let printer = Mutex::new(Printer::new(format).grouped_by(args.group_by));
    Batch { rack: &rack, format, printer, print_error: Mutex::default() }.run(&monitoring)
}
