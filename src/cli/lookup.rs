//! `pmctop events` and `pmctop explain`.

use super::{
    args::{EventsArgs, ExplainArgs, LookupArgs},
    console::{print, warn},
};
use crate::{
    base::{
        error::{Status, unmeasurable},
        text::{listed, nearest},
    },
    config::Config,
    events::{Catalog, EventInfo, EventTable, Lookup, VendorEvents, spelling},
    machine::{Machine, SysDir, TopdownMethod, design},
    metrics::{
        Input,
        formula::Formula,
        registry::{self, Definition},
    },
    output::explain::{Explanation, KindEvents, Listing},
};
use anyhow::{Result, anyhow};

fn design_named(name: &str) -> Result<&'static design::Design> {
    let names = || design::all().iter().map(|design| design.name.as_str());
    design::named(name).ok_or_else(|| match nearest(name, names()).as_slice() {
        [] => anyhow!("unknown --arch '{name}': the names are {}", listed(names(), "and")),
        near => anyhow!("unknown --arch '{name}'; did you mean {}?", listed(near, "or")),
    })
}

fn catalog(args: &LookupArgs) -> Result<Catalog> {
    let vendor_events = VendorEvents::load(&args.files.event_files)?;
    let catalog = match &args.arch {
        Some(name) => Catalog::for_design(design_named(name)?, &vendor_events),
        None => Catalog::for_machine(&Machine::read(&SysDir::live())?, &vendor_events),
    };
    catalog.require_fit(&vendor_events)?;
    Ok(catalog)
}

pub fn events(args: &EventsArgs) -> Result<Status> {
    let catalog = catalog(&args.lookup)?;
    let query = args.query.join(" ");
    let found: Vec<_> = catalog.tables.iter().map(|table| KindEvents { table, events: table.search(&query) }).collect();
    if found.iter().all(|kind| kind.events.is_empty()) {
        warn(&format!(
            "no event matches '{query}'. --arch searches another processor's, and --event-file or libpfm4 adds more."
        ));
    }
    print(&Listing(found), &args.lookup.format)
}

/// The events that a formula names, for each kind of core.
fn events_of_formula(catalog: &Catalog, formula: &str) -> Result<Vec<Vec<EventInfo>>> {
    let mut by_kind = vec![Vec::new(); catalog.tables.len()];
    for name in Formula::parse(formula)?.names {
        let is_event = name.braced || (Input::named(&name.text).is_none() && registry::metric(&name.text).is_none());
        if is_event && let Ok(answers) = catalog.resolve(&name.text, Lookup::Everywhere) {
            for (events, info) in by_kind.iter_mut().zip(answers) {
                // For another processor the kernel's own events are not at hand; that does not rule a formula out.
                if !info.about.is_empty() {
                    events.push(info);
                }
            }
        }
    }
    Ok(by_kind)
}

/// Without the top-down formulas of other processors, unless this one has none.
fn with_own_formulas(catalog: &Catalog, metric: &Definition) -> Definition {
    let method_of = |table: &EventTable| table.core.design.map(|design| design.topdown).unwrap_or_default();
    let is_used = |method: TopdownMethod| catalog.tables.iter().any(|table| method_of(table) == method.family());
    let mut own = metric.clone();
    own.formulas.retain(|formula| formula.on.is_none_or(is_used));
    if own.formulas.is_empty() { metric.clone() } else { own }
}

fn of_metric(catalog: &Catalog, metric: &Definition) -> Result<Explanation> {
    let metric = &with_own_formulas(catalog, metric);
    let mut formulas = Vec::new();
    for method in &metric.formulas {
        formulas.push(events_of_formula(catalog, &method.text)?);
    }
    let mut kinds = Vec::new();
    for (kind, table) in catalog.tables.iter().enumerate() {
        let can_follow = |events: &&Vec<EventInfo>| !events.is_empty() && events.iter().all(EventInfo::is_countable);
        if let Some(events) = formulas.iter().map(|by_kind| &by_kind[kind]).find(can_follow) {
            kinds.push(KindEvents { table, events: events.iter().collect() });
        }
    }
    Ok(Explanation::of_metric(metric, &kinds))
}

fn of_event(catalog: &Catalog, name: &str, may_look_elsewhere: bool) -> Result<Explanation> {
    let answers = catalog.resolve(name, Lookup::Everywhere)?;
    let mut kinds = Vec::new();
    for (table, info) in catalog.tables.iter().zip(&answers) {
        if info.is_countable() || !info.about.is_empty() {
            kinds.push(KindEvents { table, events: vec![info] });
        }
    }
    if !kinds.is_empty() {
        return Ok(Explanation::of_event(&kinds, spelling::raw_value(name)));
    }
    if may_look_elsewhere && let Some(design) = Catalog::designs_with(name).first() {
        warn(&format!("this processor has no {name}, so this answer is for --arch {}", design.name));
        return of_event(&Catalog::for_design(design, &VendorEvents::default()), name, false);
    }
    let why = answers.iter().find_map(|info| info.uncountable.as_deref()).unwrap_or_default();
    Err(unmeasurable(format!("{name}: {why}")))
}

pub fn explain(args: &ExplainArgs) -> Result<Status> {
    let catalog = catalog(&args.lookup)?;
    let name = args.name.join(" ");
    let config = Config::load(args.lookup.files.config.as_deref())?;
    let own = config.selection.definition(&name).map(|defined| Definition::of_user(&defined.metric));
    // `uops` is an event's name too, and the event is the more useful answer.
    let preset = registry::preset(&name).filter(|preset| preset.name != "uops");
    let explanation = if let Some(metric) = own.as_ref().or(registry::metric(&name)) {
        of_metric(&catalog, metric)?
    } else if let Some(preset) = preset {
        Explanation::of_preset(&name, &preset.metrics)
    } else {
        of_event(&catalog, &name, args.lookup.arch.is_none())?
    };
    print(&explanation, &args.lookup.format)
}
