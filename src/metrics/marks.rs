//! The marks of some figures, as every command's JSON has them.

use super::figure::{Figure, Mark};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Flattened into an object, it is the field `marks`, which is left out if no figure has one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredMarks")]
pub struct Marks {
    #[serde(rename = "marks", skip_serializing_if = "IndexMap::is_empty")]
    by_key: IndexMap<String, Vec<Mark>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredMarks {
    marks: IndexMap<String, Vec<Mark>>,
    /// Schema 1 lists the marked keys here, and only its `stat` has `marks` too.
    estimated: Vec<String>,
}

impl From<StoredMarks> for Marks {
    fn from(StoredMarks { mut marks, estimated }: StoredMarks) -> Self {
        for key in estimated {
            marks.entry(key).or_insert(vec![Mark::Estimated]);
        }
        Self { by_key: marks }
    }
}

impl Marks {
    pub fn set(&mut self, key: &str, marks: Vec<Mark>) {
        if !marks.is_empty() {
            self.by_key.insert(key.into(), marks);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn of(&self, key: &str) -> &[Mark] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    /// The figure that a value and its key stand for.
    pub fn figure(&self, key: &str, value: f64) -> Figure {
        self.of(key).iter().fold(Figure::exact(value), |figure, mark| figure.with_mark(*mark))
    }
}
