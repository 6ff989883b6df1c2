//! A connection that tables share, and the conversion of its errors.

use std::sync::Mutex;

use bagdiff::{Error, Result, lock};

use crate::driver::{CancelToken, Connection, DriverError, DriverResult};
use crate::{DatabaseLocation, Dialect};

/// Runs one request at a time on a connection, until that fails.
pub(crate) struct Session(Mutex<Result<Box<dyn Connection>, String>>);

impl Session {
    /// Connects, and begins the snapshot.
    pub fn connect(location: &DatabaseLocation, token: &CancelToken) -> Result<Self> {
        let connection = match location.dialect() {
            #[cfg(feature = "postgres")]
            Dialect::Postgres => crate::postgres::connect(location, token),
            #[cfg(feature = "mysql")]
            Dialect::Mysql => crate::mysql::connect(location, token),
            #[cfg(feature = "sqlite")]
            Dialect::Sqlite => crate::sqlite::connect(location),
            #[allow(unreachable_patterns, reason = "reachable if a driver is compiled out")]
            dialect => {
                let feature = match dialect {
                    Dialect::Postgres => "postgres",
                    Dialect::Mysql => "mysql",
                    Dialect::Sqlite => "sqlite",
                };
                Err(DriverError::Rejected(format!(
                    "support for this database was compiled out; build bagdiff with the Cargo feature \"{feature}\""
                )))
            }
        };
        let connection = connection.map_err(|error| convert_error(error, location.name(), token))?;
        Ok(Self(Mutex::new(Ok(connection))))
    }

    /// Runs `request`, whose errors are about the input `name`.
    pub fn run<T>(
        &self,
        name: &str,
        token: &CancelToken,
        request: impl FnOnce(&mut dyn Connection) -> DriverResult<T>,
    ) -> Result<T> {
        let mut state = lock(&self.0);
        let connection = match &mut *state {
            _ if token.is_cancelled() => return Err(Error::Cancelled),
            Ok(connection) => connection,
            Err(cause) => return Err(Error::input(name, format!("the connection failed earlier: {cause}"))),
        };
        let result = connection.set_cancel_token(token).and_then(|()| request(&mut **connection));
        if let Err(DriverError::Io(cause)) = &result {
            *state = Err(cause.to_string());
        }
        // A cancelled query can succeed with a wrong result, as MySQL's `SLEEP` does.
        match result {
            Ok(_) if token.is_cancelled() => Err(Error::Cancelled),
            result => result.map_err(|error| convert_error(error, name, token)),
        }
    }
}

fn convert_error(error: DriverError, name: &str, token: &CancelToken) -> Error {
    match error {
        _ if token.is_cancelled() => Error::Cancelled,
        DriverError::Io(source) => Error::Read { name: name.into(), source },
        DriverError::Rejected(message) => Error::input(name, message),
    }
}
