//! Turns the difference of two frames into as few bytes as it can. crossterm's backend spends an absolute move and
//! two colour sequences on each run, and writes even the first 16 colours in the 256-colour form.

use ratatui::{
    buffer::{Buffer, Cell},
    style::{Color, Modifier},
};
use std::io::Write;
use unicode_width::UnicodeWidthStr;

const ATTRIBUTES: [(Modifier, u8); 4] =
    [(Modifier::BOLD, 1), (Modifier::DIM, 2), (Modifier::UNDERLINED, 4), (Modifier::REVERSED, 7)];

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Pen {
    colour: Color,
    attributes: Modifier,
}

impl Pen {
    fn shows_on_blanks(self) -> bool {
        self.attributes.intersects(Modifier::REVERSED | Modifier::UNDERLINED)
    }

    fn change(&mut self, cell: &Cell, out: &mut Vec<u8>) {
        let wanted = Self { colour: cell.fg, attributes: cell.modifier };
        if *self == wanted || (cell.symbol() == " " && !self.shows_on_blanks() && !wanted.shows_on_blanks()) {
            return;
        }
        let mut codes = Vec::new();
        if !wanted.attributes.contains(self.attributes)
            || (wanted.colour == Color::Reset && self.colour != Color::Reset)
        {
            codes.push("0".into());
            *self = Self::default();
        }
        codes.extend(
            ATTRIBUTES
                .iter()
                .filter(|(flag, _)| (wanted.attributes - self.attributes).contains(*flag))
                .map(|(_, code)| code.to_string()),
        );
        match wanted.colour {
            Color::Indexed(number @ ..8) if wanted.colour != self.colour => codes.push(format!("3{number}")),
            Color::Indexed(number) if wanted.colour != self.colour => codes.push(format!("38;5;{number}")),
            _ => {}
        }
        out.extend([b"\x1b[", codes.join(";").as_bytes(), b"m"].concat());
        *self = wanted;
    }
}

/// Each frame starts and ends with the default pen, and assumes nothing of the cursor.
pub fn difference(shown: &Buffer, next: &Buffer, out: &mut Vec<u8>) -> std::io::Result<()> {
    let (mut pen, mut cursor) = (Pen::default(), None);
    for (x, y, cell) in shown.diff_iter(next) {
        match cursor {
            Some(place) if place == (x, y) => {}
            Some((column, row)) if row == y && column < x => write!(out, "\x1b[{}C", x - column)?,
            _ => write!(out, "\x1b[{};{}H", y + 1, x + 1)?,
        }
        pen.change(cell, out);
        out.extend(cell.symbol().as_bytes());
        // Terminals disagree about wide characters, so the next move after one is absolute.
        cursor = (cell.symbol().len() == 1 || cell.symbol().width() == 1).then_some((x + 1, y));
    }
    if pen != Pen::default() {
        out.extend(b"\x1b[m");
    }
    Ok(())
}
