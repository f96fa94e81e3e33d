//! The result of a watch that has limits. It is the same live and in a replay, since it rests on the traces alone.

use crate::{
    base::text::counted,
    sample::trace::Ending,
    watch::report::{Gate, LimitResult, Outcome},
};

/// `None` if there are no limits.
pub fn judge(ending: Option<&Ending>, limits: &[LimitResult]) -> Option<Gate> {
    let status = limits.iter().map(|limit| limit.status).max()?;
    if let Some(failure) = ending.and_then(Ending::command_failure) {
        return Some(Gate { status: Outcome::Fail, text: format!("the command failed ({failure})") });
    }
    let worst = counted(limits.iter().filter(|limit| limit.status == status).count() as u64, "limit");
    let text = match status {
        Outcome::Fail => format!("{worst} did not hold"),
        Outcome::Unknown => format!("{worst} could not be judged"),
        Outcome::Pass => "every limit held".into(),
    };
    Some(Gate { status, text })
}
