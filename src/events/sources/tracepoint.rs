//! The kernel's tracepoints, spelt `subsystem:name`. They are thousands of files, so each is read only when it is named.

use crate::{
    events::{
        encoding::{Encoding, Event, PmuRole, TYPE_TRACEPOINT},
        info::EventInfo,
    },
    machine::SysDir,
};

const MOUNTS: [&str; 2] = ["sys/kernel/tracing/events", "sys/kernel/debug/tracing/events"];

/// The `events` folder of tracefs.
#[derive(Debug)]
pub struct Tracepoints(SysDir);

/// Only such words become parts of a path.
fn is_word(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-*".contains(&byte))
}

/// Whether a name is written as tracepoints are: two words in lower case.
pub fn looks_like_one(name: &str) -> bool {
    name.split_once(':').is_some_and(|(subsystem, name)| is_word(subsystem) && is_word(name))
        && !name.contains(|c: char| c.is_ascii_uppercase())
}

/// `*` stands for any run of characters.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut left) = name.strip_prefix(start).and_then(|name| name.strip_suffix(end)) else { return false };
    for part in middle.split('*') {
        let Some((_, after)) = left.split_once(part) else { return false };
        left = after;
    }
    true
}

impl Tracepoints {
    /// `None` if tracefs is not mounted, or this user may not read it.
    pub fn open(root: &SysDir) -> Option<Self> {
        MOUNTS.iter().map(|path| root.join(path)).find(|dir| dir.path().read_dir().is_ok()).map(Self)
    }

    fn id(&self, subsystem: &str, name: &str) -> Option<u64> {
        self.0.join(subsystem).join(name).value("id")
    }

    pub fn find(&self, text: &str) -> Option<EventInfo> {
        let (subsystem, name) = text.split_once(':').filter(|(subsystem, name)| is_word(subsystem) && is_word(name))?;
        let id = self.id(subsystem, name).or_else(|| self.id(&subsystem.to_lowercase(), &name.to_lowercase()))?;
        let encoding = Encoding {
            pmu: "tracepoint".into(),
            role: PmuRole::Software,
            type_id: TYPE_TRACEPOINT,
            config: [id, 0, 0, 0],
            ..Encoding::default()
        };
        Some(EventInfo {
            event: Event { mnemonic: text.into(), title: "Tracepoint".into(), encoding, ..Event::default() },
            about: "Times that the kernel passed this tracepoint.".into(),
            source: "tracefs",
            ..EventInfo::default()
        })
    }

    /// The names of the tracepoints that patterns such as `sched` and `sched_wak*` stand for.
    pub fn matching(&self, subsystem_pattern: &str, name_pattern: &str) -> Vec<String> {
        let mut found = Vec::new();
        for subsystem in self.0.names().iter().filter(|subsystem| matches(subsystem_pattern, subsystem)) {
            for name in self.0.join(subsystem).names() {
                // A subsystem's folder also has files, such as `enable`.
                if matches(name_pattern, &name) && self.id(subsystem, &name).is_some() {
                    found.push(format!("{subsystem}:{name}"));
                }
            }
        }
        found
    }
}
