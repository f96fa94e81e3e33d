//! The keys. The help screen, the footer, the man page and the manual all come from this table.

use crate::{
    config::View,
    ui::{
        model::Mode,
        shared::Stride,
        state::Direction::{self, Backward, Forward},
    },
};
use crossterm::event::{KeyCode, KeyCode::Char, KeyEvent, KeyModifiers};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Line,
    Page,
    End,
}

impl Step {
    pub fn rows(self, page: usize) -> usize {
        match self {
            Self::Line => 1,
            Self::Page => page.max(1),
            Self::End => usize::MAX,
        }
    }
}

/// What one of top's keys sorts the tasks by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ranked {
    Metric(&'static str),
    CpuTime,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Quit,
    Help,
    Back,
    Show(View),
    Cycle(Direction),
    Move(Step, Direction),
    Sideways(Direction),
    Sort(Direction),
    SortTasks(Ranked),
    Invert,
    Tree,
    User,
    Signal,
    Explain,
    Enter,
    Findings,
    NextMark,
    Search,
    Charts,
    Preset,
    Pause,
    Faster,
    Slower,
    HandsOff,
    Watch,
    Record,
    Profile,
    Misses,
    Flame,
    Threads,
    GroupBy,
    OnlyCore,
    Seek(Stride, Direction),
    GoToTime,
    Now,
    Episodes,
    NextFinding(Direction),
    WorstGap,
    NextDemo,
    Suspend,
    Redraw,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Always,
    /// In the present alone, since it acts on the machine.
    Live,
    /// The same, also for another machine.
    Present,
    /// Wherever there is a past to go to.
    Local,
    /// On a live screen, whatever time it shows.
    Measuring,
    /// In a replay, and in the past of a live screen.
    Past,
    Replay,
}

impl When {
    pub fn holds(self, mode: Mode) -> bool {
        match self {
            Self::Always => true,
            Self::Live => mode == Mode::Live,
            Self::Present => matches!(mode, Mode::Live | Mode::Remote),
            Self::Local => mode != Mode::Remote,
            Self::Measuring => matches!(mode, Mode::Live | Mode::Rewound),
            Self::Past => matches!(mode, Mode::Rewound | Mode::Replay),
            Self::Replay => mode == Mode::Replay,
        }
    }

    pub fn remark(self) -> &'static str {
        match self {
            Self::Always | Self::Local => "",
            Self::Live | Self::Present | Self::Measuring => " (live)",
            Self::Past => " (in the past)",
            Self::Replay => " (replay)",
        }
    }
}

/// How the footer mentions a binding.
#[derive(Debug, Clone, Copy)]
pub struct Hint {
    pub keys: &'static str,
    pub word: &'static str,
    /// Where it is shown; everywhere if empty.
    pub views: &'static [View],
}

pub struct Binding {
    pub label: &'static str,
    pub help: &'static str,
    pub when: When,
    pub hint: Option<Hint>,
    keys: &'static [(KeyCode, Action)],
}

/// A letter with Ctrl is written as its control character.
const fn control(letter: u8) -> KeyCode {
    Char((letter & 0x1f) as char)
}

/// `bind!(WHEN "label" "help" [hint "keys" "word" VIEW...]; KEY => ACTION, ...)`
macro_rules! bind {
    ($when:ident $label:literal $help:literal $(hint $keys:literal $word:literal $($view:ident)*)?; $($key:expr => $action:expr),+) => {
        Binding {
            label: $label,
            help: $help,
            when: When::$when,
            hint: bind!(@hint $($keys $word $($view)*)?),
            keys: { use Action::*; &[$(($key, $action)),+] },
        }
    };
    (@hint) => { None };
    (@hint $keys:literal $word:literal $($view:ident)*) => { Some(Hint { keys: $keys, word: $word, views: &[$(View::$view),*] }) };
}

