//! The loop that merges keys with news from the data thread, and draws.

use super::{
    controls::{
        actions::{Effect, act, press, type_text},
        click::click,
        keymap::{Action, Step},
    },
    draw::{Canvas, Targets, Theme},
    model::{Mode, Model},
    panes::overlays::help::Cost,
    shared::{Channels, Message, Request, RequestQueue, Shared},
    state::{Direction, Overlay, State},
    terminal::{
        backend::CompactBackend,
        input,
        modes::{self, Output},
    },
    views,
};
use crate::{
    base::units::Nanos,
    collect::{ThreadDetail, clock},
    config::View,
    machine::SysDir,
};
use anyhow::{Result, anyhow};
use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEventKind};
use ratatui::{Terminal, layout::Position};
use std::{
    io,
    sync::{Arc, atomic::Ordering, mpsc::Receiver},
    thread,
    time::{Duration, Instant},
};

/// However fast keys or samples come, frames come no faster than this.
const SHORTEST_FRAME: Duration = Duration::from_millis(15);
/// So that a storm of keys cannot put off the frame for ever.
const MOST_KEYS_A_FRAME: usize = 1024;
const PASTE_IGNORED: &str = "Pasted text is ignored, except in a search.";

/// What pmctop had used when the first figures were up, so that the start does not count as running cost.
#[derive(Clone, Copy)]
struct Baseline {
    cpu_time: Nanos,
    bytes_written: u64,
    refreshes: u64,
}

struct Screen {
    shared: Arc<Shared>,
    state: State,
    theme: Theme,
    targets: Targets,
    baseline: Option<Baseline>,
    must_clear: bool,
    /// As the data thread was last told.
    thread_detail: Option<ThreadDetail>,
    open_host: usize,
    host_with_tasks: Option<usize>,
}

fn peak_memory_kib() -> Option<u64> {
    let status = SysDir::live().text("proc/self/status")?;
    let (_, rest) = status.split_once("VmHWM:")?;
    rest.split_whitespace().next()?.parse().ok()
}

impl Screen {
    fn cost(&self, model: &Model, bytes_written: u64) -> Option<Cost> {
        let baseline = self.baseline?;
        let refreshes = model.refreshes - baseline.refreshes;
        Some(Cost {
            cpu_time: (clock::process_cpu_time() - baseline.cpu_time).checked_div(refreshes)?,
            bytes: (bytes_written - baseline.bytes_written).checked_div(refreshes)?,
            peak_kib: peak_memory_kib(),
        })
    }

    /// Many keys can select a host or leave the Hosts view, and a burst of them asks once.
    fn ask_for_host(&mut self) {
        if self.shared.model().hosts.is_none() {
            return;
        }
        let selected = self.state.hosts.selected;
        if std::mem::replace(&mut self.open_host, selected) != selected {
            self.shared.request(Request::OpenHost(selected));
            self.thread_detail = None;
        }
        let is_looked_into = self.state.view != View::Hosts || self.state.awaited_view.is_some();
        if is_looked_into && self.host_with_tasks.replace(selected) != Some(selected) {
            self.shared.request(Request::FollowTasks(selected));
        }
    }

    fn draw(&mut self, terminal: &mut Terminal<CompactBackend<Output>>) -> io::Result<()> {
        if std::mem::take(&mut self.must_clear) {
            terminal.clear()?;
        }
        let sent = terminal.backend().bytes_written;
        let mut refreshes = 0;
        let mut is_live = false;
        // The model is not held while the frame is written, so a terminal that stops reading holds up nothing else.
        terminal.draw(|frame| {
            let model = self.shared.model();
            let cost = if self.state.overlay == Some(Overlay::Help) { self.cost(&model, sent) } else { None };
            let canvas = &mut Canvas::new(frame.buffer_mut(), &mut self.targets, self.theme);
            views::draw(canvas, &model, &mut self.state, cost);
            refreshes = model.refreshes;
            is_live = model.playback.is_none() && model.snapshot.is_some();
        })?;
        self.ask_for_host();
        if is_live && self.thread_detail.as_ref() != Some(&self.state.thread_detail) {
            self.shared.request(Request::ReadThreads(self.state.thread_detail.clone()));
            self.thread_detail = Some(self.state.thread_detail.clone());
        }
        if self.baseline.is_none() && refreshes > 0 {
            let bytes_written = terminal.backend().bytes_written;
            self.baseline = Some(Baseline { cpu_time: clock::process_cpu_time(), bytes_written, refreshes });
        }
        Ok(())
    }

