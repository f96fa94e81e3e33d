//! Exit statuses, and the errors that choose one. Any other error is bad usage or input.

use std::{fmt, io};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status(pub u8);

impl Status {
    /// All that was asked for was done, and any limit held.
    pub const FINE: Self = Self(0);
    /// A limit was broken, or a check failed.
    pub const FAILED: Self = Self(1);
    pub const BAD_INPUT: Self = Self(2);
    /// The request was fine, and this machine cannot answer it.
    pub const UNMEASURABLE: Self = Self(3);

    /// Of two gates together: a failure outweighs a doubt, and a doubt a pass.
    pub fn or_worse(self, other: Self) -> Self {
        if self == Self::FINE || other == Self::FAILED { other } else { self }
    }

    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<StatusError>().map_or(Self::BAD_INPUT, |error| error.status)
    }
}

#[derive(Debug)]
struct StatusError {
    status: Status,
    message: String,
}

impl fmt::Display for StatusError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for StatusError {}

pub fn with_status(status: Status, message: impl Into<String>) -> anyhow::Error {
    StatusError { status, message: message.into() }.into()
}

/// The request was fine, and this machine cannot answer it.
pub fn unmeasurable(message: impl Into<String>) -> anyhow::Error {
    with_status(Status::UNMEASURABLE, message)
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
