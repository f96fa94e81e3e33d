//! What a click does.

use super::{
    actions::Effect,
    model::Model,
    state::{Overlay, Sorting, State},
    targets::Target,
    view::View,
};
use crate::{metrics::Grouping, sample::Pid};

impl State {
    fn click_heading(&mut self, place: usize, model: &Model) -> Option<()> {
        let evaluator = &model.snapshot.as_ref()?.evaluator;
        self.metric = Some(evaluator.metrics[*evaluator.available().get(place)?].key().to_owned());
        if self.view == View::Cpus {
            // Column 0 is the CPUs' own order.
            let column = place + 1;
            let inverted = self.cpu_sorting.column == column && !self.cpu_sorting.inverted;
            self.cpu_sorting = Sorting { column, inverted };
            self.focus = None;
        }
        Some(())
    }

    fn click_process(&mut self, pid: Pid, model: &Model) -> Option<Effect> {
        self.show(View::Tasks);
        self.grouping = Grouping::Process;
        self.cursor = self.tasks(model.snapshot.as_ref()?).iter().position(|task| task.pid == Some(pid)).unwrap_or(0);
        None
    }

    pub fn click(&mut self, target: Option<Target>, model: &Model) -> Option<Effect> {
        match target {
            Some(Target::Tab(view)) => self.show(view),
            // Whatever else was drawn may be hidden by it.
            _ if self.overlay.is_some() => self.overlay = None,
            Some(Target::Row(scope)) => self.focus = Some(scope),
            Some(Target::Heading(place)) => self.click_heading(place, model)?,
            Some(Target::Item(place)) => self.cursor = place,
            Some(Target::WatchedCpu(place)) => self.watch_cpu = place,
            Some(Target::Process(pid)) => return self.click_process(pid, model),
            Some(Target::Findings) => self.toggle(Overlay::Findings),
            None => {}
        }
        None
    }
}
