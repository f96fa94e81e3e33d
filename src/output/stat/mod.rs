//! The result of `pmctop stat`.

mod result;
mod table;

pub(super) use result::ELAPSED;
pub use result::StatResult;
pub(super) use table::{kinds_table, main_table, title};
