//! The keys that change what is measured, on this machine or on a host.

use super::{shared::Request, state::Level};
use crate::{
    base::units::Nanos,
    collect::Options,
    machine::CpuChoice,
    metrics::{registry, selection::Selection},
};

/// What `+` and `-` step through.
const DELAYS_MS: [Nanos; 10] = [50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000];

pub fn shorter_than(delay: Nanos) -> Nanos {
    DELAYS_MS.into_iter().map(|ms| ms * 1_000_000).rfind(|&step| step < delay).unwrap_or(delay)
}

pub fn longer_than(delay: Nanos) -> Nanos {
    DELAYS_MS.into_iter().map(|ms| ms * 1_000_000).find(|&step| step > delay).unwrap_or(delay)
}

#[derive(Clone)]
pub struct Tuning {
    /// The columns and the hands-off CPUs that pmctop was started with, to return to.
    initial_selection: Selection,
    pub initial_hands_off: Option<CpuChoice>,
    /// The index of the preset that `m` chose; none for the initial columns.
    preset: Option<usize>,
    went_down_from_initial: bool,
}

impl Tuning {
    pub fn new(initial: &Options) -> Self {
        Self {
            initial_selection: initial.selection.clone(),
            initial_hands_off: initial.hands_off.clone(),
            preset: None,
            went_down_from_initial: false,
        }
    }

    /// Returns what to tell the user, if the request is one for other columns or hands-off CPUs.
    pub fn apply(&mut self, request: &Request, options: &mut Options) -> Option<String> {
        Some(match request {
            Request::NextPreset => self.next_preset(options),
            Request::Topdown(level) => self.show_topdown(*level, options),
            Request::HandsOff => self.toggle_hands_off(options).into(),
            Request::Column(name) => {
                format!("{} the column {name}.", if options.selection.toggle_event(name) { "Added" } else { "Removed" })
            }
            _ => return None,
        })
    }

    fn next_preset(&mut self, options: &mut Options) -> String {
        let next = match self.preset {
            Some(preset) => preset + 1,
            // The first preset is the default, which is on the screen already.
            None if self.initial_selection.is_default() => 1,
            None => 0,
        };
        // After the last preset come the initial columns again.
        self.show_preset(if next < registry::presets().len() { Some(next) } else { None }, options)
    }

    fn show_topdown(&mut self, level: Level, options: &mut Options) -> String {
        let own = registry::presets().iter().position(|preset| preset.name == level.preset());
        // The initial columns may have more than the preset, so going up returns to them.
        let returns = std::mem::replace(&mut self.went_down_from_initial, level == Level::Two && self.preset.is_none());
        self.show_preset(if level == Level::One && returns { None } else { own }, options)
    }

    /// `None` for the initial columns.
    fn show_preset(&mut self, preset: Option<usize>, options: &mut Options) -> String {
        self.preset = preset;
        let name = preset.map(|preset| registry::presets()[preset].name.as_str());
        options.selection.show_as(name, &self.initial_selection);
        let initial_name = if self.initial_selection.is_default() { registry::DEFAULT_PRESET } else { "your own" };
        format!("Metrics: {}", name.unwrap_or(initial_name))
    }

    fn toggle_hands_off(&self, options: &mut Options) -> &'static str {
        if options.hands_off == Some(CpuChoice::None) {
            // If pmctop was started with `--hands-off none`, the default takes its place.
            options.hands_off = self.initial_hands_off.clone().filter(|choice| *choice != CpuChoice::None);
            "Hands-off CPUs are left alone again."
        } else {
            options.hands_off = Some(CpuChoice::None);
            "Reading every CPU, at one interrupt per refresh."
        }
    }
}
