//! Reads back what pmctop stored: a recording, or the JSON of a result.

use crate::{
    base::{SCHEMA, file::read_bytes},
    compare::ChangeLimit,
    output::{
        check::CheckResult,
        diff::{Difference, StoredDifference},
        rack::HostResult,
        stat::StatResult,
    },
    recording::{Input, Reader},
    watch::Report,
};
use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value as Json;
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

pub const LARGEST_RESULT_KIB: u64 = 8192;

pub enum Stored {
    Recording(Box<Reader>),
    /// The digest is the same for every copy of the result, whatever surrounds it.
    Result {
        result: StoredResult,
        digest: u64,
    },
}

pub enum StoredResult {
    Watch(Box<Report>),
    /// With the limits of the `check --hosts` that it was a part of.
    Check(Box<CheckResult>, Vec<ChangeLimit>),
    Stat(Box<StatResult>),
    Difference(Box<Difference>),
    /// All of a `check --hosts`, or the file of one host that gave nothing.
    Hosts(Vec<HostResult>, Vec<ChangeLimit>),
}

#[derive(Deserialize)]
struct StoredHost {
    host: String,
    error: Option<String>,
    result: Option<CheckResult>,
}

impl From<StoredHost> for HostResult {
    fn from(StoredHost { host, error, result }: StoredHost) -> Self {
        Self { name: host, result: result.ok_or(error.unwrap_or_default()) }
    }
}

/// The one result in a text. A login banner, a warning of sudo or a command's output may surround it.
pub fn find_result(mut text: &str) -> Result<Json> {
    let mut result = None;
    let mut first_error = None;
    while let Some(start) = text.find('{') {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Json>();
        let value = match values.next().transpose() {
            Ok(value) => value,
            // What is whole within it, such as the first host of a rack, must not stand for all of it.
            Err(error) if error.is_eof() && result.is_none() => return Err(error).context("it is cut short"),
            Err(error) => {
                first_error.get_or_insert(error);
                None
            }
        };
        text = &text[start + values.byte_offset().max(1)..];
        if let Some(value) = value.filter(|value| value["schema"].is_u64()) {
            ensure!(result.replace(value).is_none(), "it holds more than one report");
        }
    }
    match (result, first_error) {
        (Some(result), _) => Ok(result),
        (None, Some(error)) => Err(error.into()),
        (None, None) => bail!("it holds no object with a whole number as its schema"),
    }
}

pub fn require_known_schema(result: &Json, name: &str) -> Result<()> {
    let schema = &result["schema"];
    ensure!(schema.as_u64() <= Some(SCHEMA.into()), "{name} has schema {schema}: use a newer pmctop");
    Ok(())
}

fn of_json(result: &Json) -> Result<StoredResult> {
    let has = |field| result.get(field).is_some();
    let limits = || Option::<Vec<ChangeLimit>>::deserialize(&result["limits"]).map(Option::unwrap_or_default);
    Ok(if has("audit") {
        StoredResult::Watch(Deserialize::deserialize(result)?)
    } else if has("checks") {
        StoredResult::Check(Deserialize::deserialize(result)?, limits()?)
    } else if has("hosts") {
        let hosts = Vec::<StoredHost>::deserialize(&result["hosts"])?;
        ensure!(!hosts.is_empty(), "it lists no host");
        StoredResult::Hosts(hosts.into_iter().map(HostResult::from).collect(), limits()?)
    } else if has("error") {
        StoredResult::Hosts(vec![StoredHost::deserialize(result)?.into()], Vec::new())
    } else if has("a") {
        StoredResult::Difference(Box::new(StoredDifference::deserialize(result)?.into()))
    } else {
        StoredResult::Stat(Deserialize::deserialize(result)?)
    })
}

/// Whether it is a recording or has any JSON of pmctop, even one that `read` cannot use.
pub fn is_stored(path: &Path) -> bool {
    match Input::open(path) {
        Ok(Input::Recording(_)) => true,
        Ok(Input::Other(stream)) => read_bytes(stream, path, LARGEST_RESULT_KIB)
            .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("\"schema\":")),
        Err(_) => false,
    }
}

pub fn read(path: &Path) -> Result<Stored> {
    let stream = match Input::open(path)? {
        Input::Recording(source) => return Ok(Stored::Recording(Box::new(Reader::new(source)))),
        Input::Other(stream) => stream,
    };
    let file = path.display().to_string();
    let neither = || format!("{file} is neither a recording nor the JSON of stat, check or watch (--format json)");
    let bytes = read_bytes(stream, path, LARGEST_RESULT_KIB).with_context(neither)?;
    // A banner may be in any encoding.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.trim().is_empty(), "{file} is empty, so it is neither a recording nor a result");
    let result = find_result(&text).with_context(neither)?;
    require_known_schema(&result, &file)?;
    let has = |field| result.get(field).is_some();
    ensure!(!has("files") || has("hosts"), "{file} holds only the outcome of a diff of many files: name those files");
    ensure!(!has("episodes"), "{file} holds only the summary of a recording: name that recording");
    let mut hasher = DefaultHasher::new();
    result.hash(&mut hasher);
    Ok(Stored::Result { result: of_json(&result).with_context(neither)?, digest: hasher.finish() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_a_cut_result_is_no_result() {
        let whole = r#"{"hosts": [{"result": {"schema": 2}}, {"error": "down"}], "schema": 2}"#;
        assert_eq!(find_result(&format!("a banner {{\n{whole}\n{{")).unwrap()["hosts"][1]["error"], "down");
        for length in 1..whole.len() {
            assert_eq!(find_result(&whole[..length]).unwrap_err().to_string(), "it is cut short");
        }
    }
}
