//! ratatui's way to the terminal, in as few bytes as it can. crossterm's backend spends an absolute move and two colour
//! sequences on each run of cells, and writes even the first 16 colours in the 256-colour form.

use crate::base::text::printable;
use ratatui::{
    backend::{Backend, ClearType, WindowSize},
    buffer::{Cell, CellWidth},
    layout::{Position, Size},
    style::{Color, Modifier},
};
use std::io::{self, Write};

const SGR_CODES: [(Modifier, &str); 4] =
    [(Modifier::BOLD, "1"), (Modifier::DIM, "2"), (Modifier::UNDERLINED, "4"), (Modifier::REVERSED, "7")];

/// The style in which the terminal writes the next character, as set by SGR sequences.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct TerminalStyle {
    /// Of the terminal's 256, which are all that the themes use. `None` is its default.
    colour: Option<u8>,
    attributes: Modifier,
}

impl TerminalStyle {
    fn shows_on_blanks(self) -> bool {
        self.attributes.intersects(Modifier::REVERSED | Modifier::UNDERLINED)
    }

    fn change_for(&mut self, cell: &Cell, out: &mut Vec<u8>) -> io::Result<()> {
        let colour = if let Color::Indexed(number) = cell.fg { Some(number) } else { None };
        let wanted = Self { colour, attributes: cell.modifier };
        let looks_the_same = cell.symbol() == " " && !self.shows_on_blanks() && !wanted.shows_on_blanks();
        if *self == wanted || looks_the_same {
            return Ok(());
        }
        out.extend(b"\x1b[");
        // A reset is the shortest way to take anything away.
        let loses_colour = wanted.colour.is_none() && self.colour.is_some();
        if loses_colour || !wanted.attributes.contains(self.attributes) {
            out.extend(b"0;");
            *self = Self::default();
        }
        for (attribute, code) in SGR_CODES {
            if wanted.attributes.contains(attribute) && !self.attributes.contains(attribute) {
                write!(out, "{code};")?;
            }
        }
        match wanted.colour {
            _ if wanted.colour == self.colour => {}
            Some(number @ ..8) => write!(out, "3{number};")?,
            Some(number) => write!(out, "38;5;{number};")?,
            None => {}
        }
        out.pop_if(|last| *last == b';');
        out.push(b'm');
        *self = wanted;
        Ok(())
    }
}

pub struct CompactBackend<W> {
    writer: W,
    measure: fn() -> Size,
    /// The frame so far. It goes out in one write, so that the terminal shows no half of it.
    pending: Vec<u8>,
    /// Where it is known.
    cursor: Option<Position>,
    pub bytes_written: u64,
}

impl<W> CompactBackend<W> {
    pub fn new(writer: W, measure: fn() -> Size) -> Self {
        Self { writer, measure, pending: Vec::new(), cursor: None, bytes_written: 0 }
    }
}

impl<W: Write> Backend for CompactBackend<W> {
    type Error = io::Error;

    /// Each frame starts and ends with the default style, and assumes nothing of the cursor.
    fn draw<'a, I: Iterator<Item = (u16, u16, &'a Cell)>>(&mut self, changed: I) -> io::Result<()> {
        let mut style = TerminalStyle::default();
        self.cursor = None;
        for (x, y, cell) in changed {
            self.set_cursor_position((x, y))?;
            style.change_for(cell, &mut self.pending)?;
            self.pending.extend(printable(cell.symbol()).as_bytes());
            // Terminals disagree about wide characters, so the next move after one is absolute.
            self.cursor = if cell.cell_width() == 1 { Some(Position::new(x + 1, y)) } else { None };
        }
        if style != TerminalStyle::default() {
            self.pending.extend(b"\x1b[m");
        }
        Ok(())
    }

    /// The cursor is hidden for as long as the terminal is taken.
    fn hide_cursor(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn show_cursor(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// The terminal is not asked, since it may never answer.
    fn get_cursor_position(&mut self) -> io::Result<Position> {
        Ok(self.cursor.unwrap_or_default())
    }

    fn set_cursor_position<P: Into<Position>>(&mut self, position: P) -> io::Result<()> {
        let to = position.into();
        match self.cursor.replace(to) {
            Some(from) if from == to => Ok(()),
            Some(from) if from.y == to.y && from.x < to.x => write!(self.pending, "\x1b[{}C", to.x - from.x),
            _ => write!(self.pending, "\x1b[{};{}H", to.y + 1, to.x + 1),
        }
    }

    fn clear(&mut self) -> io::Result<()> {
        self.pending.write_all(b"\x1b[m\x1b[2J")
    }

    fn clear_region(&mut self, region: ClearType) -> io::Result<()> {
        if region == ClearType::All { self.clear() } else { Err(io::ErrorKind::Unsupported.into()) }
    }

    fn size(&self) -> io::Result<Size> {
        Ok((self.measure)())
    }

    fn window_size(&mut self) -> io::Result<WindowSize> {
        Ok(WindowSize { columns_rows: self.size()?, pixels: Size::ZERO })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.bytes_written += self.pending.len() as u64;
        self.writer.write_all(&std::mem::take(&mut self.pending))
    }
}
