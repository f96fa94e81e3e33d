//! The letters after an event's name, as in `cycles:uH`, and whether the kernel would honour them.

use crate::events::{
    encoding::{Modes, PmuRole, TYPE_TRACEPOINT},
    info::EventInfo,
};
use anyhow::{Result, ensure};

/// They say how samples are taken or how a group may be split, and leave a count as it is. `p` must not even be passed
/// on: x86 refuses `precise_ip` for an event that does not sample.
const WITHOUT_EFFECT: &str = "pPSW";
const WITH_EFFECT: &str = "uUkKhGHID";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Modifiers {
    /// `Some(false)` comes from libpfm's `u=0` and `k=0`.
    user: Option<bool>,
    kernel: Option<bool>,
    hypervisor: bool,
    guest: bool,
    host: bool,
    not_idle: bool,
    pinned: bool,
}

/// Whether a word between colons could be modifiers. It may also be a unit mask, as `I` is in `L2_LINES_IN:I`.
pub fn is_modifier(word: &str) -> bool {
    let is_letter = |letter| WITH_EFFECT.contains(letter) || WITHOUT_EFFECT.contains(letter);
    is_mode(word) || (!word.is_empty() && word.chars().all(is_letter))
}

/// Whether a word only chooses user or kernel mode. No unit mask has such a name.
pub fn is_mode(word: &str) -> bool {
    ["u", "k", "uk", "ku", "u=0", "u=1", "k=0", "k=1"].iter().any(|mode| mode.eq_ignore_ascii_case(word))
}

impl Modifiers {
    /// Takes a word for which `is_modifier` holds.
    pub fn add(&mut self, word: &str) -> Result<()> {
        let (letters, value) = word.split_once('=').unwrap_or((word, "1"));
        let is_on = value == "1";
        for letter in letters.chars() {
            match letter {
                'u' | 'U' => ensure!(self.user.replace(is_on) != Some(!is_on), "user mode is both on and off"),
                'k' | 'K' => ensure!(self.kernel.replace(is_on) != Some(!is_on), "kernel mode is both on and off"),
                'h' => self.hypervisor = true,
                'G' => self.guest = true,
                'H' => self.host = true,
                'I' => self.not_idle = true,
                'D' => self.pinned = true,
                _ => {}
            }
        }
        ensure!(self.user != Some(false) || self.kernel != Some(false), "it would count in no mode at all");
        Ok(())
    }

    fn modes(&self) -> Option<Modes> {
        match (self.user, self.kernel) {
            (None, None) => None,
            (Some(true), Some(true)) => Some(Modes::All),
            (Some(true), _) | (_, Some(false)) => Some(Modes::User),
            _ => Some(Modes::Kernel),
        }
    }

    /// Puts the modifiers into the encoding, or marks the event as uncountable.
    pub fn apply(&self, info: &mut EventInfo) {
        let encoding = &mut info.event.encoding;
        encoding.modes = self.modes().unwrap_or(encoding.modes);
        // As in perf, naming one side excludes the other, and naming both excludes nothing.
        encoding.exclude_host = self.guest && !self.host;
        encoding.exclude_guest = self.host && !self.guest;
        encoding.pinned = self.pinned;
        if info.is_countable() {
            info.uncountable = self.why_not_honoured(info);
        }
    }

    /// The kernel takes most of these flags from any event, and then counts as if they were not there.
    fn why_not_honoured(&self, info: &EventInfo) -> Option<String> {
        let encoding = &info.event.encoding;
        let is_free_running = matches!(encoding.role, PmuRole::Register | PmuRole::Shared);
        let splits_guests = encoding.exclude_host || encoding.exclude_guest;
        // The kernel's own events all happen in the host, except that its clocks run on while a guest does.
        let can_split_guests = match encoding.role {
            PmuRole::Core => true,
            PmuRole::Software => !encoding.exclude_host && !encoding.is_software_clock(),
            PmuRole::Register | PmuRole::Shared => false,
        };
        Some(if self.not_idle {
            "Linux leaves out the idle task (:I) only when it samples, not when it counts".into()
        } else if self.hypervisor && self.modes() != Some(Modes::All) {
            "pmctop cannot count hypervisor mode (:h) apart; :H counts the host, and :G its guests".into()
        } else if encoding.modes != Modes::All && is_free_running {
            format!("the {} PMU cannot tell user from kernel mode", encoding.pmu)
        } else if encoding.modes != Modes::All && encoding.is_software_clock() {
            "the kernel's clocks count user and kernel mode alike, so leave out :u and :k".into()
        } else if encoding.modes == Modes::User && encoding.type_id == TYPE_TRACEPOINT {
            "a tracepoint is counted in kernel mode, so leave out :u".into()
        } else if encoding.modes == Modes::User && encoding.needs_kernel_mode() {
            "it happens in the kernel, so in user mode it would always read zero".into()
        } else if splits_guests && !can_split_guests {
            format!("the {} PMU cannot tell a guest (:G) from the host (:H)", encoding.pmu)
        } else {
            return None;
        })
    }
}
