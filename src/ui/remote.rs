//! The data threads of a screen with `--host`: one follows each host, and one carries out the screen's requests.

use super::{
    draw::Theme,
    host_table::HostTable,
    model::{Mode, Model},
    screen,
    shared::{Request, RequestQueue, Shared},
    state::State,
    tuning::{self, Tuning},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::clock,
    config::View,
    events::{Catalog, VendorEvents},
    metrics::Grouping,
    remote::{Controls, Monitoring, News, Rack},
    sample::{Record, Subject},
};
use anyhow::{Result, bail};
use std::{
    cmp::Reverse,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Instant,
};

/// However many hosts there are, their table is drawn this often.
const REVIEW_EVERY: Nanos = SECOND / 2;
const EPISODES_KEPT: Nanos = 3600 * SECOND;
/// That time is by the host's clock, which may stand still.
const MOST_EPISODES: usize = 500;

struct Followed {
    /// So that the host opens with its charts and findings. That of the open host is on the screen, and `None` here. It
    /// is locked before the screen's.
    model: Mutex<Option<Model>>,
    controls: Arc<Controls>,
}

struct Hosts<'a> {
    rack: &'a Rack,
    monitoring: &'a Monitoring,
    shared: &'a Shared,
    /// In the order of the rack's.
    hosts: Vec<Followed>,
}

