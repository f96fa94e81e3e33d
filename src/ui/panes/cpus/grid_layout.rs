//! Where each core goes in the Overview's grid: by package and kind, as large as still fits.

use crate::{
    base::text::width,
    metrics::{Scope, Snapshot},
};

/// A bar that is wider than a cell has its label below it.
const ROWS_FOR_WIDE_BARS: usize = 2;
/// Lines that wrap hold a multiple of this many cores, so that a core is easy to count to.
const CORES_A_GROUP: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A bar of this width for each thread, and a gap between cores.
    Bars(usize),
    /// One cell for each core, in which each half is a thread.
    Packed,
}

impl Shape {
    pub fn core_width(self, threads: usize) -> usize {
        match self {
            Self::Bars(width) => width * threads,
            Self::Packed => 1,
        }
    }

    fn gap(self) -> usize {
        match self {
            Self::Bars(3..) => 2,
            Self::Bars(_) => 1,
            Self::Packed => 0,
        }
    }

    fn least_rows(self) -> usize {
        if matches!(self, Self::Bars(2..)) { ROWS_FOR_WIDE_BARS } else { 1 }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct GridCore {
    /// Its row in the snapshot.
    pub row: usize,
    /// As in the tables, a core that has one thread goes by that CPU's number.
    pub number: usize,
}

/// The cores of one kind in one package.
struct Section {
    name: String,
    cores: Vec<GridCore>,
    threads: usize,
}

pub struct GridLine {
    /// Empty, except on the first line of a package or kind that needs a name.
    pub name: String,
    pub cores: Vec<GridCore>,
    /// From one core to the next.
    pub pitch: usize,
}

pub struct GridLayout {
    pub shape: Shape,
    pub lines: Vec<GridLine>,
    /// The columns before the first core.
    pub gutter: usize,
    pub width: usize,
}

fn sections(snapshot: &Snapshot) -> Vec<Section> {
    let machine = &snapshot.context().machine;
    let mut cores = Vec::new();
    for (row, described) in snapshot.shown_rows() {
        if let Scope::Core(index) = described.scope {
            let number = if let [only] = described.members[..] { machine.cpus[only].id as usize } else { index };
            cores.push((&machine.cores[index], GridCore { row, number }));
        }
    }
    cores.sort_by_key(|(core, _)| (core.package, core.kind));
    let mut sections = Vec::new();
    for alike in cores.chunk_by(|(a, _), (b, _)| (a.package, a.kind) == (b.package, b.kind)) {
        let (first, _) = alike[0];
        let package = (machine.packages.len() > 1).then(|| format!("pkg {}", first.package));
        let kind = machine.kinds[first.kind].class.clone();
        sections.push(Section {
            name: package.into_iter().chain(kind).collect::<Vec<_>>().join(" "),
            cores: alike.iter().map(|(_, core)| *core).collect(),
            threads: alike.iter().map(|(core, _)| core.cpus.len()).fold(1, usize::max),
        });
    }
    sections
}

/// How many of `cores` go on each line, where `most` fit, so that the lines are about as long as each other.
fn cores_a_line(cores: usize, most: usize) -> usize {
    if cores <= most || most < CORES_A_GROUP {
        return most.max(1);
    }
    let lines = cores.div_ceil(most - most % CORES_A_GROUP);
    cores.div_ceil(lines).next_multiple_of(CORES_A_GROUP)
}

impl GridLayout {
    fn new(sections: &[Section], shape: Shape, room: usize) -> Self {
        let names = sections.iter().map(|section| width(&section.name)).max().unwrap_or(0);
        let highest = sections.iter().flat_map(|section| &section.cores).map(|core| core.number).max().unwrap_or(0);
        // Bars of one row have no label below, so the gutter has each line's first number.
        let numbers = if shape.least_rows() == 1 { highest.to_string().len() } else { 0 };
        let gutter = [names, numbers].into_iter().filter(|&part| part > 0).map(|part| part + 1).sum();
        let mut layout = Self { shape, lines: Vec::new(), gutter, width: 0 };
        for section in sections {
            let pitch = shape.core_width(section.threads) + shape.gap();
            let length = cores_a_line(section.cores.len(), room.saturating_sub(gutter) / pitch);
            for (place, cores) in section.cores.chunks(length).enumerate() {
                let name = if place == 0 { section.name.clone() } else { String::new() };
                layout.lines.push(GridLine { name, cores: cores.to_vec(), pitch });
                layout.width = layout.width.max(gutter + pitch * cores.len());
            }
        }
        layout
    }

    pub fn least_rows(&self) -> usize {
        self.lines.len() * self.shape.least_rows()
    }

    /// It keeps to half of the columns, and leaves the rest to the charts, unless the cores need more.
    pub fn fitting(snapshot: &Snapshot, columns: usize, rows: usize) -> Self {
        let sections = sections(snapshot);
        let half = columns / 2;
        let choices = [
            (Shape::Bars(8), half / 2),
            (Shape::Bars(4), half),
            (Shape::Bars(3), half),
            (Shape::Bars(2), half),
            (Shape::Bars(1), half),
            (Shape::Bars(1), columns),
            (Shape::Packed, half),
        ];
        for (shape, room) in choices {
            let layout = Self::new(&sections, shape, room);
            // The widest bars are for a machine on which each package or kind takes one line.
            let most_lines = match shape {
                Shape::Bars(3..) => sections.len(),
                _ => usize::MAX,
            };
            if layout.least_rows() <= rows && layout.lines.len() <= most_lines {
                return layout;
            }
        }
        Self::new(&sections, Shape::Packed, columns)
    }
}
