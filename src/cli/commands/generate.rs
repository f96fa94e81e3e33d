//! The man page, completions and reference pages, from the tables that the program itself runs on.

use crate::{
    base::error::Status,
    cli::args::{Cli, Generated},
    metrics::{Input, registry},
    sample::Reason,
    ui::keymap,
};
use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use std::io::{self, Write};

/// One page, with a section for each command.
fn man(out: &mut Vec<u8>) -> io::Result<()> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let page = Man::new(root.clone());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_description_section,
        Man::render_options_section,
    ] {
        section(&page, out)?;
    }
    for command in root.get_subcommands() {
        let mut options = Vec::new();
        Man::new(command.clone()).render_options_section(&mut options)?;
        let name = command.get_name().to_uppercase();
        writeln!(out, ".SH \"PMCTOP {name}\"\n{}.", command.get_about().unwrap_or_default())?;
        // Without their own OPTIONS heading, the options fall under the command's.
        for line in String::from_utf8_lossy(&options).lines().filter(|line| !line.starts_with(".SH")) {
            writeln!(out, "{line}")?;
        }
    }
    writeln!(out, ".SH KEYS")?;
    for binding in keymap::BINDINGS {
        writeln!(out, ".TP\n\\fB{}\\fR\n{}", binding.label.replace('-', "\\-"), binding.help)?;
    }
    writeln!(out, ".SH \"EXIT STATUS\"\n{}", root.get_after_help().unwrap_or_default())
}

fn metrics(out: &mut Vec<u8>) -> io::Result<()> {
    writeln!(out, "# Metrics\n\n<!-- Made by `pmctop generate metrics` from assets/metrics.toml. -->\n")?;
    writeln!(
        out,
        "A row uses the first formula whose inputs it has. Counts include kernel mode. In a table `~` marks an estimate or a"
    )?;
    writeln!(
        out,
        "scaled count, `*` a roll-up that lacks some CPUs, and `-` no value. [events.md](events.md) shows how to add your own.\n"
    )?;
    writeln!(out, "| Key | Formula | Roll-up | Meaning |\n|---|---|---|---|")?;
    for metric in registry::metrics() {
        let formulas: Vec<_> = metric
            .formulas
            .iter()
            .map(|formula| {
                let cores = formula.on.map(|method| format!(" on {}", method.cores())).unwrap_or_default();
                format!("`{}`{cores}{}", formula.text, if formula.estimated { " (estimated)" } else { "" })
            })
            .collect();
        let core = metric.core.as_ref().map(|method| format!("a core: `{}`", method.text));
        let task = metric.task.as_ref().map(|method| format!("a task: `{}`", method.text));
        let rollup: Vec<_> =
            core.into_iter().chain(task).chain(formulas.first().map(|_| metric.rollup_phrase())).collect();
        writeln!(
            out,
            "| `{}` | {} | {} | {} |",
            metric.key,
            formulas.join("<br>or "),
            rollup.join("; otherwise "),
            metric.about
        )?;
    }
    writeln!(
        out,
        "\nWhere no event gives a core's active cycles, as on AMD, they are estimated as if the siblings were busy independently."
    )?;
    writeln!(out, "\n## Presets\n\n| `-m` | Metrics |\n|---|---|")?;
    for preset in registry::presets() {
        writeln!(out, "| `{}` | {} |", preset.name, preset.metrics.join(", "))?;
    }
    writeln!(out, "\n## Terms that are not events\n\n| Term | Meaning |\n|---|---|")?;
    for input in Input::ALL {
        writeln!(out, "| `{}` | {} |", input.name(), input.about())?;
    }
    writeln!(out, "\n## Why a value is missing\n\n| Id in `missing` | Meaning |\n|---|---|")?;
    for reason in Reason::ALL {
        writeln!(out, "| `{}` | {} |", reason.id(), reason.sentence())?;
    }
    Ok(())
}

/// `-d, --delay <DELAY>`.
fn spelling(arg: &Arg) -> String {
    match (arg.get_short(), arg.get_long()) {
        (Some(short), Some(_)) => format!("-{short}, {arg}"),
        _ => arg.to_string(),
    }
}

/// A flag's help, with its possible values and its default.
fn meaning(arg: &Arg) -> String {
    let mut text = arg.get_help().unwrap_or_default().to_string();
    let values: Vec<_> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
    if !values.is_empty() {
        text += &format!(": {}", values.join(", "));
    }
    if let Some(default) = arg.get_default_values().first()
        && arg.get_action().takes_values()
        && !arg.is_hide_default_value_set()
    {
        text += &format!(" [default: {}]", default.display());
    }
    text
}

/// One command's table. Flags that are the same as the `monitor`'s are only named.
fn flags(out: &mut Vec<u8>, command: &Command, monitor: Option<&Command>) -> io::Result<()> {
    let name = command.get_bin_name().unwrap_or("pmctop");
    writeln!(out, "\n## {name}\n\n{}.\n", command.get_about().unwrap_or_default())?;
    writeln!(out, "| Flag | Meaning |\n|---|---|")?;
    let mut shared = Vec::new();
    for arg in command.get_arguments().filter(|arg| arg.get_id() != "help" && !arg.is_hide_set()) {
        let is_same = |other: &Arg| other.get_id() == arg.get_id() && other.get_help() == arg.get_help();
        if !monitor.is_some_and(|monitor| monitor.get_arguments().any(is_same)) {
            writeln!(out, "| `{}` | {} |", spelling(arg), meaning(arg))?;
        } else if let Some(long) = arg.get_long() {
            shared.push(format!("`--{long}`"));
        }
    }
    if !shared.is_empty() {
        writeln!(out, "| {} | As for the monitor |", shared.join(", "))?;
    }
    Ok(())
}

fn usage(out: &mut Vec<u8>) -> io::Result<()> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    writeln!(out, "# Keys and flags\n\n<!-- Made by `pmctop generate usage` from the key map and the flags. -->\n")?;
    writeln!(
        out,
        "`-b`, `--format`, or a standard output that is no terminal means no screen. `NO_COLOR` turns colour off, and a locale"
    )?;
    writeln!(
        out,
        "that is not UTF-8 gives ASCII. The screen and tables show local time, which `TZ` chooses. CSV and JSON are in UTC."
    )?;
    writeln!(out, "\n{}", root.get_after_help().unwrap_or_default())?;
    writeln!(
        out,
        "The monitor in a reduced mode warns once and exits 0. `stat` passes on its command's status.\n\n## Keys\n\n| Key | Action |\n|---|---|"
    )?;
    for binding in keymap::BINDINGS {
        writeln!(out, "| `{}` | {}{} |", binding.label, binding.help, binding.when.remark())?;
    }
    flags(out, &root, None)?;
    for command in root.get_subcommands() {
        flags(out, command, Some(&root))?;
    }
    Ok(())
}

pub fn run(what: Generated) -> Result<Status> {
    let mut out = Vec::new();
    let mut complete = |shell| clap_complete::generate(shell, &mut Cli::command(), "pmctop", &mut out);
    match what {
        Generated::Bash => complete(Shell::Bash),
        Generated::Zsh => complete(Shell::Zsh),
        Generated::Fish => complete(Shell::Fish),
        Generated::Man => man(&mut out)?,
        Generated::Metrics => metrics(&mut out)?,
        Generated::Usage => usage(&mut out)?,
    }
    io::stdout().write_all(&out)?;
    Ok(Status::FINE)
}
