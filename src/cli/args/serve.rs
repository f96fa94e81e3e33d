//! The flags of `serve`.

use super::{common::SamplingArgs, monitor::SharingArgs};
use crate::machine::CpuChoice;
use clap::{Args, builder::NonEmptyStringValueParser};

#[derive(Debug, Args)]
pub struct ServeArgs {
    /// An address and port; a port alone means loopback, and :PORT every address
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9761")]
    pub listen: String,
    #[command(flatten)]
    pub sampling: SamplingArgs,
    #[command(flatten)]
    pub sharing: SharingArgs,
    /// Also export the intrusions, preemptions and wake-up latency of these CPUs, or of the isolated ones
    #[arg(long, value_name = "CPUS", allow_hyphen_values = true)]
    pub watch: Option<CpuChoice>,
    /// The watched workload is this thread [default: a real-time process, or whichever holds each CPU longest]
    #[arg(long = "thread", value_name = "NAME|TID", requires = "watch", value_parser = NonEmptyStringValueParser::new())]
    pub threads: Vec<String>,
    /// An expected visitor of the watched CPUs, which is no intrusion; repeatable, and NAME may end in *
    #[arg(long = "allow", value_name = "NAME", requires = "watch", value_parser = NonEmptyStringValueParser::new())]
    pub allowed: Vec<String>,
}
