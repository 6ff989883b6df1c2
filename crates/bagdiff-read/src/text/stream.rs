//! What the layers of a text stream share.

use std::io::{self, Read};

use bagdiff::ErrorHint;

pub(super) const BUFFER_BYTES: usize = 64 << 10;

pub(super) type ByteStream = Box<dyn Read + Send>;

/// An error in the content of a stream. Every other [`io::Error`] comes from the storage.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct DataError {
    pub message: String,
    pub hint: ErrorHint,
}

impl DataError {
    pub fn wrap(message: String, hint: ErrorHint) -> io::Error {
        io::Error::other(Self { message, hint })
    }
}

pub(super) fn format_mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
