//! All the stacks of a profile, merged from their roots. It is the flame graph, and the source of folded stacks.

use super::frame::Frame;
use std::{collections::HashMap, sync::Arc};

/// With more, the lightest are merged, so that a long profile's memory stays flat.
const MOST_NODES: usize = 100_000;

/// An index into the tree's nodes.
pub type NodeId = usize;
pub const ROOT: NodeId = 0;

#[derive(Debug, Clone)]
pub struct Node {
    pub frame: Arc<Frame>,
    pub parent: NodeId,
    /// The weight of the stacks that end here.
    pub own: u64,
    /// With that of all that it calls.
    pub total: u64,
}

/// The root's children are the processes. A parent comes before its children.
#[derive(Debug, Clone)]
pub struct TreeBuilder {
    nodes: Vec<Node>,
    children: HashMap<(NodeId, Arc<Frame>), NodeId>,
}

impl Default for TreeBuilder {
    fn default() -> Self {
        let root = Node { frame: Frame::process("all"), parent: ROOT, own: 0, total: 0 };
        Self { nodes: vec![root], children: HashMap::new() }
    }
}

impl TreeBuilder {
    fn add_to_child(&mut self, parent: NodeId, frame: &Arc<Frame>, weight: u64) -> NodeId {
        let child = *self.children.entry((parent, frame.clone())).or_insert(self.nodes.len());
        if child == self.nodes.len() {
            self.nodes.push(Node { frame: frame.clone(), parent, own: 0, total: 0 });
        }
        self.nodes[child].total += weight;
        child
    }

    /// `path` is the process, and then its functions from the outermost.
    pub fn add<'a>(&mut self, path: impl Iterator<Item = &'a Arc<Frame>>, weight: u64) {
        self.nodes[ROOT].total += weight;
        let last = path.fold(ROOT, |parent, frame| self.add_to_child(parent, frame, weight));
        self.nodes[last].own += weight;
        if self.nodes.len() > MOST_NODES {
            self.merge_rare();
        }
    }

    /// Keeps the heaviest quarter. Each of those gets one child for all the others below it.
    fn merge_rare(&mut self) {
        let nodes = std::mem::take(self).nodes;
        let mut totals = Vec::from_iter(nodes.iter().map(|node| node.total));
        let (_, &mut heaviest_rare, _) = totals.select_nth_unstable(nodes.len() * 3 / 4);
        self.nodes[ROOT] = nodes[ROOT].clone();
        let mut kept = vec![None; nodes.len()];
        kept[ROOT] = Some(ROOT);
        for (id, node) in nodes.iter().enumerate().skip(1) {
            let Some(parent) = kept[node.parent] else { continue };
            if node.total > heaviest_rare {
                let child = self.add_to_child(parent, &node.frame, node.total);
                self.nodes[child].own += node.own;
                kept[id] = Some(child);
            } else {
                let rare = self.add_to_child(parent, &Frame::rare(), node.total);
                self.nodes[rare].own += node.total;
            }
        }
    }

    pub fn build(&self) -> Tree {
        let mut by_parent = Vec::from_iter(1..self.nodes.len());
        // By name, so that a live flame graph holds still.
        by_parent.sort_unstable_by_key(|&id| (self.nodes[id].parent, &self.nodes[id].frame.name, id));
        Tree { nodes: self.nodes.clone(), by_parent }
    }
}

#[derive(Debug)]
pub struct Tree {
    pub nodes: Vec<Node>,
    by_parent: Vec<NodeId>,
}

impl Tree {
    /// In the order of their names.
    pub fn children(&self, parent: NodeId) -> &[NodeId] {
        let start = self.by_parent.partition_point(|&id| self.nodes[id].parent < parent);
        let end = self.by_parent.partition_point(|&id| self.nodes[id].parent <= parent);
        &self.by_parent[start..end]
    }

    /// The frames from the node's process to the node.
    pub fn path(&self, mut id: NodeId) -> Vec<Arc<Frame>> {
        let mut path = Vec::new();
        while id != ROOT {
            path.push(self.nodes[id].frame.clone());
            id = self.nodes[id].parent;
        }
        path.reverse();
        path
    }

    /// The node at the end of `path`, or of as much of it as this tree has.
    pub fn find(&self, path: &[Arc<Frame>]) -> NodeId {
        let mut found = ROOT;
        for frame in path {
            match self.children(found).iter().find(|&&child| self.nodes[child].frame == *frame) {
                Some(&child) => found = child,
                None => break,
            }
        }
        found
    }

    pub fn share_pct(&self, weight: u64) -> f64 {
        100.0 * weight as f64 / self.nodes[ROOT].total.max(1) as f64
    }
}
