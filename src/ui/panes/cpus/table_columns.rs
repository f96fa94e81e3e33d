//! Which columns the table of cores or CPUs has.

use crate::{
    config::View,
    metrics::Snapshot,
    sample::AccessLevel,
    ui::{
        draw::{Column, KEPT},
        model::Model,
        panes::shared_figures,
        state::{Level, RowList, State},
    },
};

// A metric's priority is doubled, so these odd ones fall in between.
const SPARKLINE_PRIORITY: u8 = 9;
const BUSY_BAR_PRIORITY: u8 = 13;
const TOPDOWN_PRIORITY: u8 = 15;
const RUNNING_PRIORITY: u8 = 15;
const COVERAGE_PRIORITY: u8 = 17;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Content {
    Mark,
    Label,
    BusyBar,
    Metric(usize),
    Coverage,
    Running,
    Sparkline,
    Topdown(Level),
}

/// The Overview leaves the lesser figures to the Cores view, unless the user named them. Without counters, fewer are lesser.
fn suits_overview(snapshot: &Snapshot, metric: usize) -> bool {
    let evaluator = &snapshot.evaluator;
    let has_counters = snapshot.context().plan.access.level() == AccessLevel::Hardware;
    let least_priority = if has_counters { 5 } else { 2 };
    evaluator.metrics[metric].definition.priority >= least_priority || evaluator.is_asked_for(metric)
}

/// Every column that would be shown if there were room.
pub fn wanted(
    model: &Model,
    snapshot: &Snapshot,
    list: &RowList,
    state: &State,
    label_width: usize,
) -> Vec<Column<Content>> {
    let evaluator = &snapshot.evaluator;
    let available = evaluator.available();
    let mut columns = vec![
        Column::new(Content::Mark, "", KEPT, 1..=1),
        Column::new(Content::Label, "", KEPT, label_width..=label_width),
    ];
    for &metric in &available {
        let definition = &evaluator.metrics[metric].definition;
        if definition.key == "busy_pct" {
            columns.push(Column::new(Content::BusyBar, "", BUSY_BAR_PRIORITY, 8..=20));
        }
        let suits_view = match state.view {
            View::Overview => suits_overview(snapshot, metric),
            // A metric without formulas for a CPU is a core's, and the CPUs view has no cores.
            View::Cpus => !definition.formulas.is_empty(),
            _ => true,
        };
        if metric == list.selected_metric {
            columns.push(Column::of_figures(Content::Metric(metric), evaluator.heading(metric), KEPT));
        } else if suits_view && list.rows.iter().any(|listed| shared_figures::applies(snapshot, listed.row, metric)) {
            columns.push(Column::of_figures(
                Content::Metric(metric),
                evaluator.heading(metric),
                2 * definition.priority,
            ));
        }
    }
    if snapshot.is_multiplexed() {
        columns.push(Column::of_figures(Content::Coverage, "cover", COVERAGE_PRIORITY));
    }
    if snapshot.tasks.are_known() {
        columns.push(Column::new(Content::Running, " running", RUNNING_PRIORITY, 13..=20));
    }
    if let Some(level) = Level::shown(snapshot) {
        let heading = level.heading(snapshot, model.playback.is_none());
        columns.push(Column::new(Content::Topdown(level), heading, TOPDOWN_PRIORITY, heading.len()..=51));
    } else if !state.hides_charts {
        let heading = format!(" {} history", evaluator.heading(list.selected_metric));
        columns.push(Column::new(Content::Sparkline, heading, SPARKLINE_PRIORITY, 19..=61));
    }
    columns
}
