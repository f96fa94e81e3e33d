//! Where each CPU's tile goes in the map: siblings side by side, as large as still fits.

use crate::{machine::Machine, ui::state::ListedRow};

/// For the number of the first CPU on each line.
const GUTTER: usize = 5;

#[derive(Debug, Clone, Copy)]
pub struct TileSize {
    pub width: usize,
    pub height: usize,
    /// Between cores.
    gap: usize,
}

/// Largest first.
const ROOMY_SIZES: [TileSize; 4] = [
    TileSize { width: 8, height: 3, gap: 2 },
    TileSize { width: 6, height: 1, gap: 1 },
    TileSize { width: 2, height: 1, gap: 1 },
    TileSize { width: 1, height: 1, gap: 1 },
];
const SMALLEST_SIZE: TileSize = TileSize { width: 1, height: 1, gap: 0 };

#[derive(Debug, Clone, Copy)]
pub struct Tile {
    /// The CPU's index in the machine, which is also its row in the snapshot.
    pub cpu: usize,
    pub x: usize,
    pub y: usize,
    pub starts_line: bool,
}

pub struct Heading {
    pub y: usize,
    pub text: String,
}

pub struct MapLayout {
    pub size: TileSize,
    /// In the order of the rows.
    pub tiles: Vec<Tile>,
    pub headings: Vec<Heading>,
    pub height: usize,
}

/// Empty on a machine with one package and one kind of core.
fn heading(machine: &Machine, cpu: usize) -> String {
    let mut names = Vec::new();
    if machine.packages.len() > 1 {
        names.push(format!("package {}", machine.cpus[cpu].package));
    }
    if machine.kinds.len() > 1 {
        names.push(machine.kinds[machine.cpus[cpu].kind].title());
    }
    names.join(", ")
}

impl MapLayout {
    /// If not even the smallest tiles fit, the map scrolls.
    pub fn fitting(machine: &Machine, cpus: &[ListedRow], width: usize, height: usize) -> Self {
        for size in ROOMY_SIZES {
            let layout = Self::new(machine, cpus, size, width);
            if layout.height <= height {
                return layout;
            }
        }
        Self::new(machine, cpus, SMALLEST_SIZE, width)
    }

    fn new(machine: &Machine, cpus: &[ListedRow], size: TileSize, width: usize) -> Self {
        let mut layout = Self { size, tiles: Vec::new(), headings: Vec::new(), height: 0 };
        // A tall tile has its own label.
        let left = if size.height == 1 { GUTTER.min(width / 4) } else { 0 };
        let cpu = |listed: &ListedRow| &machine.cpus[listed.row];
        for section in cpus.chunk_by(|a, b| cpu(a).package == cpu(b).package && cpu(a).kind == cpu(b).kind) {
            let text = heading(machine, section[0].row);
            if !text.is_empty() {
                layout.headings.push(Heading { y: layout.height, text });
                layout.height += 1;
            }
            let mut x = left;
            for core in section.chunk_by(|a, b| cpu(a).core == cpu(b).core) {
                for (thread, listed) in core.iter().enumerate() {
                    // A core moves to the next line as a whole.
                    let needed = if thread == 0 { size.width * core.len() } else { size.width };
                    if x > left && x + needed > width {
                        x = left;
                        layout.height += size.height;
                    }
                    layout.tiles.push(Tile { cpu: listed.row, x, y: layout.height, starts_line: x == left });
                    x += size.width;
                }
                x += size.gap;
            }
            layout.height += size.height;
        }
        layout
    }
}
