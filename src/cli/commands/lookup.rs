//! `pmctop events` and `pmctop explain`.

use crate::{
    base::error::{Status, unmeasurable},
    cli::{
        args::{EventsArgs, ExplainArgs, LookupArgs},
        console::{print, warn},
    },
    config::Config,
    events::{Arch, Catalog, EventInfo, EventTable, Lookup, VendorEvents, spelling},
    machine::{Machine, SysDir, TopdownMethod},
    metrics::{
        Input,
        formula::Formula,
        registry::{self, Definition},
    },
    output::explain::{Explanation, Explanations, KindEvents, Listing},
};
use anyhow::Result;

fn catalog(args: &LookupArgs) -> Result<Catalog> {
    let vendor_events = VendorEvents::load(&args.files.event_files)?;
    let catalog = match &args.arch {
        Some(name) => Catalog::for_arch(&Arch::named(name)?, &vendor_events),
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
            "no event matches '{query}'. --arch searches another processor's, and --event-file or libpfm4 adds the \
             vendor's descriptions to the search."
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
                if info.is_known() {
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
    let metric = &mut with_own_formulas(catalog, metric);
    if let Some(table) = catalog.tables.first() {
        metric.use_terms_of(table.core.vendor);
    }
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
        if info.is_known() {
            kinds.push(KindEvents { table, events: vec![info] });
        }
    }
    if !kinds.is_empty() {
        return Ok(Explanation::of_event(&kinds, spelling::raw_value(name)));
    }
    if may_look_elsewhere && let Some(arch) = Catalog::archs_with(name).first() {
        warn(&format!("this processor has no {name}, so this answer is for --arch {}", arch.name));
        return of_event(&Catalog::for_arch(arch, &VendorEvents::default()), name, false);
    }
    let why = answers.iter().find_map(|info| info.uncountable.as_deref()).unwrap_or_default();
    Err(unmeasurable(format!("{name}: {why}")))
}

/// Words without quotes are one name where they make one, as `Instructions retired` and `cpu/event=0x3c, any=1/` do.
fn names(catalog: &Catalog, words: &[String]) -> Result<Vec<String>> {
    let whole = words.join(" ");
    if catalog.resolve(&whole, Lookup::Builtin).is_ok_and(|answers| answers.iter().any(EventInfo::is_known)) {
        return Ok(vec![whole]);
    }
    let mut names = Vec::new();
    for word in words {
        names.extend(spelling::split_groups(word)?.concat());
    }
    Ok(names)
}

fn of_name(catalog: &Catalog, config: &Config, name: &str, may_look_elsewhere: bool) -> Result<Explanation> {
    let own = config.selection.definition(name).map(|defined| Definition::of_user(&defined.metric));
    if let Some(metric) = own.as_ref().or(registry::metric(name)) {
        return of_metric(catalog, metric);
    }
    // `uops` is an event's name too, and the event is the more useful answer.
    match registry::preset(name).filter(|preset| preset.name != "uops") {
        Some(preset) => Ok(Explanation::of_preset(name, &preset.metrics)),
        None => of_event(catalog, name, may_look_elsewhere),
    }
}

pub fn explain(args: &ExplainArgs) -> Result<Status> {
    let catalog = catalog(&args.lookup)?;
    let config = Config::load(args.lookup.files.config.as_deref())?;
    let mut explanations = Vec::new();
    for name in names(&catalog, &args.name)? {
        explanations.push(of_name(&catalog, &config, &name, args.lookup.arch.is_none())?);
    }
    match explanations.as_slice() {
        [only] => print(only, &args.lookup.format),
        _ => print(&Explanations(explanations), &args.lookup.format),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::{Document, Format};

    fn explained(arch: &str, words: &[&str], format: Format) -> String {
        let catalog = Catalog::for_arch(&Arch::named(arch).unwrap(), &VendorEvents::default());
        let words: Vec<_> = words.iter().map(|word| word.to_string()).collect();
        let explain = |name: &String| of_name(&catalog, &Config::default(), name, false).unwrap();
        let mut out = Vec::new();
        Explanations(names(&catalog, &words).unwrap().iter().map(explain).collect()).print(format, &mut out).unwrap();
        String::from_utf8(out).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn several_names_get_an_answer_each_and_one_name_may_have_spaces() {
        let answered = |words: &[&str]| -> Vec<String> {
            let json: serde_json::Value = serde_json::from_str(&explained("zen4", words, Format::Json)).unwrap();
            json["explanations"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap().into()).collect()
        };
        assert_eq!(
            answered(&["ipc", "ghz,topdown", "Instructions retired"]),
            ["ipc", "ghz", "topdown", "ex_ret_instr"]
        );
        assert_eq!(answered(&["Instructions", "retired"]), ["ex_ret_instr"]);
        assert_eq!(answered(&["cpu/event=0xc0,", "umask=0/"]), ["ex_ret_instr"]);
        assert_eq!(explained("zen4", &["ipc", "ghz"], Format::Csv).matches("field,value").count(), 1);
    }

    #[test]
    fn amd_and_arm_are_explained_in_their_own_terms() {
        let mut names: Vec<_> = registry::metrics().iter().map(|metric| metric.key.as_str()).collect();
        names.extend(["cycles", "instructions", "uops"]);
        for (arch, own_terms) in
            [("zen4", ["APERF", "MPERF", "Macro-ops"]), ("v2", ["CPU_CYCLES", "Operations", "L1D"])]
        {
            let text = explained(arch, &names, Format::Table);
            assert!(own_terms.iter().all(|term| text.contains(term)), "{text}");
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            assert_eq!(words.find(|word| ["THREAD", "REF"].contains(word)), None, "{arch}");
        }
    }

    #[test]
    fn an_event_of_a_built_in_list_names_its_source_and_where_descriptions_are() {
        // No libpfm4 describes a core that has no name for it.
        let text = explained("lunarlake", &["MEM_LOAD_RETIRED.L3_MISS"], Format::Table);
        for phrase in ["0x20D1", "general counter 0-3", "lunarlake_lioncove_core.json in intel/perfmon", "--event-file"]
        {
            assert!(text.contains(phrase), "{text}");
        }
    }
}
