//! Turns the difference of two frames into as few bytes as it can. crossterm's backend spends an absolute move and
//! two colour sequences on each run, and writes even the first 16 colours in the 256-colour form.

use super::frame::{Cell, Frame};
use ratatui::{layout::Position, style::Modifier};
use std::io::{self, Write};
use unicode_width::UnicodeWidthChar;

const SGR_CODES: [(Modifier, &str); 4] =
    [(Modifier::BOLD, "1"), (Modifier::DIM, "2"), (Modifier::UNDERLINED, "4"), (Modifier::REVERSED, "7")];

/// The style in which the terminal writes the next character, as set by SGR sequences.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct TerminalStyle {
    colour: Option<u8>,
    attributes: Modifier,
}

impl TerminalStyle {
    fn shows_on_blanks(self) -> bool {
        self.attributes.intersects(Modifier::REVERSED | Modifier::UNDERLINED)
    }

    fn change_for(&mut self, cell: &Cell, out: &mut Vec<u8>) -> io::Result<()> {
        let wanted = Self { colour: cell.colour, attributes: cell.modifier };
        let looks_the_same = cell.glyph == ' ' && !self.shows_on_blanks() && !wanted.shows_on_blanks();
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

fn is_wide(cell: &Cell) -> bool {
    cell.glyph.width().is_some_and(|columns| columns > 1)
}

/// The cells to write.
fn changed_cells(shown: &Frame, next: &Frame) -> Vec<usize> {
    let mut changed = Vec::new();
    let mut was_covered = false;
    for (index, (old, new)) in shown.content.iter().zip(&next.content).enumerate() {
        let differs = old != new;
        if differs || was_covered {
            // A wide character covers the next cell: writing there would erase it, and erasing it leaves a blank.
            let is_covered = index > 0 && is_wide(&next.content[index - 1]);
            if !is_covered {
                changed.push(index);
            }
            was_covered = differs && is_wide(old);
        }
    }
    changed
}

/// Each frame starts and ends with the default style, and assumes nothing of the cursor.
pub fn difference(shown: &Frame, next: &Frame, out: &mut Vec<u8>) -> io::Result<()> {
    let mut style = TerminalStyle::default();
    let mut cursor: Option<Position> = None;
    for index in changed_cells(shown, next) {
        let cell = &next.content[index];
        let Position { x, y } = next.position_of(index);
        match cursor {
            Some(cursor) if cursor == Position::new(x, y) => {}
            Some(cursor) if cursor.y == y && cursor.x < x => write!(out, "\x1b[{}C", x - cursor.x)?,
            _ => write!(out, "\x1b[{};{}H", y + 1, x + 1)?,
        }
        style.change_for(cell, out)?;
        out.extend(cell.glyph.encode_utf8(&mut [0; 4]).as_bytes());
        // Terminals disagree about wide characters, so the next move after one is absolute.
        cursor = if is_wide(cell) { None } else { Some(Position::new(x + 1, y)) };
    }
    if style != TerminalStyle::default() {
        out.extend(b"\x1b[m");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use ratatui::{layout::Rect, style::Style};

    #[test]
    fn the_cell_after_a_wide_character_is_written_only_once_it_is_uncovered() {
        let line = |text: &str| Frame {
            area: Rect::new(0, 0, 4, 1),
            content: text.replace('名', "名 ").chars().map(|glyph| Cell::new(glyph, Style::new())).collect(),
        };
        let changed = |old: &str, new: &str| changed_cells(&line(old), &line(new));
        assert_eq!(changed("abcd", "a名d"), [1]);
        assert_eq!(changed("a名d", "ab d"), [1, 2]);
        assert_eq!(changed("a名 ", "名  "), [0, 2]);
        assert!(changed("a名d", "a名d").is_empty());
    }
}
