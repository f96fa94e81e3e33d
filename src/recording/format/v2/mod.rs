//! Writes and reads format 2. It grows without a new version, because a reader skips what it does not know.
//!
//! - A context and a watch's set-up are JSON, by the names of their fields. A new field needs `#[serde(default)]`, and
//!   a renamed one `#[serde(rename)]` with its old name.
//! - Samples and traces are bytes, in the order that `layout` and `task_tables` list.

mod budget;
mod differences;
mod events;
mod layout;
mod packed;
mod samples;
mod task_tables;
mod wire;

use crate::sample::trace::WatchSetup;
pub use budget::within_budget;
pub use samples::Packed;
use serde_json::Value as Json;
#[cfg(test)]
pub use wire::FieldWriter;
pub use wire::Wire;

/// The limits that were set in a watch's JSON, and that did not reach `setup` because this pmctop lacks them.
pub fn unknown_limits(json: &[u8], setup: &WatchSetup) -> serde_json::Result<Vec<String>> {
    let recorded: Json = serde_json::from_slice(json)?;
    let known = serde_json::to_value(&setup.limits)?;
    let mut unknown = Vec::new();
    for (name, value) in recorded["limits"].as_object().into_iter().flatten() {
        let is_unset = matches!(value, Json::Null | Json::Bool(false)) || value.as_array().is_some_and(Vec::is_empty);
        if !is_unset && known.get(name).is_none() {
            unknown.push(name.clone());
        }
    }
    Ok(unknown)
}
