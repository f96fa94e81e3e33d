//! Folded stacks, which flamegraph.pl, inferno and speedscope read: `server;main;parse 412`.

use crate::{
    base::text::printable,
    profile::{
        frame::{Frame, Mode},
        tree::Tree,
    },
};

/// A semicolon would end the frame. Flame graph tools colour a name that ends in `_[k]` as the kernel's.
fn folded(frame: &Frame) -> String {
    let name = printable(&frame.name).replace(';', ":");
    let name = if name.trim().is_empty() { "?" } else { &name };
    if frame.mode == Mode::Kernel { format!("{name}_[k]") } else { name.into() }
}

pub fn lines(tree: &Tree) -> Vec<String> {
    let mut lines = Vec::new();
    for (id, node) in tree.nodes.iter().enumerate().filter(|(_, node)| node.own > 0) {
        let frames = Vec::from_iter(tree.path(id).iter().map(|frame| folded(frame)));
        lines.push(format!("{} {}", frames.join(";"), node.own));
    }
    lines.sort();
    lines
}
