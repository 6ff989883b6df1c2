//! What the clients of database servers share.
//!
//! The clients speak the wire protocols directly, so that a row is copied once, from the socket's buffer to the
//! spool, with no allocation and no decoding on the connection's thread.

mod settings;
mod socket;
mod tls;

pub(crate) use settings::{Settings, find_home_file};
pub(crate) use socket::{Address, CANCEL_TIMEOUT, Socket, make_protocol_error};
pub(crate) use tls::{TlsOptions, TrustedRoots};