impl Hosts<'_> {
    fn model(&self, host: usize) -> MutexGuard<'_, Option<Model>> {
        self.hosts[host].model.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, host: usize, news: News) -> Result<()> {
        let (context, sample, measured_at) = match news {
            News::Sample { context, sample, measured_at } => (context, sample, measured_at),
            News::Failed(reason) => {
                if let Some(table) = &mut self.shared.model().hosts {
                    table.rows[host].failure = Some(reason);
                }
                return Ok(());
            }
        };
        if self.shared.model().is_paused {
            return Ok(());
        }
        let unix_time = sample.unix_time;
        let records = [Record::Context(context), Record::Sample(*sample)];
        let mut own = self.model(host);
        // Only the open host holds up the screen while its sample is worked out.
        let mut shown = match &mut *own {
            Some(model) => {
                records.into_iter().try_for_each(|record| model.apply(record)).map(|()| self.shared.model())?
            }
            None => {
                let mut shown = self.shared.model();
                records.into_iter().try_for_each(|record| shown.apply(record))?;
                self.shared.redraw();
                shown
            }
        };
        let Some(mut table) = shown.hosts.take() else { return Ok(()) };
        let model = own.as_mut().unwrap_or(&mut shown);
        let episodes = model.episodes.get_or_insert_default();
        episodes.forget_before(unix_time.saturating_sub(EPISODES_KEPT));
        episodes.keep_latest(MOST_EPISODES);
        if let Some(snapshot) = &model.snapshot {
            let worst = model.findings().min_by_key(|finding| Reverse(finding.severity));
            table.rows[host].update(snapshot, worst.cloned(), measured_at);
        }
        shown.hosts = Some(table);
        Ok(())
    }

    fn open(&self, open: usize, host: usize) {
        if open == host {
            return;
        }
        let (mut closed, mut opened) = (self.model(open), self.model(host));
        let mut shown = self.shared.model();
        let mut old = std::mem::replace(&mut *shown, opened.take().unwrap_or_default());
        shown.hosts = old.hosts.take().map(|table| HostTable { open: host, ..table });
        shown.is_paused = std::mem::take(&mut old.is_paused);
        shown.notice = old.notice.take();
        // It is large, and only the Events view needs it.
        old.catalog = None;
        *closed = Some(old);
    }

    fn load_catalog(&self) {
        let model = self.shared.model();
        let Some(evaluator) = model.stream.evaluator().filter(|_| model.catalog.is_none()).cloned() else { return };
        drop(model);
        let catalog = Catalog::for_machine(&evaluator.context.machine, &VendorEvents::default());
        self.shared.model().catalog = Some(Arc::new(catalog));
    }

    /// Tasks are most of a busy host's bytes, so only the host that was last looked into sends them.
    fn follow_tasks(&self, chosen: usize) {
        for (index, host) in self.hosts.iter().enumerate() {
            let is_wanted = index == chosen || self.monitoring.options.surveys_tasks;
            host.controls.change(|options| options.surveys_tasks = is_wanted);
        }
    }

    fn set_delay(&self, step: fn(Nanos) -> Nanos) {
        for host in &self.hosts {
            host.controls.change(|options| options.delay = step(options.delay));
        }
    }

    /// A host does not say what it cannot count, so its catalogue is asked here.
    fn tune(&self, host: usize, request: &Request, tuning: &mut Tuning) -> Result<String> {
        let controls = &self.hosts[host].controls;
        let mut options = controls.options();
        let Some(notice) = tuning.apply(request, &mut options) else { bail!(Mode::ONLY_LOCALLY) };
        self.load_catalog();
        let catalog = self.shared.model().catalog.clone();
        if let Some(catalog) = catalog.filter(|_| matches!(request, Request::Column(_))) {
            options.selection.columns(&catalog)?;
        }
        controls.change(|own| *own = options);
        Ok(notice)
    }

    fn carry_out(&self, request: Request, tunings: &mut [Tuning]) {
        let open = self.shared.model().hosts.as_ref().map_or(0, |table| table.open);
        match request {
            Request::OpenHost(host) => self.open(open, host),
            Request::FollowTasks(host) => self.follow_tasks(host),
            Request::ReadThreads(detail) => self.hosts[open].controls.change(|options| options.thread_detail = detail),
            Request::Pause => {
                let mut model = self.shared.model();
                model.is_paused = !model.is_paused;
            }
            Request::Faster => self.set_delay(tuning::shorter_than),
            Request::Slower => self.set_delay(tuning::longer_than),
            _ => self
                .shared
                .notify(self.tune(open, &request, &mut tunings[open]).unwrap_or_else(|error| format!("{error:#}"))),
        }
    }

    fn serve(&self, queue: &RequestQueue, have_all_ended: impl Fn() -> bool) -> Result<()> {
        let mut due = 0;
        let mut tunings = vec![Tuning::new(&self.monitoring.options); self.hosts.len()];
        while !have_all_ended() {
            if clock::now() >= due {
                due = clock::now() + REVIEW_EVERY;
                self.load_catalog();
                let model = &mut *self.shared.model();
                if let Some(table) = model.hosts.as_mut().filter(|_| !model.is_paused) {
                    table.review(Instant::now());
                }
            }
            self.shared.redraw();
            queue.poller.wait(Some(due), &[])?;
            for request in queue.requests.try_iter() {
                if request == Request::Stop {
                    return Ok(());
                }
                self.carry_out(request, &mut tunings);
            }
        }
        Ok(())
    }

    fn run(&self, queue: &RequestQueue) -> Result<()> {
        let Rack { hosts, ssh } = self.rack;
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for (index, host) in hosts.iter().enumerate() {
                let controls = &self.hosts[index].controls;
                let follow = move || self.monitoring.follow(ssh, host, controls, |news| self.take(index, news));
                threads.push(thread::Builder::new().spawn_scoped(scope, follow).inspect_err(|_| ssh.stop())?);
            }
            let served = self.serve(queue, || threads.iter().all(|thread| thread.is_finished()));
            ssh.stop();
            served
        })
    }
}

/// Returns a line for each host that has failed.
pub fn run_remote(
    rack: Rack,
    monitoring: Monitoring,
    theme: Theme,
    view: View,
    grouping: Option<Grouping>,
) -> Result<Vec<String>> {
    let mut model = Model::default();
    model.hosts = Some(HostTable::new(rack.hosts.iter().map(ToString::to_string)));
    let state = State::at_start(view, Subject::Cpus).grouped_by(grouping);
    screen::show(model, state, theme, move |shared, queue| {
        let followed = |host| Followed {
            model: Mutex::new((host > 0).then(Model::default)),
            controls: Arc::new(Controls::new(monitoring.options.clone())),
        };
        let hosts = (0..rack.hosts.len()).map(followed).collect();
        Hosts { rack: &rack, monitoring: &monitoring, shared, hosts }.run(queue)?;
        let model = shared.model();
        let rows = model.hosts.iter().flat_map(|table| &table.rows);
        Ok(rows.filter_map(|row| Some(format!("{}: {}", row.name, row.failure.as_ref()?))).collect())
    })
}