    fn handle(&mut self, message: Message) {
        let Message::Input(event) = message else { return };
        let mut model = self.shared.model();
        let effect = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                model.notice = None;
                press(&mut self.state, key, &model)
            }
            Event::Paste(text) => {
                if self.state.typing.is_some() {
                    type_text(&mut self.state, text.trim().lines().next().unwrap_or_default());
                } else {
                    model.notice = Some(PASTE_IGNORED.into());
                }
                None
            }
            Event::Mouse(mouse) => match mouse.kind {
                MouseEventKind::Down(MouseButton::Left) => {
                    click(&mut self.state, self.targets.at(Position::new(mouse.column, mouse.row)), &model)
                }
                MouseEventKind::ScrollUp => act(&mut self.state, Action::Move(Step::Line, Direction::Backward), &model),
                MouseEventKind::ScrollDown => {
                    act(&mut self.state, Action::Move(Step::Line, Direction::Forward), &model)
                }
                _ => None,
            },
            Event::Resize(..) => Some(Effect::Redraw),
            _ => None,
        };
        match effect {
            Some(Effect::Quit) => self.shared.quit(),
            Some(Effect::Suspend) => self.shared.raise(&self.shared.flags.suspend),
            Some(Effect::Redraw) => self.must_clear = true,
            Some(Effect::Request(request)) => self.shared.request(request),
            Some(Effect::Notice(text)) => model.notice = Some(text.into()),
            None => {}
        }
    }

    fn run(&mut self, messages: &Receiver<Message>) -> Result<()> {
        modes::take()?;
        modes::give_back_on_panic();
        input::start_threads(&self.shared)?;
        let mut terminal = Terminal::new(CompactBackend::new(Output, modes::size))?;
        let mut profiled = None;
        while !self.shared.is_quitting() {
            // Many keys can open or leave the view, and a burst of them starts one profile at most.
            let wished = self.state.wished_profile().filter(|_| self.shared.model().mode() == Mode::Live);
            if wished != profiled {
                profiled = wished;
                self.shared.request(Request::Profile(profiled.clone()));
            }
            let suspends = self.shared.flags.suspend.swap(false, Ordering::SeqCst);
            if suspends {
                modes::suspend()?;
            }
            // A SIGSTOP cannot be caught, so a resume can come without a suspend.
            if self.shared.flags.resumed.swap(false, Ordering::SeqCst) || suspends {
                modes::take()?;
                self.must_clear = true;
            }
            // The terminal is gone.
            if self.draw(&mut terminal).is_err() {
                self.shared.quit();
            }
            let drawn_at = Instant::now();
            let first = messages.recv()?;
            if let Some(rest) = SHORTEST_FRAME.checked_sub(drawn_at.elapsed()) {
                thread::sleep(rest);
            }
            self.handle(first);
            for message in messages.try_iter().take(MOST_KEYS_A_FRAME) {
                self.handle(message);
            }
        }
        Ok(())
    }
}

/// Shows the model while `feed` updates it from the data thread, until either ends. Returns what `feed` did.
pub fn show<T: Send + 'static>(
    model: Model,
    state: State,
    theme: Theme,
    feed: impl FnOnce(&Arc<Shared>, &RequestQueue) -> Result<T> + Send + 'static,
) -> Result<T> {
    let Channels { shared, messages, queue } = Channels::new(model)?;
    let for_feed = shared.clone();
    let data_thread = thread::Builder::new().name("pmctop-data".into()).spawn(move || {
        let result = feed(&for_feed, &queue);
        for_feed.quit();
        result
    })?;
    let targets = Targets::default();
    let mut screen = Screen {
        shared: shared.clone(),
        state,
        theme,
        targets,
        baseline: None,
        must_clear: true,
        thread_detail: None,
        open_host: 0,
        host_with_tasks: None,
    };
    let drawn = screen.run(&messages);
    shared.request(Request::Stop);
    modes::give_back();
    let fed = data_thread.join().map_err(|_| anyhow!("the source of the figures failed"))?;
    drawn.and(fed)
}
