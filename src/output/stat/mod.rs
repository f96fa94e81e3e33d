//! The result of `pmctop stat`.

mod result;
mod table;

pub use result::StatResult;
