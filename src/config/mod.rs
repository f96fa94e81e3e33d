//! The user's file: `pmctop/config.toml` under the XDG config folder.

mod view;

pub use view::View;

use crate::{
    base::{file::read_text, text::listed, units::parse_delay},
    metrics::{
        formula::Formula,
        selection::{Defined, Selection},
    },
    sample::Columns,
};
use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;
use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

const LARGEST_KIB: u64 = 64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum ThemeName {
    /// Mid-tones that suit dark and light terminals, or 16 colours if that is all there is
    #[default]
    Auto,
    /// Bright colours for a dark background
    Dark,
    /// Deep colours for a light background
    Light,
    /// The terminal's own 16 colours
    #[value(alias = "16")]
    Ansi,
    /// No colour
    #[value(alias = "none")]
    Mono,
}

#[derive(Debug, Clone, Default)]
pub struct Config {
    pub delay: Option<Duration>,
    pub theme: Option<ThemeName>,
    pub view: Option<View>,
    pub selection: Selection,
}

fn default_path() -> Option<PathBuf> {
    // The XDG specification says to ignore a relative path.
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = match absolute("XDG_CONFIG_HOME") {
        Some(folder) => folder,
        None => absolute("HOME")?.join(".config"),
    };
    Some(folder.join("pmctop/config.toml"))
}

impl Config {
    /// The default file need not exist; one that the user names must.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        match named.map(PathBuf::from).or_else(|| default_path().filter(|path| path.exists())) {
            Some(path) => Self::parse(&path.display().to_string(), &read_text(&path, LARGEST_KIB)?),
            None => Ok(Self::default()),
        }
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let file = ConfigFile { name, text };
        let table = DeTable::parse(text).map_err(|error| file.syntax_error(&error))?;
        let mut config = Self::default();
        let mut columns = Vec::new();
        let mut defined = Vec::new();
        for (key, value) in table.get_ref() {
            let here = file.place(key.span().start, key.get_ref());
            match key.get_ref().as_ref() {
                "delay" => config.delay = Some(file.delay(value, &here)?),
                "theme" => config.theme = Some(choice(value, &here, "themes")?),
                "view" => config.view = Some(choice(value, &here, "views")?),
                "columns" => columns = file.columns(value, &here)?,
                "metrics" => defined = file.metrics(value, &here)?,
                _ => bail!("{here}: unknown; the keys are columns, delay, theme, view and [metrics]"),
            }
        }
        // A column may name a metric that the file defines further down.
        config.selection = Selection::new(columns.iter().map(|column| column.name.clone()).collect(), defined);
        for column in &columns {
            config.selection.check_name(&column.name).map_err(|why| anyhow!("{}: {why}", column.place))?;
        }
        Ok(config)
    }
}

struct ConfigFile<'a> {
    name: &'a str,
    text: &'a str,
}

struct NamedColumn {
    name: String,
    place: String,
}

impl ConfigFile<'_> {
    fn line_number(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }

    /// How each error begins.
    fn place(&self, offset: usize, key: &str) -> String {
        format!("{}, line {}, key {key}", self.name, self.line_number(offset))
    }

    fn syntax_error(&self, error: &toml::de::Error) -> anyhow::Error {
        let offset = error.span().map_or(0, |span| span.start);
        let line = self.text.lines().nth(self.line_number(offset) - 1).unwrap_or_default();
        let key: String = line.split('=').next().unwrap_or_default().trim().chars().take(64).collect();
        // Text from a web page or a word processor brings characters that look like the right ones.
        let hint = if line.contains(['“', '”', '‘', '’']) {
            " (the line has curly quotes)"
        } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
            " (the line has a no-break or other special space: retype its spaces)"
        } else {
            ""
        };
        anyhow!("{}: {}{hint}", self.place(offset, &key), error.message())
    }

    fn delay(&self, value: &Spanned<DeValue>, here: &str) -> Result<Duration> {
        let typed = match value.get_ref() {
            DeValue::String(text) => text.as_ref(),
            DeValue::Integer(_) | DeValue::Float(_) => &self.text[value.span()],
            _ => bail!("{here}: expected seconds, or text such as \"500ms\""),
        };
        parse_delay(typed).map_err(|why| anyhow!("{here}: {why}"))
    }

    fn columns(&self, value: &Spanned<DeValue>, here: &str) -> Result<Vec<NamedColumn>> {
        let mut columns = Vec::new();
        match value.get_ref() {
            DeValue::Array(names) => {
                for name in names.iter() {
                    let place = self.place(name.span().start, "columns");
                    columns.push(NamedColumn { name: string(name, &place)?.trim().to_owned(), place });
                }
            }
            DeValue::String(names) => {
                for name in names.split(',') {
                    columns.push(NamedColumn { name: name.trim().to_owned(), place: here.to_owned() });
                }
            }
            _ => bail!("{here}: expected a list such as [\"busy_pct\", \"ipc\"]"),
        }
        Ok(columns)
    }

    fn metrics(&self, value: &Spanned<DeValue>, here: &str) -> Result<Vec<Defined>> {
        let DeValue::Table(table) = value.get_ref() else {
            bail!("{here}: expected a [metrics] table of key = \"formula\" lines");
        };
        ensure!(table.len() <= Columns::MOST, "{here}: at most {} metrics can be defined", Columns::MOST);
        // The parser sorts by key, and a formula may use only the metrics above it.
        let mut lines: Vec<_> = table.iter().collect();
        lines.sort_by_key(|(key, _)| key.span().start);
        let mut defined = Vec::new();
        for (key, formula) in lines {
            let name: &str = key.get_ref();
            let place = self.place(key.span().start, &format!("metrics.{name}"));
            ensure!(!is_setting(name, formula), "{place}: this setting belongs above the [metrics] line");
            defined.push(Defined::new(name, string(formula, &place)?, place)?);
        }
        Ok(defined)
    }
}

