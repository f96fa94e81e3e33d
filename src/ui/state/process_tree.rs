//! Puts processes below their parents.

use crate::sample::Pid;
use std::collections::HashMap;

/// Where a row stands in the tree.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Indent {
    pub depth: u32,
    /// Bit 0 says that a sibling follows the row itself, bit 1 that one follows its parent, and so on.
    followed: u64,
}

impl Indent {
    /// Whether a sibling follows the ancestor that is so many generations up.
    pub fn is_followed(self, generations: u32) -> bool {
        self.followed.checked_shr(generations).is_some_and(|bits| bits & 1 == 1)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Node {
    pub pid: Option<Pid>,
    pub ppid: Option<Pid>,
}

/// Each node's index, in the order of the tree. Siblings keep their order, and a node without a listed parent is a root.
pub fn order(nodes: &[Node]) -> Vec<(usize, Indent)> {
    let places: HashMap<Pid, usize> = nodes.iter().zip(0..).filter_map(|(node, at)| Some((node.pid?, at))).collect();
    let mut children = vec![Vec::new(); nodes.len()];
    let mut roots = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        match node.ppid.and_then(|ppid| places.get(&ppid)) {
            Some(&parent) => children[parent].push(index),
            None => roots.push(index),
        }
    }
    let mut ordered = Vec::with_capacity(nodes.len());
    let mut is_placed = vec![false; nodes.len()];
    // Parents are read at different times, so reused ids can make a ring, which no root leads to.
    for root in roots.into_iter().chain(0..nodes.len()) {
        let mut pending = vec![(root, Indent::default())];
        while let Some((index, indent)) = pending.pop() {
            if std::mem::replace(&mut is_placed[index], true) {
                continue;
            }
            ordered.push((index, indent));
            for (from_last, &child) in children[index].iter().rev().enumerate() {
                let followed = (indent.followed << 1) | u64::from(from_last > 0);
                pending.push((child, Indent { depth: indent.depth + 1, followed }));
            }
        }
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_process_is_listed_once_even_in_a_ring() {
        let family = [(5, 3), (3, 1), (8, 9), (9, 8), (1, 0), (4, 1), (6, 77)];
        let ordered = order(&family.map(|(pid, ppid)| Node { pid: Some(pid), ppid: Some(ppid) }));
        let rows = Vec::from_iter(ordered.iter().map(|(index, indent)| (family[*index].0, indent.depth)));
        assert_eq!(rows, [(1, 0), (3, 1), (5, 2), (4, 1), (6, 0), (8, 0), (9, 1)]);
        assert_eq!([0, 1].map(|generations| ordered[2].1.is_followed(generations)), [false, true]);
    }
}
