//! The flags of `report`.

use clap::{Args, ValueEnum};
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    Table,
    /// One page, with no script and no outside resource
    Html,
}

#[derive(Debug, Args)]
pub struct ReportArgs {
    /// Recordings, the JSON of check, stat or watch, or a folder of record --dir or check --dir
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The form of the output [default: html if the name of -o ends in .html, otherwise table]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub format: Option<ReportFormat>,
    /// Write the report here in place of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Overwrite that file even if it is a recording or a result
    #[arg(long, requires = "output")]
    pub force: bool,
}

impl ReportArgs {
    pub fn format(&self) -> ReportFormat {
        let extension = self.output.as_ref().and_then(|path| path.extension());
        let is_html = extension.is_some_and(|own| own.eq_ignore_ascii_case("html") || own.eq_ignore_ascii_case("htm"));
        self.format.unwrap_or(if is_html { ReportFormat::Html } else { ReportFormat::Table })
    }
}
