//! The crate's error type.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// An argument is invalid. The message gives the parameter, its value and the remedy.
    Invalid(String),
    OutOfMemory,
    /// The caller requested cancellation.
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invalid(message) => message,
            Self::OutOfMemory => "not enough memory for this table; use fewer rows or columns",
            Self::Interrupted => "interrupted",
        })
    }
}

impl std::error::Error for Error {}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

/// Evaluates to `Ok(())` if the condition is true, and otherwise to `Error::Invalid` with the
/// formatted message.
macro_rules! check_argument {
    ($condition:expr, $($message:tt)+) => {
        if $condition { Ok(()) } else { Err($crate::error::Error::Invalid(format!($($message)+))) }
    };
}
pub(crate) use check_argument;
