//! `stat --vs`: two commands in turn.

use super::series::Series;
use crate::{
    base::{
        error::{Status, with_status},
        text::counted,
    },
    cli::args::StatArgs,
    compare::{self, Pairs, Side, mixed_order},
    output::stat::StatResult,
    sample::{Context, StatRun},
};
use anyhow::Result;
use std::{ffi::OsString, slice};

pub struct Versus {
    pub sides: [Side; 2],
    pub pairs: Pairs,
    /// Of the run that failed or was cut short, which is the last.
    pub status: Status,
}

type Commands<'a> = [&'a [OsString]; 2];

/// Why no more pairs follow.
struct Stop {
    status: Status,
    reason: String,
}

fn title(command: &[OsString]) -> String {
    command.join(" ".as_ref()).to_string_lossy().into_owned()
}

/// The runs of A and of B, in whichever order they were made.
fn run_pair(series: &mut Series, commands: Commands, b_is_first: bool) -> Result<Result<Vec<StatRun>, Stop>> {
    let mut runs = Vec::new();
    for side in [b_is_first, !b_is_first].map(usize::from) {
        let (run, status) = series.run_command(commands[side])?;
        if status != Status::FINE {
            let reason = format!("'{}' ended with status {}", title(commands[side]), status.0);
            return Ok(Err(Stop { status, reason }));
        } else if series.is_over() {
            return Ok(Err(Stop { status: Status::UNMEASURABLE, reason: "the runs were interrupted".into() }));
        }
        runs.push(run);
    }
    runs.rotate_left(usize::from(b_is_first));
    Ok(Ok(runs))
}

fn side(context: &Context, runs: &[StatRun], command: &[OsString]) -> Result<Side> {
    let mut summary = StatResult::of_runs(context, runs, title(command))?.summary();
    summary.note = Some(counted(runs.len() as u64, "run"));
    Ok(Side { file: title(command), summary })
}

impl Versus {
    pub fn run(mut series: Series, context: &Context, commands: Commands, args: &StatArgs) -> Result<Self> {
        let warmup = vec![false; args.warmup as usize];
        let order = warmup.iter().copied().chain(mixed_order(args.runs as usize, &mut fastrand::Rng::new()));
        let mut runs = [Vec::new(), Vec::new()];
        let mut pairs = Pairs::default();
        let mut stop = None;
        for (index, b_is_first) in order.enumerate() {
            let pair = match run_pair(&mut series, commands, b_is_first)? {
                Ok(_) if index < warmup.len() => continue,
                Ok(pair) => pair,
                Err(Stop { status, reason }) if index <= warmup.len() => {
                    return Err(with_status(status, format!("{reason}, so nothing was compared")));
                }
                Err(reason) => {
                    stop = Some(reason);
                    break;
                }
            };
            let alone = |at: usize| side(context, slice::from_ref(&pair[at]), commands[at]);
            let [a, b] = [alone(0)?, alone(1)?];
            pairs.add(a.summary.lines.iter().filter_map(|line| {
                Some((line.key.as_str(), [line.value.value()?, b.summary.line(&line.key)?.value.value()?]))
            }));
            // A mistyped key should not wait for all the runs.
            compare::require_known_keys(&args.limits, &[a, b])?;
            for (own, run) in runs.iter_mut().zip(pair) {
                own.push(run);
            }
        }
        let mut sides = [side(context, &runs[0], commands[0])?, side(context, &runs[1], commands[1])?];
        for side in &mut sides {
            side.summary.flaw = stop.as_ref().map(|stop| stop.reason.clone());
        }
        Ok(Self { sides, pairs, status: stop.map_or(Status::FINE, |stop| stop.status) })
    }
}
