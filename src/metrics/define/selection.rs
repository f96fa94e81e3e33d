//! From `-m`, `-e` and the config file to columns.

use super::{formula::Formula, inputs::Input, registry};
use crate::{
    base::text::{listed, nearest},
    events::{Catalog, Lookup, spelling},
    sample::{Columns, UserMetric},
};
use anyhow::{Context, Result, bail, ensure};

/// A user's metric, with where it was written for messages.
#[derive(Debug, Clone)]
pub struct Defined {
    pub metric: UserMetric,
    pub place: String,
}

impl Defined {
    pub fn new(key: &str, formula: &str, place: String) -> Result<Self> {
        const CSV_FIELDS: [&str; 6] = ["time", "scope", "cpus", "pid", "tid", "name"];
        let key = key.trim();
        let is_plain = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(
            is_plain && key.len() <= 64,
            "{place}: a metric's key is up to 64 letters, digits and _, and starts with no digit"
        );
        ensure!(
            !key.eq_ignore_ascii_case(registry::DEFAULT_PRESET) && !CSV_FIELDS.contains(&key),
            "{place}: '{key}' is taken by the default preset or a CSV field"
        );
        Formula::parse(formula).context(place.clone())?;
        Ok(Self { metric: UserMetric { key: key.into(), formula: formula.trim().into() }, place })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Metric keys and presets. Without any, the default preset and the user's own metrics are shown.
    names: Vec<String>,
    defined: Vec<Defined>,
    events: Vec<Vec<String>>,
}

fn is_input_or_channel(name: &str) -> bool {
    Input::named(name).is_some() || registry::is_channel(name)
}

/// Splits at the commas outside braces.
fn split_items(text: &str) -> impl Iterator<Item = &str> {
    let mut in_braces = false;
    let separates = move |c| {
        in_braces = c == '{' || (in_braces && c != '}');
        c == ',' && !in_braces
    };
    text.split(separates).map(str::trim).filter(|item| !item.is_empty())
}

impl Selection {
    pub fn new(names: Vec<String>, defined: Vec<Defined>) -> Self {
        Self { names, defined, ..Self::default() }
    }

    pub fn apply_flags(&mut self, metrics: &[String], events: &[String]) -> Result<()> {
        self.apply_metric_flags(metrics)?;
        for flag in events {
            for group in spelling::split_groups(flag)? {
                self.add_event_group(group)?;
            }
        }
        Ok(())
    }

    /// Keys and presets in `-m` replace the config file's columns. Definitions alone add to them.
    fn apply_metric_flags(&mut self, flags: &[String]) -> Result<()> {
        let mut names = Vec::new();
        let mut replaces = false;
        for flag in flags {
            ensure!(split_items(flag).next().is_some(), "-m '{flag}' names no metric");
            for item in split_items(flag) {
                if let Some((key, formula)) = item.split_once('=') {
                    let place = format!("-m {}", key.trim().chars().take(64).collect::<String>());
                    let defined = Defined::new(key, formula, place)?;
                    self.defined.retain(|earlier| !earlier.metric.key.eq_ignore_ascii_case(&defined.metric.key));
                    names.push(defined.metric.key.clone());
                    self.defined.push(defined);
                } else {
                    self.check_name(item)?;
                    names.push(item.to_owned());
                    replaces = true;
                }
            }
        }
        if replaces {
            self.names = names;
        } else if !self.names.is_empty() {
            self.names.extend(names);
        }
        Ok(())
    }

    /// An event that is already there stays in its first group.
    fn add_event_group(&mut self, group: Vec<String>) -> Result<()> {
        let earlier = self.events.concat();
        let mut new = Vec::new();
        for text in group {
            if !earlier.contains(&text) && !new.contains(&text) {
                new.push(text);
            }
            ensure!(earlier.len() + new.len() <= Columns::MOST, "at most {} columns can be shown", Columns::MOST);
        }
        if !new.is_empty() {
            self.events.push(new);
        }
        Ok(())
    }

    pub fn check_name(&self, name: &str) -> Result<()> {
        if registry::preset(name).is_some() || registry::metric(name).is_some() || self.definition(name).is_some() {
            return Ok(());
        }
        let presets = || registry::presets().iter().map(|preset| preset.name.as_str());
        let keys = registry::metrics()
            .iter()
            .map(|metric| metric.key.as_str())
            .chain(self.defined.iter().map(|own| own.metric.key.as_str()));
        match nearest(name, keys.chain(presets())).as_slice() {
            [] => {
                bail!("unknown metric '{name}': the presets are {}, and an event goes to -e", listed(presets(), "and"))
            }
            near => bail!("unknown metric '{name}'; did you mean {}?", listed(near, "or")),
        }
    }

    pub fn definition(&self, key: &str) -> Option<&Defined> {
        self.defined.iter().find(|own| own.metric.key.eq_ignore_ascii_case(key))
    }

    pub fn defined_keys(&self) -> impl Iterator<Item = &str> {
        self.defined.iter().map(|own| own.metric.key.as_str())
    }

    /// Adds an event's column, or removes it if it is there. Returns whether it was added.
    pub fn toggle_event(&mut self, text: &str) -> bool {
        let is_new = self.events.iter().flatten().all(|own| own != text);
        if is_new {
            self.events.push(vec![text.to_owned()]);
        } else {
            for group in &mut self.events {
                group.retain(|own| own != text);
            }
            self.events.retain(|group| !group.is_empty());
        }
        is_new
    }

