//! Colours and glyphs. The terminal's own foreground and background are kept, so any scheme works.
//!
//! Warm colours mean trouble, and nothing else. All others are calm, however busy a CPU is.

use crate::{config::ThemeName, findings::Severity};
use ratatui::{
    style::{Color, Modifier, Style},
    symbols::{bar, border},
};
use std::env;

/// How many heights a bar can have within one row.
pub const LEVELS: u64 = 8;

#[derive(Debug)]
pub struct Glyphs {
    pub border: border::Set<'static>,
    pub line: &'static str,
    /// Before a core's threads in the tree.
    pub branch: &'static str,
    pub last_branch: &'static str,
    pub levels: bar::Set<'static>,
    pub bar: &'static str,
    /// Four fills that differ without colour.
    pub shades: [&'static str; 4],
    /// A level in a chart.
    pub rule: &'static str,
    pub axes: Axes,
    pub descending: &'static str,
    pub ascending: &'static str,
    /// Where there is nothing to show.
    pub dot: &'static str,
    /// Where text was cut.
    pub more: &'static str,
    /// Where nothing is wrong.
    pub fine: &'static str,
}

#[derive(Debug)]
pub struct Axes {
    pub upright: &'static str,
    pub value_tick: &'static str,
    pub origin: &'static str,
    pub time_tick: &'static str,
}

const UNICODE: Glyphs = Glyphs {
    border: border::ROUNDED,
    line: "─",
    branch: " ├ ",
    last_branch: " └ ",
    levels: bar::NINE_LEVELS,
    bar: "■",
    shades: ["█", "▓", "▒", "░"],
    rule: "┄",
    axes: Axes { upright: "│", value_tick: "┤", origin: "└", time_tick: "┴" },
    descending: "▼",
    ascending: "▲",
    dot: "·",
    more: "…",
    fine: "✓",
};

const ASCII: Glyphs = Glyphs {
    border: border::Set {
        top_left: "+",
        top_right: "+",
        bottom_left: "+",
        bottom_right: "+",
        vertical_left: "|",
        vertical_right: "|",
        horizontal_top: "-",
        horizontal_bottom: "-",
    },
    line: "-",
    branch: " |-",
    last_branch: " `-",
    levels: bar::Set {
        empty: " ",
        one_eighth: "_",
        one_quarter: ".",
        three_eighths: ":",
        half: "-",
        five_eighths: "=",
        three_quarters: "+",
        seven_eighths: "*",
        full: "#",
    },
    bar: "#",
    shades: ["#", "x", "=", "."],
    rule: ".",
    axes: Axes { upright: "|", value_tick: "+", origin: "+", time_tick: "+" },
    descending: "v",
    ascending: "^",
    dot: ".",
    more: ">",
    fine: "+",
};

/// Numbers in the terminal's palette.
#[derive(Debug)]
struct Palette {
    accent: u8,
    good: u8,
    warn: u8,
    bad: u8,
    /// The third and fourth of a chart's lines; `accent` and `good` are the first two.
    others: [u8; 2],
    /// Without one, the terminal's own dimming is used.
    dim: Option<u8>,
    frame: Option<u8>,
    /// From little to much.
    ramp: &'static [u8],
}

const MID_TONES: Palette = Palette {
    accent: 32,
    good: 36,
    warn: 172,
    bad: 167,
    others: [98, 66],
    dim: Some(244),
    frame: Some(241),
    ramp: &[60, 61, 32, 38, 37],
};
const DARK: Palette = Palette {
    accent: 75,
    good: 79,
    warn: 215,
    bad: 203,
    others: [141, 109],
    dim: Some(246),
    frame: Some(239),
    ramp: &[61, 68, 75, 80, 122],
};
const LIGHT: Palette = Palette {
    accent: 25,
    good: 30,
    warn: 166,
    bad: 160,
    others: [97, 66],
    dim: Some(242),
    frame: Some(250),
    ramp: &[103, 67, 31, 25, 18],
};
const ANSI: Palette =
    Palette { accent: 6, good: 2, warn: 3, bad: 1, others: [4, 5], dim: None, frame: None, ramp: &[4, 6] };

#[derive(Debug, Clone, Copy)]
pub struct Theme {
    palette: Option<&'static Palette>,
    pub glyphs: &'static Glyphs,
    pub is_ascii: bool,
}

impl Theme {
    pub const PLAIN: Style = Style::new();
    pub const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);

