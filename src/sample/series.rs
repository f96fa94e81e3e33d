//! Where a file stands among those that `record --dir` writes, and what can lie between two samples.

use crate::base::units::{Nanos, SECOND, span};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// The wall clock and the interval are not read at one instant, so samples that follow each other may be this far apart.
pub const CLOCK_TOLERANCE: Nanos = SECOND;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SeriesFile {
    /// What the recorder named the file. Under any other name it is someone's copy, and is never deleted.
    pub name: String,
    /// Rises from file to file. It is the wall clock at the file's start, unless that has been set back.
    pub order: Nanos,
    /// Empty if the kernel did not give it.
    pub boot_id: String,
    /// The wall clock less the time since the boot. Only setting the clock moves it, and that begins another file.
    pub booted_at: i64,
    /// The bytes of the series when this file began.
    pub size_before: u64,
    pub origin: SeriesOrigin,
}

/// Where a file of a series was recorded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SeriesOrigin {
    /// A checksum, since the id itself is confidential.
    pub machine_id: u32,
    pub host: String,
    pub folder_inode: u64,
}

impl SeriesOrigin {
    /// Two of the three must agree, since none will do alone. A host is renamed, a folder is moved, and a machine id is
    /// shared by clones, or made anew at each boot.
    /// Clones have the same inodes too, so that of the folder says nothing about a file that was copied into it.
    pub fn is_same_as(&self, other: &Self, is_copy: bool) -> bool {
        let is_same_folder = self.folder_inode == other.folder_inode && !is_copy;
        let agreements = [self.machine_id == other.machine_id, self.host == other.host, is_same_folder];
        agreements.into_iter().filter(|&agrees| agrees).count() >= 2
    }
}

impl SeriesFile {
    /// How far the clock was set forward since `earlier`, if both are of one boot.
    pub fn clock_step_since(&self, earlier: &Self) -> Option<i64> {
        let is_same_boot = !self.boot_id.is_empty() && self.boot_id == earlier.boot_id;
        is_same_boot.then(|| self.booted_at.saturating_sub(earlier.booted_at))
    }

    fn is_after_reboot(&self, earlier: &Self) -> bool {
        let is_other_boot = !self.boot_id.is_empty() && !earlier.boot_id.is_empty() && self.boot_id != earlier.boot_id;
        is_other_boot && self.origin.is_same_as(&earlier.origin, false)
    }
}

/// A stretch of the wall clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Period {
    pub from: Nanos,
    pub to: Nanos,
}

impl Period {
    pub fn ending(to: Nanos, length: Nanos) -> Self {
        Self { from: to.saturating_sub(length), to }
    }

    /// From the earlier start to the later end.
    pub fn spanning(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    pub fn length(self) -> Nanos {
        self.to.saturating_sub(self.from)
    }
}

/// A sample does not begin where the one before it ended. `to` lies before `from` if the time goes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Break {
    pub kind: BreakKind,
    pub from: Nanos,
    pub to: Nanos,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum BreakKind {
    Hole,
    Reboot,
    /// Forward by so many nanoseconds.
    ClockStep(i64),
    /// The time goes back, and nothing says why.
    Overlap,
}

impl Break {
    /// `gap` runs from the end of one sample to the start of the next, which are in these files.
    pub fn find(gap: Period, earlier: Option<&SeriesFile>, later: Option<&SeriesFile>) -> Option<Self> {
        let Period { from, to } = gap;
        let files = earlier.zip(later);
        let kind = match files.and_then(|(earlier, later)| later.clock_step_since(earlier)) {
            Some(step) if step.unsigned_abs() > CLOCK_TOLERANCE => BreakKind::ClockStep(step),
            _ if files.is_some_and(|(earlier, later)| later.is_after_reboot(earlier)) => BreakKind::Reboot,
            _ if from.abs_diff(to) <= CLOCK_TOLERANCE => return None,
            _ if to > from => BreakKind::Hole,
            _ => BreakKind::Overlap,
        };
        Some(Self { kind, from, to })
    }

    pub fn touches(&self, times: &RangeInclusive<Nanos>) -> bool {
        self.from.min(self.to) <= *times.end() && self.from.max(self.to) >= *times.start()
    }

    /// The time of which there is no sample.
    pub fn unrecorded(&self) -> Nanos {
        match self.kind {
            BreakKind::ClockStep(step) => self.to.saturating_sub(self.from.saturating_add_signed(step)),
            _ => self.to.saturating_sub(self.from),
        }
    }

    pub fn text(&self) -> String {
        let event = match self.kind {
            BreakKind::Hole => return format!("Nothing was recorded for {}.", span(self.unrecorded())),
            BreakKind::Reboot => "The machine rebooted".into(),
            BreakKind::ClockStep(step) => {
                format!(
                    "The clock was set {} by {}",
                    if step < 0 { "back" } else { "forward" },
                    span(step.unsigned_abs())
                )
            }
            BreakKind::Overlap => format!("The time goes back by {}", span(self.from.abs_diff(self.to))),
        };
        match self.unrecorded() {
            ..=CLOCK_TOLERANCE => event + ".",
            unrecorded => format!("{event}, and nothing was recorded for {}.", span(unrecorded)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_break_has_a_cause_only_on_evidence() {
        let file = |boot_id: &str, booted_at: i64| SeriesFile {
            boot_id: boot_id.into(),
            booted_at: booted_at * SECOND as i64,
            ..SeriesFile::default()
        };
        let text = |to: u64, later: Option<SeriesFile>| {
            let gap = Period { from: 100 * SECOND, to: to * SECOND };
            Break::find(gap, Some(&file("a", 50)), later.as_ref()).map(|found| found.text()).unwrap_or_default()
        };
        assert_eq!(text(101, Some(file("a", 50))), "");
        assert_eq!(text(130, Some(file("a", 50))), "Nothing was recorded for 30.0 s.");
        assert_eq!(text(130, Some(file("", 80))), "Nothing was recorded for 30.0 s.");
        assert_eq!(text(130, Some(file("a", 80))), "The clock was set forward by 30.0 s.");
        assert_eq!(
            text(90, Some(file("a", 20))),
            "The clock was set back by 30.0 s, and nothing was recorded for 20.0 s."
        );
        assert_eq!(text(130, Some(file("b", 120))), "The machine rebooted, and nothing was recorded for 30.0 s.");
        assert_eq!(text(90, Some(file("b", 80))), "The machine rebooted.");
        let origin = SeriesOrigin { machine_id: 7, host: "another".into(), folder_inode: 0 };
        assert_eq!(text(130, Some(SeriesFile { origin, ..file("b", 120) })), "Nothing was recorded for 30.0 s.");
        assert_eq!(text(90, None), "The time goes back by 10.0 s.");
    }
}
