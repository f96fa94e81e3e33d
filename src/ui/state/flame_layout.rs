//! Where each frame of a flame graph lies.

use crate::profile::tree::{NodeId, ROOT, Tree};
use std::ops::Range;

/// One column for a letter, and one for the gap to the next.
const NARROWEST: usize = 2;

#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub node: NodeId,
    pub depth: usize,
    pub columns: Range<usize>,
}

/// `zoomed` and its callers take the whole width. Within each depth, the blocks come from the left.
pub fn blocks(tree: &Tree, zoomed: NodeId, width: usize) -> Vec<Block> {
    let mut callers =
        Vec::from_iter(std::iter::successors(Some(zoomed), |&id| (id != ROOT).then(|| tree.nodes[id].parent)));
    callers.reverse();
    let mut blocks =
        Vec::from_iter(callers.iter().enumerate().map(|(depth, &node)| Block { node, depth, columns: 0..width }));
    let whole = tree.nodes[zoomed].total.max(1) as f64;
    let column = |weight: u64| (weight as f64 / whole * width as f64).round() as usize;
    // Each with the weight of all that lies to its left.
    let mut level = vec![(zoomed, 0)];
    for depth in callers.len().. {
        let mut below = Vec::new();
        for (parent, mut before) in level {
            for &node in tree.children(parent) {
                let total = tree.nodes[node].total;
                let columns = column(before)..column(before + total);
                if columns.len() >= NARROWEST {
                    blocks.push(Block { node, depth, columns });
                    below.push((node, before));
                }
                before += total;
            }
        }
        if below.is_empty() {
            break;
        }
        level = below;
    }
    blocks
}
