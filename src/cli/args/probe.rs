//! The flags of `watch` that ask for a probe.

use crate::{
    base::units::{Nanos, SECOND, nanos, parse_duration},
    collect::ProbeRequest,
};
use anyhow::{Result, bail};
use clap::{Args, value_parser};
use std::ops::RangeInclusive;

const USUAL_PERIOD: Nanos = 1_000_000;
const PERIODS: RangeInclusive<Nanos> = 50_000..=10 * SECOND;

fn parse_period(text: &str) -> Result<Nanos, String> {
    // cyclictest and rtla take a bare number as microseconds, and our other flags as seconds.
    if text.trim().parse::<f64>().is_ok() {
        return Err("a period needs a unit, as in tick:200us or tick:1ms".into());
    }
    let period = parse_duration(text).map_err(|_| "expected a period with a unit, as in tick:200us")?;
    Some(nanos(period)).filter(|period| PERIODS.contains(period)).ok_or("a period lies between 50us and 10s".into())
}

fn parse_probe(text: &str) -> Result<ProbeRequest, String> {
    let text = text.trim().to_lowercase();
    match text.split_once(':').map_or((&*text, None), |(kind, period)| (kind, Some(period))) {
        ("tick", period) => {
            Ok(ProbeRequest::Tick { period: period.map_or(Ok(USUAL_PERIOD), parse_period)?, priority: None })
        }
        ("spin", None) => Ok(ProbeRequest::Spin),
        _ => Err("expected tick, tick:PERIOD or spin".into()),
    }
}

#[derive(Debug, Args)]
pub struct ProbeArgs {
    /// Load each CPU with a measuring thread as the workload: tick wakes each PERIOD [default: 1ms], spin never sleeps
    #[arg(long, value_name = "tick[:PERIOD]|spin", value_parser = parse_probe, conflicts_with_all = ["pid", "command", "threads"])]
    probe: Option<ProbeRequest>,
    /// The SCHED_FIFO priority of --probe tick, or 0 for SCHED_OTHER [default: 80]
    #[arg(long, value_name = "N", requires = "probe", value_parser = value_parser!(u32).range(0..=99))]
    probe_priority: Option<u32>,
}

impl ProbeArgs {
    pub fn request(&self) -> Result<Option<ProbeRequest>> {
        Ok(match (self.probe, self.probe_priority) {
            (Some(ProbeRequest::Tick { period, .. }), priority) => Some(ProbeRequest::Tick { period, priority }),
            (Some(ProbeRequest::Spin), Some(1..)) => {
                bail!("--probe spin takes no real-time priority, with which it would starve the kernel's own threads")
            }
            (probe, _) => probe,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_as_typed() {
        let tick = |period| Ok(ProbeRequest::Tick { period, priority: None });
        assert_eq!(["tick", " Tick:200us", "tick: 10 ms"].map(parse_probe), [1_000_000, 200_000, 10_000_000].map(tick));
        for (text, why) in [
            ("tick:1000", "needs a unit"),
            ("tick:", "with a unit"),
            ("tick:1us", "between"),
            ("tick:1m", "between"),
            ("spin:1ms", "expected tick"),
        ] {
            assert!(parse_probe(text).unwrap_err().contains(why), "{text}");
        }
    }

    #[test]
    fn a_spinner_is_never_real_time() {
        let spin = |priority| ProbeArgs { probe: Some(ProbeRequest::Spin), probe_priority: Some(priority) }.request();
        assert!(spin(0).is_ok() && spin(1).is_err());
    }
}
