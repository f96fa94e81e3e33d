//! Looking back, on a live screen and in a replay. The player runs on its own thread, as it does in the program.

use super::{busy_model, draw, draw_state, lines_of, press};
use crate::{
    base::units::{Nanos, SECOND},
    config::ThemeName,
    findings::Episodes,
    recording::{Backlog, RecentSamples, Recorder, Timeline},
    sample::{Context, ProcessInfo, Record, Sample, Subject, TaskSample},
    testing::{FakeRoot, Load, ScriptedPmu, channel, sample},
    ui::{
        controls::actions::Effect,
        draw::Theme,
        model::{Mode, Model, Playback},
        replay::{Replay, Rewinder},
        shared::{Channels, Message, Request, Shared},
        state::State,
    },
};
use std::{
    ops::{Range, RangeInclusive},
    path::Path,
    sync::{Arc, mpsc::Receiver},
    thread,
    time::{Duration, Instant},
};

/// 2026-01-31 12:00:00 UTC.
const NOON: Nanos = 1_769_860_800 * SECOND;
/// The samples in which the quota bites. It is worst in the one that ends at 12:00:35.
const BITTEN: Range<u64> = 31..38;
const HELD: &str = "db.service, running db (7), is held at its quota of 0.20 CPUs and loses 90%";
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn context() -> Arc<Context> {
    let mut context = Arc::unwrap_or_clone(FakeRoot::nehalem(4, 1).context(&ScriptedPmu::with(4), &[], &[]));
    context.plan.subject = Subject::CpusAndTasks;
    for info in ["throttled_seconds", "quota_cpus"].map(channel) {
        context.channels.push(info.declare(Ok(info.scope.places(&context.machine))));
    }
    Arc::new(context)
}

/// The process `db` runs only while its quota bites, and `shell` at all other times.
fn sample_at(context: &Context, second: u64) -> Sample {
    let (pid, name, cgroup, lost) = match BITTEN.contains(&second) {
        true => (7, "db", "/db.service", if second == 35 { 0.9 } else { 0.7 }),
        false => (8, "shell", "/user.slice", 0.0),
    };
    let mut sample = sample(context, |_| Load { busy: 0.05, ghz: 3.0, ipc: 1.0 });
    sample.unix_time = NOON + second * SECOND;
    sample.cgroups.push("/db.service".into());
    sample.channels.extend([vec![Ok(lost)], vec![Ok(0.2)]]);
    let task = TaskSample { pid, tid: pid, run_time: SECOND / 5, ..TaskSample::default() };
    sample.tasks.push(TaskSample { name: name.into(), process_name: name.into(), ..task });
    let process = ProcessInfo { pid, name: name.into(), started: Some(1), ..ProcessInfo::default() };
    sample.processes.push(Arc::new(ProcessInfo { cgroup: Some(cgroup.into()), ..process }));
    sample
}

fn record(path: &Path, seconds: Range<u64>) {
    let context = context();
    let mut recorder = Recorder::create(path, false).unwrap();
    recorder.write(&Record::Context(context.clone())).unwrap();
    seconds.for_each(|second| recorder.write(&Record::Sample(sample_at(&context, second))).unwrap());
}

struct Screen {
    shared: Arc<Shared>,
    messages: Receiver<Message>,
    state: State,
    /// With the samples that it plays, on a live screen.
    live: Option<(Rewinder, RecentSamples)>,
}

impl Screen {
    fn live() -> Self {
        let mut model = Model::default();
        model.episodes = Some(Episodes::default());
        model.apply(Record::Context(context())).unwrap();
        let Channels { shared, messages, .. } = Channels::new(model).unwrap();
        let recent = RecentSamples::default();
        let live = Some((Rewinder::start(recent.clone(), shared.clone()).unwrap(), recent));
        Self { shared, messages, state: State::default(), live }
    }

