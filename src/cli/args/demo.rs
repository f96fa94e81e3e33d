//! The flags of `demo`.

use super::common::DisplayArgs;
use crate::recording::Demo;
use clap::Args;

#[derive(Debug, Args)]
pub struct DemoArgs {
    /// The recording to begin with; the key d goes on to the next
    #[arg(default_value = "hot-core", ignore_case = true)]
    pub name: Demo,
    #[command(flatten)]
    pub display: DisplayArgs,
}
