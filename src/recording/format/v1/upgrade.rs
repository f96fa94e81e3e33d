//! From format 1's types to the working types. A field that format 1 lacks gets its default.

// `..Default::default()` stays where it adds nothing yet, so that a new working field needs no edit here.
#![allow(clippy::needless_update)]

use super::types as v1;
use crate::sample::{self, trace};

pub trait Upgrade<T> {
    fn upgrade(self) -> T;
}

/// Types that are the same on both sides.
macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Upgrade<$type> for $type {
            fn upgrade(self) -> $type {
                self
            }
        }
    )*};
}

/// Structs whose fields have the same names on both sides.
macro_rules! structs {
    ($($old:ident => $new:path { $($field:ident),* })*) => {$(
        impl Upgrade<$new> for v1::$old {
            fn upgrade(self) -> $new {
                type New = $new;
                New { $($field: self.$field.upgrade(),)* ..Default::default() }
            }
        }
    )*};
}

/// Enums whose variants have no fields, and the same names on both sides.
macro_rules! enums {
    ($($old:ident => $new:path { $($variant:ident),* $(,)? })*) => {$(
        impl Upgrade<$new> for v1::$old {
            fn upgrade(self) -> $new {
                type New = $new;
                match self { $(Self::$variant => New::$variant,)* }
            }
        }
    )*};
}

unchanged!(bool, u32, u64, usize, f64, String);

structs! {
    TaskSample => sample::TaskSample {
        pid, tid, name, process_name, cpu, run_time, switches, readings
    }
    Counts => sample::Counts { enabled, running, values }
    Ticks => sample::Ticks { user, system, interrupt, idle, steal }

    Task => trace::Task { pid, tid, name, chosen }
    Tally => trace::CpuRefresh {
        cpu, ticks, sibling_ticks, interrupts, softirqs, handlers, counts, own_interrupts
    }
    Handler => trace::Handler { name, count, total, longest }
}

enums! {
    Departure => trace::Departure { Preempted, Blocked, Unrecorded }
    Reason => sample::Reason {
        NoPmu, NoPermission, NotSupported, UnknownModel, NoCounter, NotCounted, HandsOff, NotSelected, Offline, Reset,
        Implausible, Idle, TooShort, OtherScope, NoSmt, OptIn, NeedsKernelMode, Unreadable, NoDescriptors,
    }
}

impl Upgrade<trace::EventKind> for v1::TraceEventKind {
    fn upgrade(self) -> trace::EventKind {
        match self {
            Self::Switch { from, to, departure } => {
                trace::EventKind::Switch { from, to, departure: departure.upgrade() }
            }
            Self::Exit { task } => trace::EventKind::Exit { task },
            Self::Moved { task } => trace::EventKind::Moved { task },
            Self::Lost { records } => trace::EventKind::Lost { records },
        }
    }
}

impl Upgrade<trace::Trace> for v1::Trace {
    fn upgrade(self) -> trace::Trace {
        let mut events = Vec::with_capacity(self.events.len());
        let mut at = 0u64;
        for event in self.events {
            at = at.wrapping_add(event.step);
            events.push(trace::Event { at, cpu: event.cpu, what: event.what.upgrade() });
        }
        trace::Trace {
            sequence: self.sequence,
            until: self.until,
            tasks: self.tasks.upgrade(),
            events,
            refreshes: self.tallies.upgrade(),
            ending: self.ending.map(super::ending::parse),
            ..Default::default()
        }
    }
}

/// A watch of format 1 always has ticks.
impl Upgrade<Option<sample::Ticks>> for v1::Ticks {
    fn upgrade(self) -> Option<sample::Ticks> {
        Some(self.upgrade())
    }
}

impl<Old: Upgrade<New>, New> Upgrade<Vec<New>> for Vec<Old> {
    fn upgrade(self) -> Vec<New> {
        self.into_iter().map(Old::upgrade).collect()
    }
}

impl<Old: Upgrade<New>, New> Upgrade<Option<New>> for Option<Old> {
    fn upgrade(self) -> Option<New> {
        self.map(Old::upgrade)
    }
}

impl<OldA: Upgrade<A>, OldB: Upgrade<B>, A, B> Upgrade<(A, B)> for (OldA, OldB) {
    fn upgrade(self) -> (A, B) {
        (self.0.upgrade(), self.1.upgrade())
    }
}

impl Upgrade<sample::Reading> for Result<v1::Counts, v1::Reason> {
    fn upgrade(self) -> sample::Reading {
        self.map(Upgrade::upgrade).map_err(Upgrade::upgrade)
    }
}
