//! The data thread's part: runs the profile that the view wishes for, beside the plan.

use super::{
    status::ProfileStatus,
    wish::{Chosen, Wish},
};
use crate::{
    collect::profile::{
        profiler::{Listener, Profiler},
        request::Request,
    },
    events::Catalog,
    machine::{CpuChoice, CpuSet},
    sample::Context,
    ui::shared::Shared,
};
use std::sync::Arc;

fn listener(shared: Arc<Shared>, wish: Wish) -> Listener {
    Box::new(move |report| {
        let mut model = shared.model();
        let is_paused = model.is_paused;
        // The last report of an earlier profile can come late.
        if let Some(status) =
            model.profile.as_mut().filter(|status| status.wish == wish && !(is_paused && status.report.is_some()))
        {
            status.report = Some(Arc::new(report));
            shared.redraw();
        }
    })
}

/// `hands_off` is the flag that pmctop was started with. The key that has those CPUs read told of a far smaller cost.
pub fn start_profile(
    wish: Wish,
    hands_off: Option<&CpuChoice>,
    context: &Context,
    catalog: &Catalog,
    shared: &Arc<Shared>,
) -> Option<Profiler> {
    let machine = &context.machine;
    let Chosen { scope, name } = wish.chosen.clone().unwrap_or_else(|| Chosen::everything(context));
    let spared = match wish.insists {
        true => CpuSet::default(),
        false => scope.spared(machine, hands_off).union(&context.plan.hands_off),
    };
    let request =
        Request { scope, subject: name.clone(), event: wish.event.clone(), frequency: None, has_stacks: true, spared };
    let spared_note = request.spared_note(machine).map(|note| format!("{note} Press i to accept that."));
    shared.model().profile =
        Some(ProfileStatus { wish: wish.clone(), subject: name, report: None, failure: None, spared_note });
    let started = Profiler::start(&request, machine, catalog, Some(listener(shared.clone(), wish)));
    if let (Err(error), Some(status)) = (&started, &mut shared.model().profile) {
        status.failure = Some(format!("{error:#}"));
    }
    shared.redraw();
    started.ok()
}
