//! What `pmctop topology` prints.

mod json;
mod tree;
