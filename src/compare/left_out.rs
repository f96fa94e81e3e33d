//! The files among many that are named and not compared.

use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct LeftOut {
    pub unread: Vec<Unread>,
    /// Copies of one result would outvote the other machines.
    pub duplicates: Vec<Duplicate>,
}

#[derive(Debug, Serialize)]
pub struct Unread {
    pub file: String,
    /// It names the file too.
    pub error: String,
}

#[derive(Debug, Serialize)]
pub struct Duplicate {
    pub file: String,
    /// The earlier file with the same contents.
    pub of: String,
}
