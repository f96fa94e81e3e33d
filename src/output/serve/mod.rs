//! The page of `pmctop serve`, and its server.

pub mod http;
pub mod prometheus;
