//! What the panes draw with: ratatui's buffer, the theme, safe text and the columns of tables.

mod canvas;
mod columns;
mod styles;
mod targets;
mod text;
mod theme;

pub use canvas::{Canvas, FRAME_COLUMNS, FRAME_ROWS, REST, length};
pub use columns::{Column, KEPT, fit, render_table};
pub use styles::{bar, figure_style, metric_title, verdict_style};
pub use targets::{Target, Targets};
pub use text::{cut, drawable, fitting, labelled, paragraph};
pub use theme::{LEVELS, Theme};
