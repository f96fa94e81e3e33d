//! How a function looks in each pane. Without colour, its module tells the kernel from a program.

use crate::{
    profile::frame::{Frame, Mode},
    ui::draw::Theme,
};
use ratatui::{style::Style, text::Span};

pub fn colour(theme: Theme, mode: Mode) -> Style {
    theme.series(if mode == Mode::Kernel { 2 } else { 1 })
}

pub fn name(theme: Theme, function: &Frame, is_selected: bool) -> Span<'_> {
    let style = match function.mode {
        _ if is_selected => theme.selected(),
        Mode::Kernel => colour(theme, Mode::Kernel),
        Mode::User => Theme::PLAIN,
    };
    Span::styled(&function.name, style)
}

pub fn module(theme: Theme, function: &Frame) -> Span<'_> {
    Span::styled(
        &function.module,
        if function.mode == Mode::Kernel { colour(theme, Mode::Kernel) } else { theme.dim() },
    )
}