pub const BINDINGS: &[Binding] = &[
    bind!(Always "q, F10, Ctrl-C" "Quit" hint "q" "quit"; Char('q') => Quit, KeyCode::F(10) => Quit, control(b'c') => Quit),
    bind!(Always "?, F1" "This help, and what pmctop itself costs" hint "?" "help"; Char('?') => Help, KeyCode::F(1) => Help),
    bind!(Always "Esc" "Close, clear the search, or go up to top-down's level 1; in the Overview and Tasks, the selection too"; KeyCode::Esc => Back),
    bind!(Always "Tab, 0 to 8" "Change view" hint "Tab" "view";
        KeyCode::Tab => Cycle(Forward), KeyCode::BackTab => Cycle(Backward), Char('0') => Show(View::Overview), Char('1') => Show(View::Cores),
        Char('2') => Show(View::Cpus), Char('3') => Show(View::Map), Char('4') => Show(View::Watch), Char('5') => Show(View::Tasks), Char('6') => Show(View::Events),
        Char('7') => Show(View::Functions), Char('8') => Show(View::Hosts)),
    bind!(Always "Up Down, k j" "Select a row. The wheel does too, and a click selects a row, a column or a view";
        KeyCode::Up => Move(Step::Line, Backward), KeyCode::Down => Move(Step::Line, Forward), Char('k') => Move(Step::Line, Backward), Char('j') => Move(Step::Line, Forward)),
    bind!(Always "PgUp PgDn, g G" "Move by a page, or to either end";
        KeyCode::PageUp => Move(Step::Page, Backward), KeyCode::PageDown => Move(Step::Page, Forward), Char('g') => Move(Step::End, Backward),
        Char('G') => Move(Step::End, Forward), KeyCode::Home => Move(Step::End, Backward), KeyCode::End => Move(Step::End, Forward)),
    bind!(Always "Left Right, h l" "Select a figure; in Map and Watch, a CPU";
        KeyCode::Left => Sideways(Backward), KeyCode::Right => Sideways(Forward), Char('h') => Sideways(Backward), Char('l') => Sideways(Forward)),
    bind!(Past ", ." "Step back or forward" hint ", ." "step"; Char(',') => Seek(Stride::Sample, Backward), Char('.') => Seek(Stride::Sample, Forward)),
    bind!(Past "{ }" "Seek by a minute"; Char('{') => Seek(Stride::Minute, Backward), Char('}') => Seek(Stride::Minute, Forward)),
    bind!(Past "[ ]" "Seek by a twentieth" hint "[ ]" "seek"; Char('[') => Seek(Stride::Twentieth, Backward), Char(']') => Seek(Stride::Twentieth, Forward)),
    bind!(Past "n N" "Jump to the next or previous finding, at its worst" hint "n" "finding"; Char('n') => NextFinding(Forward), Char('N') => NextFinding(Backward)),
    bind!(Always "/, F3, F4" "Search rows, tasks, events or functions; from the Overview, the processes" hint "/" "search" Overview Tasks Events Functions Hosts;
        Char('/') => Search, KeyCode::F(3) => Search, KeyCode::F(4) => Search),
    bind!(Always "P M T" "List the tasks by share of a CPU, memory or CPU time" hint "P M T" "sort" Tasks;
        Char('P') => SortTasks(Ranked::Metric("share_pct")), Char('M') => SortTasks(Ranked::Metric("rss_mb")), Char('T') => SortTasks(Ranked::CpuTime)),
    bind!(Always "t, F5" "List the processes as a tree, or flat" hint "t" "tree" Tasks; Char('t') => Tree, KeyCode::F(5) => Tree),
    bind!(Live "K, F9" "In Tasks: send a signal to the selected process, after a question" hint "K" "signal" Tasks; Char('K') => Signal, KeyCode::F(9) => Signal),
    bind!(Always "e" "Explain the selected figure" hint "e" "explain" Overview Cores Cpus Map Events; Char('e') => Explain),
    bind!(Always "!" "Jump to the next row that a finding marks" hint "!" "trouble" Overview Cores Cpus Map Hosts; Char('!') => NextMark),
    bind!(Live "p" "Profile the selected row, task or event, or else the machine" hint "p" "profile" Overview Cores Cpus Map Tasks; Char('p') => Profile),
    bind!(Live "F" "In Functions: the flame graph" hint "F" "flame graph" Functions; Char('F') => Flame),
    bind!(Live "x" "Profile the cache misses of the memory-bound CPUs, or else of the selection; in Functions, the next event" hint "x" "event" Functions; Char('x') => Misses),
    bind!(Live ", { [ N" "Look back, as these keys do in a replay. Measuring goes on" hint "[" "rewind" Overview Cores Cpus Map Tasks;
        Char(',') => Seek(Stride::Sample, Backward), Char('{') => Seek(Stride::Minute, Backward), Char('[') => Seek(Stride::Twentieth, Backward), Char('N') => NextFinding(Backward)),
    bind!(Always "Space" "Pause; in the past, play on too" hint "Space" "pause"; Char(' ') => Pause),
    bind!(Always "E" "List the episodes: what happened, and when. Enter goes there"; Char('E') => Episodes),
    bind!(Local "@" "Go to a time, such as 03:00 or -5m" hint "@" "time" Overview Cores Cpus Map Tasks; Char('@') => GoToTime),
    bind!(Local "L" "Return to now; in a replay, go to the newest sample and follow the recording"; Char('L') => Now),
    bind!(Replay "W" "Jump to the worst gap of a watch" hint "W" "worst gap" Watch; Char('W') => WorstGap),
    bind!(Replay "d" "In a demo, go on to the next one"; Char('d') => NextDemo),
    bind!(Always "< >, F6" "Sort by another column; in Map, show another metric" hint "< >" "column" Cpus Map Tasks Functions Hosts; Char('<') => Sort(Backward), Char('>') => Sort(Forward), KeyCode::F(6) => Sort(Forward)),
    bind!(Always "I" "Invert the order"; Char('I') => Invert),
    bind!(Always "Enter" "Every figure of the row, or the next level of top-down; in Tasks, its threads and CPUs; in Events, add or remove the column; in Watch, the spike's timeline; in Functions, the callers and callees; in Hosts, open the host" hint "Enter" "add column" Events; KeyCode::Enter => Enter),
    bind!(Present "m" "Next preset of columns" hint "m" "metrics" Overview Cores Cpus Map; Char('m') => Preset),
    bind!(Live "w" "Watch the selected CPUs; in Watch, stop" hint "w" "watch" Overview Cores Cpus Map Watch; Char('w') => Watch),
    bind!(Always "b" "Add up the tasks by name, user or cgroup" hint "b" "group by" Tasks; Char('b') => GroupBy),
    bind!(Always "u" "List only one user's tasks" hint "u" "user" Tasks; Char('u') => User),
    bind!(Always "H" "In Tasks: threads or processes" hint "H" "threads" Tasks; Char('H') => Threads),
    bind!(Always "o" "In Tasks: only the selected core, or all" hint "o" "one core" Tasks; Char('o') => OnlyCore),
    bind!(Always "+ -" "Refresh, or play, faster or slower" hint "+ -" "rate"; Char('+') => Faster, Char('=') => Faster, Char('-') => Slower),
    bind!(Always "c" "Hide or show the charts, which are most of the bytes" hint "c" "charts" Overview Cores Cpus; Char('c') => Charts),
    bind!(Always "f" "Every finding in full"; Char('f') => Findings),
    bind!(Present "i" "Read the hands-off CPUs too, at one interrupt per refresh, or stop; in Functions, sample them"; Char('i') => HandsOff),
    bind!(Measuring "r" "Record to a file, once y agrees, or a to begin with the past that is in memory; or stop" hint "r" "record"; Char('r') => Record),
    bind!(Always "Ctrl-Z, Ctrl-L" "Suspend; redraw"; control(b'z') => Suspend, control(b'l') => Redraw),
];

pub fn action(key: KeyEvent, mode: Mode) -> Option<Action> {
    let code = match key.code {
        Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) && letter.is_ascii() => control(letter as u8),
        code => code,
    };
    let (_, action) = in_force(mode).flat_map(|binding| binding.keys).find(|(own, _)| *own == code)?;
    Some(*action)
}

pub fn in_force(mode: Mode) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(move |binding| binding.when.holds(mode))
}

/// The key that opens a view.
pub fn key_of(view: View) -> char {
    for (code, action) in BINDINGS.iter().flat_map(|binding| binding.keys) {
        if let Char(key) = code
            && *action == Action::Show(view)
        {
            return *key;
        }
    }
    ' '
}
