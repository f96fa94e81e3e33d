//! `pmctop serve`. The CPUs are read on the delay's schedule, and a scrape only gets the latest totals.

use super::monitor::{warn_if_no_counter_is_left, warn_if_reduced};
use crate::{
    base::error::Status,
    cli::{args::ServeArgs, console::warn, interrupt::Driver, setup::Setup},
    collect::{Collector, Options, Renewal, WatchRequest},
    machine::{CpuChoice, Machine, SysDir},
    metrics::registry,
    output::serve::{http, prometheus::Exporter},
    sample::{Record, trace::Limits},
    watch::Tally,
};
use anyhow::{Context, Result};
use std::{
    net::TcpListener,
    ops::ControlFlow,
    sync::{Arc, Mutex, PoisonError},
    thread,
};

fn bind(address: &str) -> Result<TcpListener> {
    let full = match address.trim() {
        port if port.parse::<u16>().is_ok() => format!("127.0.0.1:{port}"),
        port if port.starts_with(':') => format!("0.0.0.0{port}"),
        full => full.to_owned(),
    };
    TcpListener::bind(full)
        .with_context(|| format!("cannot listen on '{address}' (expected an address such as 127.0.0.1:9761)"))
}

fn answer_scrapes(listener: TcpListener, exporter: Arc<Mutex<Exporter>>) -> Result<()> {
    thread::Builder::new()
        .name("pmctop-http".into())
        .spawn(move || http::serve(&listener, &|| exporter.lock().unwrap_or_else(PoisonError::into_inner).page()))?;
    Ok(())
}

/// Unless the user chose the metrics, every sensor is read too. None of them takes a counter of a core.
fn add_sensors(options: &mut Options) -> Result<()> {
    let selection = &mut options.selection;
    if !selection.is_default() {
        return Ok(());
    }
    options.reads_all_sensors = true;
    let of_channels = registry::metrics().iter().filter(|metric| !metric.channels.is_empty());
    let keys =
        [registry::DEFAULT_PRESET, "watts", "ram_watts"].into_iter().chain(of_channels.map(|metric| &*metric.key));
    let names: Vec<String> = keys.chain(selection.defined_keys()).map(str::to_owned).collect();
    selection.apply_flags(&names, &[])
}

fn watch_request(args: &ServeArgs, machine: &Machine, choice: &CpuChoice) -> Result<WatchRequest> {
    let cpus = WatchRequest::cpus_of(machine, "--watch", choice)?;
    let limits = Limits { threads: args.threads.clone(), allowed: args.allowed.clone(), ..Limits::default() };
    Ok(WatchRequest { cpus, limits, ..WatchRequest::default() })
}

fn renew_watch(collector: &mut Collector, renewal: &mut Renewal) {
    if let Some(request) = collector.context().and_then(|context| renewal.due(&context.machine.online()))
        && let Err(error) = collector.start_watch(request)
    {
        warn(&format!("a CPU came online, and the watch cannot start again yet: {error:#}"));
        renewal.retry_later();
    }
}

pub fn run(args: &ServeArgs) -> Result<Status> {
    let mut setup = Setup::new(&args.sampling)?;
    add_sensors(&mut setup.options)?;
    let watch = args.watch.as_ref().map(|choice| watch_request(args, &setup.machine, choice)).transpose()?;
    let listener = bind(&args.listen)?;
    setup.options.leave_counters = args.sharing.for_service();
    setup.options.quick_start = true;
    let driver = Driver::new()?;
    let mut renewal = watch.as_ref().map(|request| Renewal::new(&SysDir::live(), request));
    let mut collector = setup.start(watch)?;
    warn(&format!("serving http://{}/metrics", listener.local_addr()?));
    warn_if_no_counter_is_left(&collector);
    let exporter = Arc::new(Mutex::new(Exporter::default()));
    let mut unserved = Some(listener);
    let mut tally: Option<Tally> = None;
    let mut take = |record| -> Result<()> {
        // Traces come often and must not wait for a scrape, so only the others take the lock.
        let lock = || exporter.lock().unwrap_or_else(PoisonError::into_inner);
        match (record, &mut tally) {
            (Record::WatchStart(setup), tally) => {
                if let Some(why) = setup.wakeups.why_missing() {
                    warn(&format!("there is no latency histogram: {why}"));
                }
                match tally {
                    Some(tally) => tally.renew(setup),
                    None => *tally = Some(Tally::new(setup)),
                }
            }
            (Record::Trace(trace), Some(tally)) => tally.apply(trace),
            (record @ Record::Sample(_), Some(tally)) => {
                tally.refresh();
                lock().set_watched(&tally.cpus);
                lock().absorb(&record)?;
            }
            (record, _) => {
                lock().absorb(&record)?;
                // Scrapes are answered from the first context on, so that none gets an empty page.
                if let Record::Context(context) = &record
                    && let Some(listener) = unserved.take()
                {
                    warn_if_reduced(context);
                    answer_scrapes(listener, exporter.clone())?;
                }
            }
        }
        Ok(())
    };
    while !collector.has_ended() {
        driver.drive(&mut collector, |record| {
            let is_refresh = matches!(record, Record::Sample(_));
            take(record)?;
            Ok(if is_refresh { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if let Some(renewal) = renewal.as_mut().filter(|_| !collector.has_ended()) {
            renew_watch(&mut collector, renewal);
        }
    }
    Ok(Status::FINE)
}
