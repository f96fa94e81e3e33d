//! Turns the difference of two frames into as few bytes as it can. crossterm's backend spends an absolute move and
//! two colour sequences on each run, and writes even the first 16 colours in the 256-colour form.

use ratatui::{
    buffer::{Buffer, Cell},
    layout::Position,
    style::{Color, Modifier},
};
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

const SGR_CODES: [(Modifier, &str); 4] =
    [(Modifier::BOLD, "1"), (Modifier::DIM, "2"), (Modifier::UNDERLINED, "4"), (Modifier::REVERSED, "7")];

/// The style in which the terminal writes the next character, as set by SGR sequences.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct TerminalStyle {
    colour: Color,
    attributes: Modifier,
}

impl TerminalStyle {
    fn shows_on_blanks(self) -> bool {
        self.attributes.intersects(Modifier::REVERSED | Modifier::UNDERLINED)
    }

    fn change_for(&mut self, cell: &Cell, out: &mut Vec<u8>) -> io::Result<()> {
        let wanted = Self { colour: cell.fg, attributes: cell.modifier };
        let looks_the_same = cell.symbol() == " " && !self.shows_on_blanks() && !wanted.shows_on_blanks();
        if *self == wanted || looks_the_same {
            return Ok(());
        }
        out.extend(b"\x1b[");
        // A reset is the shortest way to take anything away.
        let loses_colour = wanted.colour == Color::Reset && self.colour != Color::Reset;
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
            Color::Indexed(number @ ..8) => write!(out, "3{number};")?,
            Color::Indexed(number) => write!(out, "38;5;{number};")?,
            _ => {}
        }
        out.pop_if(|last| *last == b';');
        out.push(b'm');
        *self = wanted;
        Ok(())
    }
}

fn is_wide(cell: &Cell) -> bool {
    cell.symbol().len() > 1 && cell.symbol().width() > 1
}

/// A symbol has a byte or three, and a call of `memcmp` would cost more than the comparison.
fn has_same_symbol(old: &Cell, new: &Cell) -> bool {
    match (old.symbol().as_bytes(), new.symbol().as_bytes()) {
        ([old], [new]) => old == new,
        (old, new) => old.len() == new.len() && old.iter().zip(new).all(|(old, new)| old == new),
    }
}

/// The cells to write. ratatui's own diff measures the width of every cell, changed or not, which doubles its cost.
fn changed_cells(shown: &Buffer, next: &Buffer) -> Vec<usize> {
    let mut changed = Vec::new();
    let mut was_covered = false;
    for (index, (old, new)) in shown.content.iter().zip(&next.content).enumerate() {
        let differs = old.fg != new.fg || old.modifier != new.modifier || !has_same_symbol(old, new);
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
pub fn difference(shown: &Buffer, next: &Buffer, out: &mut Vec<u8>) -> io::Result<()> {
    let mut style = TerminalStyle::default();
    let mut cursor: Option<Position> = None;
    for index in changed_cells(shown, next) {
        let cell = &next.content[index];
        let (x, y) = next.pos_of(index);
        match cursor {
            Some(cursor) if cursor == Position::new(x, y) => {}
            Some(cursor) if cursor.y == y && cursor.x < x => write!(out, "\x1b[{}C", x - cursor.x)?,
            _ => write!(out, "\x1b[{};{}H", y + 1, x + 1)?,
        }
        style.change_for(cell, out)?;
        out.extend(cell.symbol().as_bytes());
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

    #[test]
    fn the_cell_after_a_wide_character_is_written_only_once_it_is_uncovered() {
        let changed = |old: &str, new: &str| changed_cells(&Buffer::with_lines([old]), &Buffer::with_lines([new]));
        assert_eq!(changed("abcd", "a名d"), [1]);
        assert_eq!(changed("a名d", "ab d"), [1, 2]);
        assert_eq!(changed("a名 ", "名  "), [0, 2]);
        assert!(changed("a名d", "a名d").is_empty());
    }
}