    pub fn new(name: ThemeName, is_ascii: bool) -> Self {
        let palette = match name {
            ThemeName::Auto => Some(&MID_TONES),
            ThemeName::Dark => Some(&DARK),
            ThemeName::Light => Some(&LIGHT),
            ThemeName::Ansi => Some(&ANSI),
            ThemeName::Mono => None,
        };
        Self { palette, glyphs: if is_ascii { &ASCII } else { &UNICODE }, is_ascii }
    }

    /// A theme that the user names wins over `NO_COLOR`, as its convention says.
    pub fn for_environment(name: Option<ThemeName>, ascii: bool) -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let has_256 = variable("COLORTERM").is_some()
            || variable("TERM").is_some_and(|term| {
                ["256", "kitty", "alacritty", "foot", "ghostty", "direct"].iter().any(|hint| term.contains(hint))
            });
        let name = match name.unwrap_or_default() {
            ThemeName::Auto if variable("NO_COLOR").is_some() => ThemeName::Mono,
            ThemeName::Auto if !has_256 => ThemeName::Ansi,
            name => name,
        };
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
        Self::new(name, ascii || !locale.to_ascii_lowercase().replace("-", "").contains("utf8"))
    }

    pub fn has_colour(&self) -> bool {
        self.palette.is_some()
    }

    /// `None` in the theme without colour.
    fn colour(&self, pick: impl FnOnce(&Palette) -> Option<u8>) -> Option<Style> {
        Some(Style::new().fg(Color::Indexed(pick(self.palette?)?)))
    }

    pub fn accent(&self) -> Style {
        self.colour(|palette| Some(palette.accent)).unwrap_or_default()
    }

    /// For the name of a key, and for titles.
    pub fn key(&self) -> Style {
        self.accent().patch(Self::BOLD)
    }

    pub fn good(&self) -> Style {
        self.colour(|palette| Some(palette.good)).unwrap_or_default()
    }

    pub fn warn(&self) -> Style {
        self.colour(|palette| Some(palette.warn)).unwrap_or_default()
    }

    pub fn bad(&self) -> Style {
        self.colour(|palette| Some(palette.bad)).unwrap_or(Self::BOLD)
    }

    pub fn severity(&self, severity: Severity) -> Style {
        match severity {
            Severity::Notice => self.accent(),
            Severity::Warning => self.warn().patch(Self::BOLD),
            Severity::Critical => self.bad().patch(Self::BOLD),
        }
    }

    /// `calm`, unless there is trouble.
    pub fn trouble_or(&self, trouble: Option<Severity>, calm: Style) -> Style {
        trouble.map_or(calm, |severity| self.severity(severity))
    }

    pub fn dim(&self) -> Style {
        self.colour(|palette| palette.dim).unwrap_or(Style::new().add_modifier(Modifier::DIM))
    }

    pub fn frame(&self) -> Style {
        self.colour(|palette| palette.frame).unwrap_or(self.dim())
    }

    pub fn selected(&self) -> Style {
        self.key().add_modifier(Modifier::REVERSED)
    }

    /// Four calm colours that tell lines, or a core's threads, apart.
    pub fn series(&self, index: usize) -> Style {
        self.colour(|palette| [palette.accent, palette.good].into_iter().chain(palette.others).cycle().nth(index))
            .unwrap_or_default()
    }

    /// `share` runs from 0 to 1.
    pub fn ramp(&self, share: f64) -> Style {
        self.colour(|palette| Some(step(palette.ramp, share))).unwrap_or_default()
    }

    /// Never blank, so that a small value differs from none.
    pub fn level(&self, share: f64) -> &'static str {
        let bar::Set {
            one_eighth,
            one_quarter,
            three_eighths,
            half,
            five_eighths,
            three_quarters,
            seven_eighths,
            full,
            ..
        } = self.glyphs.levels;
        step(&[one_eighth, one_quarter, three_eighths, half, five_eighths, three_quarters, seven_eighths, full], share)
    }
}

fn step<T: Copy>(steps: &[T], share: f64) -> T {
    steps[((share * steps.len() as f64) as usize).min(steps.len() - 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a colour of the terminal's palette has more red than blue.
    fn is_warm(number: u8) -> bool {
        match number {
            ..16 => matches!(number % 8, 1 | 3),
            16..232 => (number - 16) / 36 > (number - 16) % 6,
            _ => false,
        }
    }

    #[test]
    fn only_the_colours_of_trouble_are_warm() {
        for palette in [MID_TONES, DARK, LIGHT, ANSI] {
            let calm = [&[palette.accent, palette.good], &palette.others, palette.ramp].concat();
            assert!(!calm.into_iter().chain(palette.dim).chain(palette.frame).any(is_warm), "{palette:?}");
            assert!(is_warm(palette.warn) && is_warm(palette.bad), "{palette:?}");
        }
    }
}