    /// The items of `-m` that give these metrics without the config file. A definition that only serves another gets a
    /// column too.
    pub fn metric_flags(&self) -> Vec<String> {
        let item = |own: &Defined| format!("{} = {}", own.metric.key, own.metric.formula);
        let mut items = Vec::from_iter(self.names.iter().map(|name| self.definition(name).map_or(name.clone(), item)));
        let is_used = |own: &&Defined, items: &[String]| {
            let mut words = items.iter().flat_map(|item| item.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
            !items.contains(&item(own))
                && (self.is_default() || words.any(|word| word.eq_ignore_ascii_case(&own.metric.key)))
        };
        while let Some(own) = self.defined.iter().find(|own| is_used(own, &items)) {
            items.push(item(own));
        }
        // A key of the user's own replaces the default columns, which its definition alone would not.
        items.extend(self.names.iter().filter(|name| self.definition(name).is_some()).cloned());
        items
    }

    /// The values of `-e` that give these events.
    pub fn event_flags(&self) -> Vec<String> {
        let flag =
            |group: &Vec<String>| if group.len() == 1 { group.concat() } else { format!("{{{}}}", group.join(",")) };
        self.events.iter().map(flag).collect()
    }

    pub fn is_default(&self) -> bool {
        self.names.is_empty()
    }

    /// Shows a preset, or else the metrics of `original`. The events stay.
    pub fn show_as(&mut self, preset: Option<&str>, original: &Self) {
        self.names = preset.map_or(original.names.clone(), |preset| vec![preset.to_owned()]);
    }

    pub fn columns(&self, catalog: &Catalog) -> Result<Columns> {
        let mut names = self.names.clone();
        if names.is_empty() {
            names.push(registry::DEFAULT_PRESET.into());
            names.extend(self.defined.iter().map(|own| own.metric.key.clone()));
        }
        let mut columns = Columns { events: self.expanded_events(catalog), ..Columns::default() };
        for name in &names {
            // A user's metric can be older than the preset that has its name.
            let Some(preset) = registry::preset(name).filter(|_| self.definition(name).is_none()) else {
                self.add_column(name, true, catalog, &mut columns)?;
                continue;
            };
            columns.presets.push(preset.name.clone());
            for key in &preset.metrics {
                self.add_column(key, preset.name != registry::DEFAULT_PRESET, catalog, &mut columns)?;
            }
        }
        ensure!(columns.count() <= Columns::MOST, "at most {} columns can be shown", Columns::MOST);
        for text in columns.events.iter().flatten() {
            catalog.resolve(text, Lookup::Everywhere)?;
        }
        Ok(columns)
    }

    /// The events, with each pattern replaced by the tracepoints that it matches and that have no column yet.
    fn expanded_events(&self, catalog: &Catalog) -> Vec<Vec<String>> {
        let mut listed = std::collections::HashSet::new();
        let mut groups = Vec::new();
        for group in &self.events {
            let mut names: Vec<_> = group.iter().flat_map(|text| catalog.expand(text)).collect();
            names.retain(|name| listed.insert(name.clone()));
            if !names.is_empty() {
                groups.push(names);
            }
        }
        groups
    }

    /// Adds the user's metric with this key, or else the built-in one.
    fn add_column(&self, key: &str, insisted: bool, catalog: &Catalog, columns: &mut Columns) -> Result<()> {
        let key = match self.definition(key) {
            Some(defined) => {
                self.include(defined, catalog, &mut Vec::new(), &mut columns.user_metrics)?;
                defined.metric.key.clone()
            }
            None => registry::metric(key).map_or(key, |metric| &metric.key).to_owned(),
        };
        if insisted {
            columns.insisted.push(key.clone());
        }
        if !columns.metrics.contains(&key) {
            columns.metrics.push(key);
        }
        Ok(())
    }

    /// Appends a definition after all those that it uses.
    fn include<'a>(
        &'a self,
        defined: &'a Defined,
        catalog: &Catalog,
        path: &mut Vec<&'a str>,
        ordered: &mut Vec<UserMetric>,
    ) -> Result<()> {
        let Defined { metric, place } = defined;
        if ordered.contains(metric) {
            return Ok(());
        }
        ensure!(
            !path.contains(&metric.key.as_str()),
            "{place}: it is defined by itself, through {}",
            path.join(" and ")
        );
        ensure!(path.len() < Columns::MOST, "{place}: at most {} metrics can build on each other", Columns::MOST);
        path.push(&metric.key);
        for name in Formula::parse(&metric.formula)?.names {
            let builtin = !name.braced && registry::metric(&name.text).is_some();
            // A metric that takes a built-in key may use the built-in one.
            let hidden = builtin && name.text.eq_ignore_ascii_case(&metric.key);
            match self.definition(&name.text).filter(|_| !name.braced && !hidden) {
                Some(used) => self.include(used, catalog, path, ordered)?,
                None if builtin || (!name.braced && is_input_or_channel(&name.text)) => {}
                None => {
                    let hyphenated = metric.formula.contains(&format!("{}-", name.text)) && !name.braced;
                    let hint =
                        if hyphenated { " (a name with a hyphen goes in braces, as in {cache-misses})" } else { "" };
                    catalog.resolve(&name.text, Lookup::Everywhere).with_context(|| format!("{place}{hint}"))?;
                }
            }
        }
        path.pop();
        ordered.push(metric.clone());
        Ok(())
    }
}
