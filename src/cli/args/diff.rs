//! The flags of `diff`.

use super::common::FormatArg;
use crate::compare::ChangeLimit;
use clap::Args;
use std::path::PathBuf;

#[derive(Debug, Args)]
pub struct DiffArgs {
    /// The earlier run, or the old machine
    pub a: PathBuf,
    /// The one to hold against it
    pub b: PathBuf,
    /// With more files, name the machines and cores that differ from the median of their like
    pub more: Vec<PathBuf>,
    /// Fail if a figure changes by more than this: ipc=3, or ipc=-3 for a fall only; repeatable
    #[arg(long = "max-change", value_name = "KEY=PERCENT")]
    pub limits: Vec<ChangeLimit>,
    #[command(flatten)]
    pub format: FormatArg,
}