    fn replay(path: &Path, times: RangeInclusive<Nanos>) -> Self {
        let (replay, model) = Replay::open(Timeline::open(path).unwrap(), times, None).unwrap();
        let Channels { shared, messages, queue } = Channels::new(model).unwrap();
        let for_player = shared.clone();
        thread::spawn(move || replay.run(&for_player, &queue).unwrap());
        let mut screen = Self { shared, messages, state: State::default(), live: None };
        screen.wait_until(|model, _| model.playback.as_ref().unwrap().scan_progress.is_none());
        screen
    }

    fn measure(&self, seconds: Range<u64>) {
        let mut model = self.shared.model();
        let context = model.present().stream.evaluator().unwrap().context.clone();
        for second in seconds {
            let mut sample = sample_at(&context, second);
            self.live.as_ref().unwrap().1.add(&context, &mut sample);
            model.apply(Record::Sample(sample)).unwrap();
        }
    }

    fn wait_until(&mut self, holds: impl Fn(&Model, &str) -> bool) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let model = self.shared.model();
            let frame = draw_state(&model, &mut self.state, Theme::new(ThemeName::Auto, false), (100, 24));
            let text = lines_of(&frame).join("\n");
            if holds(&model, &text) {
                return text;
            }
            drop(model);
            assert!(self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok(), "{text}");
        }
    }

    /// Presses the keys, and waits for all of these words.
    fn shows(&mut self, keys: &str, words: &[&str]) -> String {
        self.shared.model().notice = None;
        let effects = press(&mut self.state, &self.shared.model(), keys);
        for effect in effects {
            match (effect, &self.live) {
                (Effect::Request(request), Some((rewinder, _))) => rewinder.request(request),
                (Effect::Request(request), None) => self.shared.request(request),
                (other, _) => panic!("{other:?}"),
            }
        }
        self.wait_until(|_, text| words.iter().all(|word| text.contains(word)))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.shared.request(Request::Stop);
    }
}

#[test]
fn a_quota_that_bit_for_seven_seconds_is_found_by_rewinding() {
    let mut screen = Screen::live();
    screen.measure(1..101);
    assert!(!screen.shows("", &["12:01:40 UTC", "shell"]).contains("quota"));
    let past = screen.shows("N", &["12:00:35 UTC", "THE PAST: 65 s ago", HELD]);
    insta::assert_snapshot!("rewound", past);
    assert!(!screen.shows("5", &[" db "]).contains("shell"));

    // Measuring goes on, and changes nothing but the age.
    screen.measure(101..111);
    screen.shows("0,", &["12:00:34 UTC", "THE PAST: 76 s ago"]);
    screen.shows("}", &["12:01:34 UTC"]);
    screen.shows("@12:00:10\n", &["12:00:10 UTC"]);
    screen.shows("N", &["There is no earlier finding."]);
    assert!(!screen.shows("L", &["12:01:50 UTC"]).contains("PAST"));
    assert_eq!(screen.shared.model().history.count, 110);
    assert_eq!(screen.shared.model().refreshes, 100);
    screen.shows("E", &["01-31 12:00:30   7.00 s  quota_throttle", "db (7)"]);
    screen.shows("\n", &["THE PAST", "12:00:35 UTC", HELD]);
}

#[test]
fn a_paused_screen_misses_nothing_and_the_end_of_the_past_is_now() {
    let mut screen = Screen::live();
    screen.measure(1..11);
    screen.shows(" ", &["paused"]);
    screen.measure(11..51);
    screen.shows(",", &["12:00:09 UTC", "THE PAST"]);
    screen.shows("n", &["12:00:35 UTC", HELD]);
    screen.shows("}", &["12:00:50 UTC", "THE PAST"]);
    screen.shows(".", &[]);
    screen.wait_until(|model, _| model.mode() == Mode::Live && !model.is_paused);
    screen.shows("{", &["12:00:01 UTC"]);
    screen.shows("++++++++++ ", &[]);
    screen.wait_until(|model, text| model.mode() == Mode::Live && text.contains("12:00:50 UTC"));
}

