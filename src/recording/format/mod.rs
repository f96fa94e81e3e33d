//! What the bytes mean. Nothing outside this folder knows how a value is stored.

pub mod frame;
pub mod shared_table;
pub mod stored;
mod v1;
pub mod v2;
