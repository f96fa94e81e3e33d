//! The flame graph, with its root at the top, so that callers are above their callees as in the pane of calls.

use super::styles;
use crate::{
    output::profile::text::percent,
    profile::{
        frame::Mode,
        tree::{Node, Tree},
    },
    ui::{
        draw::{Canvas, Target, Theme, cut, drawable},
        state::{flame_layout, functions::Selection},
    },
};
use ratatui::{
    style::Style,
    text::{Line, Span},
};

fn style(theme: Theme, node: &Node, depth: usize, is_selected: bool) -> Style {
    let colour = match node.frame.mode {
        _ if is_selected && !theme.has_colour() => return Theme::BOLD.underlined(),
        _ if is_selected => Theme::BOLD,
        // The whole, and the processes.
        _ if depth < 2 => theme.accent(),
        Mode::Kernel => styles::colour(theme, Mode::Kernel),
        // Two shades, so that a frame stands out from its caller.
        Mode::User => theme.series(if depth.is_multiple_of(2) { 1 } else { 3 }),
    };
    colour.reversed()
}

fn describe<'a>(theme: Theme, tree: &Tree, node: &'a Node) -> Line<'a> {
    Line::from(vec![
        Span::styled(percent(tree.share_pct(node.total)), Theme::BOLD),
        Span::styled(format!(", {} in itself  ", percent(tree.share_pct(node.own))), theme.dim()),
        styles::name(theme, &node.frame, false).patch_style(Theme::BOLD),
        "  ".into(),
        styles::module(theme, &node.frame),
    ])
}

pub fn render(canvas: &mut Canvas, tree: &Tree, selection: &mut Selection) {
    let theme = canvas.theme;
    let selected = selection.selected_node(tree);
    let blocks = flame_layout::blocks(tree, selection.zoomed_node(tree), selection.width);
    let depths = blocks.last().map_or(0, |block| block.depth + 1);
    // The last line describes the selected frame.
    selection.page = canvas.height().saturating_sub(1);
    let visible = selection.scroll.follow(tree.path(selected).len(), depths, selection.page);
    for block in blocks.iter().filter(|block| visible.contains(&block.depth)) {
        let node = &tree.nodes[block.node];
        let (style, length) =
            (style(theme, node, block.depth, block.node == selected), block.columns.len().saturating_sub(1));
        let part = &mut canvas.part(block.columns.start, block.depth - visible.start, length, 1);
        part.fill(0, 0, length, " ", style);
        part.line(0, 0, cut(theme, drawable(theme, Span::styled(&node.frame.name, style)), length));
        part.on_click(Target::Item(block.node));
    }
    canvas.line(0, selection.page, describe(theme, tree, &tree.nodes[selected]));
}