#[test]
fn the_past_offers_no_signal_no_profile_and_no_watch() {
    let mut screen = Screen::live();
    screen.measure(1..41);
    screen.shows("N5", &["THE PAST"]);
    for keys in ["Ky", "p", "x", "w", "m", "i"] {
        let effects = press(&mut screen.state, &screen.shared.model(), keys);
        assert!(matches!(effects[..], [Effect::Notice(_)]), "{keys}: {effects:?}");
    }
    let footer = screen.shows("", &[]).lines().last().unwrap().to_owned();
    assert!(!footer.contains("signal") && !footer.contains("profile"), "{footer}");
    screen.shows("7", &["The past has no functions"]);
}

#[test]
fn a_recording_can_begin_with_the_past_and_enter_on_its_episode_shows_that_moment() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.pmc");
    let live = Screen::live();
    live.measure(1..51);
    let backlog = Backlog::start(live.live.as_ref().unwrap().1.clone(), Recorder::create(&path, false).unwrap());
    live.measure(51..61);
    assert_eq!(backlog.unwrap().finish().unwrap().samples, 60);

    let mut screen = Screen::replay(&path, NOON + 50 * SECOND..=Nanos::MAX);
    screen.shows("E", &["12:00:50 UTC", "paused", "There has been no finding in this time."]);
    let mut screen = Screen::replay(&path, 0..=Nanos::MAX);
    screen.shows("6E", &["quota_throttle", "db (7)"]);
    screen.shows("\n", &["12:00:35 UTC", "35/60", "paused", HELD]);
}

#[test]
fn a_folder_shows_its_holes_and_is_followed_as_it_grows() {
    let folder = tempfile::tempdir().unwrap();
    record(&folder.path().join("a.pmc"), 1..61);
    record(&folder.path().join("b.pmc"), 121..151);
    let mut screen = Screen::replay(folder.path(), 0..=Nanos::MAX);
    screen.shows("", &["12:02:30 UTC", "following", "─·····"]);
    insta::assert_snapshot!("episodes", screen.shows("E", &["Nothing was recorded for 60.0 s."]));
    screen.shows("\n", &["12:01:00 UTC"]);
    screen.shows(".", &["12:02:01 UTC", "Nothing was recorded for 60.0 s."]);
    screen.shows("[", &["12:01:00 UTC"]);
    screen.shows("@12:01:30\n", &["12:02:01 UTC", "no sample of 2026-01-31 12:01:30 UTC. This is the next one."]);
    screen.shows("@soon\n", &["Cannot go there: expected a time such as"]);
    screen.shows("L", &["12:02:30 UTC", "following"]);
    record(&folder.path().join("c.pmc"), 151..154);
    screen.shows("", &["12:02:33 UTC", "following"]);

    let mut screen = Screen::replay(folder.path(), NOON + 33 * SECOND..=NOON + 90 * SECOND);
    screen.shows("", &["12:00:33 UTC", "db.service, running db (7)"]);
    screen.shows("L", &["12:01:00 UTC", "paused"]);
    screen.shows("{", &["12:00:33 UTC"]);
    let mut screen = Screen::replay(folder.path(), NOON + 70 * SECOND..=Nanos::MAX);
    screen.wait_until(|_, text| text.contains("12:02:01 UTC") && text.contains("no sample of 2026-01-31 12:01:10"));
    let in_hole = Replay::open(Timeline::open(folder.path()).unwrap(), NOON + 70 * SECOND..=NOON + 90 * SECOND, None);
    assert!(in_hole.err().unwrap().to_string().starts_with("nothing was recorded at that time"));
}

#[test]
fn the_episodes_and_the_timeline_draw_at_every_size() {
    let mut screen = Screen::live();
    screen.measure(1..41);
    screen.shows("N", &["THE PAST"]);
    let mut empty = busy_model();
    empty.playback = Some(Playback::default());
    for size in (1..=44).chain([80]).flat_map(|columns| (1..=16).map(move |rows| (columns, rows))) {
        for model in [&*screen.shared.model(), &empty] {
            let buffer = draw(model, "E", Theme::new(ThemeName::Mono, true), size);
            assert!(buffer.content.iter().all(|cell| cell.symbol().is_ascii()), "{size:?}");
        }
    }
}