/// Whether a line under `[metrics]` was meant as a setting. Many settings, such as `"cores"`, are formulas too.
fn is_setting(key: &str, value: &Spanned<DeValue>) -> bool {
    let formula = value.get_ref().as_str().map(str::trim).filter(|text| Formula::parse(text).is_ok());
    let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_');
    match key.to_lowercase().as_str() {
        "delay" => formula.is_none_or(|text| parse_delay(text).is_ok()),
        "theme" => formula.is_none_or(|text| ThemeName::from_str(text, true).is_ok()),
        "view" => formula.is_none_or(|text| View::from_str(text, true).is_ok()),
        "columns" => formula.is_none_or(is_word),
        _ => false,
    }
}

/// One of the names that the like flag takes. `plural` is what they are called.
fn choice<T: ValueEnum>(value: &Spanned<DeValue>, here: &str, plural: &str) -> Result<T> {
    let Some(name) = value.get_ref().as_str() else { bail!("{here}: expected a name in quotes") };
    T::from_str(name.trim(), true).map_err(|_| {
        let names = T::value_variants().iter().filter_map(T::to_possible_value).map(|own| own.get_name().to_owned());
        anyhow!("{here}: the {plural} are {}", listed(names, "and"))
    })
}

fn string<'a>(value: &'a Spanned<DeValue>, place: &str) -> Result<&'a str> {
    value.get_ref().as_str().ok_or_else(|| anyhow!("{place}: expected text in quotes"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const CLEAN: &str =
        "delay = 0.5\ntheme = \"Light\"\ncolumns = [\"ipc\", \"cpi\"]\n\n[metrics]\ncpi = \"1 / ipc\"\n";

    fn load(bytes: &[u8]) -> Result<Config> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Config::load(Some(file.path()))
    }

    #[test]
    fn as_windows_editors_save_it() {
        let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [CLEAN.as_bytes(), windows.as_bytes(), &utf16] {
            let config = load(bytes).unwrap();
            assert_eq!((config.delay, config.theme), (Some(Duration::from_millis(500)), Some(ThemeName::Light)));
            assert_eq!(config.selection.definition("cpi").unwrap().metric.formula, "1 / ipc");
        }
        assert!(load(b"# caf\xe9\n").unwrap_err().to_string().contains("save it as UTF-8"));
        assert!(load(&[b'#'; 70_000]).unwrap_err().to_string().contains("64 KiB"));
    }

    #[test]
    fn a_mistake_names_file_line_and_key() {
        let cases = [
            ("\ndelai = 1", "c.toml, line 2, key delai"),
            ("delay\u{a0}= 1", "no-break"),
            ("delay = -1", "line 1, key delay"),
            ("view = \"top\"", "the views are overview, cores, cpus, map, watch, tasks, events, functions and hosts"),
            ("theme = dark", "line 1, key theme"),
            ("columns = [\n\"ipc\",\n\"ipx\"]", "line 3, key columns: unknown metric 'ipx'; did you mean ipc"),
            ("[metrics]\na = \"1\"\nb = \"1 +\"", "line 3, key metrics.b"),
        ];
        for (text, expected) in cases {
            let message = format!("{:#}", Config::parse("c.toml", text).unwrap_err());
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn under_metrics_a_setting_is_refused_and_a_formula_is_a_metric() {
        let parse = |line| Config::parse("c.toml", &format!("[metrics]\n{line}"));
        for line in [
            r#"view = "cores""#,
            r#"View = " Tasks""#,
            r#"theme = "dark""#,
            r#"delay = "1""#,
            r#"delay = "500ms""#,
            "delay = 0.5",
            r#"columns = "ipc""#,
            r#"columns = "ipc, ghz""#,
            r#"columns = ["ipc"]"#,
        ] {
            let message = parse(line).unwrap_err().to_string();
            assert!(message.contains("line 2") && message.contains("above the [metrics] line"), "{message}");
        }
        for line in [r#"view = "ipc""#, r#"view = "2 * cores""#, r#"delay = "1 / ipc""#, r#"columns = "ipc * 2""#] {
            assert_eq!(parse(line).unwrap().selection.defined_keys().count(), 1, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]
        #[test]
        fn a_changed_file_loads_or_names_its_line(place in 0..CLEAN.len(), insert in "[\\[\\]\"=\n.a0é]{1,3}") {
            if let Err(error) = Config::parse("c.toml", &[&CLEAN[..place], &insert, &CLEAN[place..]].concat()) {
                prop_assert!(error.to_string().starts_with("c.toml, line "));
            }
        }
    }
}
