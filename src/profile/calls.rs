//! Who calls each function, and whom it calls.

use super::{
    frame::{Frame, Site},
    tree::{NodeId, ROOT, Tree},
};
use std::{cmp::Reverse, collections::HashMap, sync::Arc};

#[derive(Debug, Clone)]
pub struct Call {
    pub function: Arc<Frame>,
    /// Of the stacks in which this call is made.
    pub weight: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Calls {
    /// Of the stacks that end in the function.
    pub own: u64,
    /// Of the stacks that have the function anywhere.
    pub total: u64,
    /// Each list has its heaviest first.
    pub callers: Vec<Call>,
    pub callees: Vec<Call>,
}

/// A recursive function is on one stack many times, and counts only at its outermost place. So does a call.
fn is_outermost(tree: &Tree, id: NodeId, is_same: impl Fn(NodeId) -> bool) -> bool {
    let ancestors = std::iter::successors(Some(id), |&id| (id != ROOT).then(|| tree.nodes[id].parent));
    !ancestors.skip(1).any(is_same)
}

pub fn of_all(tree: &Tree) -> HashMap<Site, Calls> {
    let nodes = &tree.nodes;
    let mut all = HashMap::<Site, Calls>::new();
    let mut edges = HashMap::<(Site, &Arc<Frame>), u64>::new();
    let mut processes = vec![ROOT; nodes.len()];
    let caller_of = |id: NodeId| &nodes[nodes[id].parent].frame;
    for (id, node) in nodes.iter().enumerate().skip(1) {
        processes[id] = if node.parent == ROOT { id } else { processes[node.parent] };
        if processes[id] == id {
            continue;
        }
        let site = Site { process: nodes[processes[id]].frame.clone(), function: node.frame.clone() };
        let is_same_call = |other: NodeId| nodes[other].frame == node.frame && caller_of(other) == caller_of(id);
        if node.parent != processes[id] && is_outermost(tree, id, is_same_call) {
            *edges.entry((site.clone(), caller_of(id))).or_default() += node.total;
        }
        let calls = all.entry(site).or_default();
        calls.own += node.own;
        if is_outermost(tree, id, |other| nodes[other].frame == node.frame) {
            calls.total += node.total;
        }
    }
    for ((callee, caller), weight) in edges {
        let call = |function: &Arc<Frame>| Call { function: function.clone(), weight };
        all.entry(Site { function: caller.clone(), ..callee.clone() })
            .or_default()
            .callees
            .push(call(&callee.function));
        all.entry(callee).or_default().callers.push(call(caller));
    }
    for calls in all.values_mut().flat_map(|calls| [&mut calls.callers, &mut calls.callees]) {
        calls.sort_by(|a, b| (Reverse(a.weight), &a.function.name).cmp(&(Reverse(b.weight), &b.function.name)));
    }
    all
}
