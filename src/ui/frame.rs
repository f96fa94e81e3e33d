//! What the terminal shows, or is about to. ratatui's `Buffer` has cells several times as large, and clearing and comparing
//! them took a seventh of a refresh.

use ratatui::{
    layout::{Position, Rect},
    style::{Color, Modifier, Style},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cell {
    pub glyph: char,
    /// Of the terminal's 256, which are all that the themes use. `None` is its default.
    pub colour: Option<u8>,
    pub modifier: Modifier,
}

impl Cell {
    #[inline]
    pub fn new(glyph: char, style: Style) -> Self {
        let colour = if let Some(Color::Indexed(number)) = style.fg { Some(number) } else { None };
        Self { glyph, colour, modifier: style.add_modifier }
    }
}

const BLANK: Cell = Cell { glyph: ' ', colour: None, modifier: Modifier::empty() };

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Frame {
    pub area: Rect,
    /// Row by row.
    pub content: Vec<Cell>,
}

impl Frame {
    pub fn empty(area: Rect) -> Self {
        Self { area, content: vec![BLANK; usize::from(area.width) * usize::from(area.height)] }
    }

    pub fn clear(&mut self) {
        self.content.fill(BLANK);
    }

    pub fn position_of(&self, index: usize) -> Position {
        let width = usize::from(self.area.width);
        Position::new((index % width) as u16, (index / width) as u16)
    }
}

#[cfg(test)]
impl<P: Into<Position>> std::ops::Index<P> for Frame {
    type Output = Cell;

    fn index(&self, position: P) -> &Cell {
        let Position { x, y } = position.into();
        assert!(x < self.area.width);
        &self.content[usize::from(y) * usize::from(self.area.width) + usize::from(x)]
    }
}
