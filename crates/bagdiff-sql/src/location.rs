//! Recognizes database inputs, and names them without their secrets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bagdiff::{Error, Result};
use percent_encoding::percent_decode_str;

use crate::Dialect;

const SQLITE_EXTENSIONS: [&str; 4] = ["db", "db3", "sqlite", "sqlite3"];

/// The URL of a database on a server, or the path of a SQLite file.
#[derive(Clone, PartialEq, Eq)]
pub struct DatabaseLocation {
    dialect: Dialect,
    name: String,
    path: Option<PathBuf>,
    /// The decoded components of a URL, as `user`, `password`, `host`, `port` and `dbname`, and its parameters.
    /// Several hosts or ports are separated by commas.
    pub(crate) parameters: BTreeMap<String, String>,
}

impl DatabaseLocation {
    /// Returns the database that `input` names, or `None` if it names something else.
    ///
    /// # Errors
    /// Fails if `input` is a malformed database URL. The message has no part of it, since any may be a password.
    pub fn parse(input: &Path) -> Result<Option<Self>> {
        let text = input.to_string_lossy();
        let Some((scheme, rest)) = text.split_once("://") else {
            let extension = input.extension().unwrap_or_default();
            let is_sqlite = SQLITE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known));
            return Ok((is_sqlite && !input.is_dir()).then(|| Self {
                dialect: Dialect::Sqlite,
                name: text.into_owned(),
                path: Some(input.into()),
                parameters: BTreeMap::new(),
            }));
        };
        // JDBC writes `jdbc:mysql:`, and SQLAlchemy `mysql+pymysql:`.
        let scheme = scheme.to_ascii_lowercase();
        let scheme = scheme.trim_start_matches("jdbc:").split('+').next().unwrap_or_default();
        let dialect = match scheme {
            "postgresql" | "postgres" => Dialect::Postgres,
            "mysql" | "mariadb" => Dialect::Mysql,
            _ => return Ok(None),
        };
        let (name, parameters) = parse_url(rest).ok_or_else(|| {
            Error::usage(format!(
                "a {scheme} URL must have the form {scheme}://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with \
                 any @, /, ? or % inside a component percent-encoded"
            ))
        })?;
        Ok(Some(Self { dialect, name: format!("{scheme}://{name}"), path: None, parameters }))
    }

    /// Returns the name for messages and reports. It has no password and no parameters.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the kind of database.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Returns the path of a SQLite file.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}

impl std::fmt::Debug for DatabaseLocation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("DatabaseLocation").field(&self.name).finish()
    }
}

/// Parses what follows the scheme, and returns its public part and its components.
fn parse_url(url: &str) -> Option<(String, BTreeMap<String, String>)> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (authority, database) = address.split_once('/').unwrap_or((address, ""));
    let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    // An unescaped `/` or `?` in a password moves the rest of it, and the `@`, into a later component.
    if database.contains('@') || credentials.is_empty() && hosts.contains(':') && query.contains('@') {
        return None;
    }
    let (mut host_names, mut ports) = (Vec::new(), Vec::new());
    for host in hosts.split(',') {
        let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
        (port.is_empty() || port.parse::<u16>().is_ok()).then_some(())?;
        host_names.push(name.trim_matches(['[', ']']));
        ports.push(port);
    }
    let (host, port) = (host_names.join(","), ports.join(","));
    let components =
        [("user", user), ("password", password), ("host", &host), ("port", &port), ("dbname", database)];
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
    let decode = |text| percent_decode_str(text).decode_utf8().ok().map(String::from);
    let mut parameters = BTreeMap::new();
    for pair in components.into_iter().filter(|(_, value)| !value.is_empty()).map(Some).chain(pairs) {
        let (name, value) = pair?;
        parameters.insert(decode(name)?, decode(value)?);
    }
    let separator = if user.is_empty() { "" } else { "@" };
    Some((format!("{user}{separator}{hosts}/{database}"), parameters))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(input: &str) -> Result<Option<DatabaseLocation>> {
        DatabaseLocation::parse(input.as_ref())
    }

    #[test]
    fn the_name_has_no_secret() {
        for (url, expected) in [
            ("postgres://app:hunter2@db:5433/shop?sslmode=require", "postgres://app@db:5433/shop"),
            ("postgresql://db/shop?user=app&password=hunter2", "postgresql://db/shop"),
            ("mysql+pymysql://app:p@hunter2@[::1]/shop", "mysql://app@[::1]/shop"),
            ("jdbc:mariadb://app:hunter2#@db/shop", "mariadb://app@db/shop"),
        ] {
            let location = parse(url).unwrap().unwrap();
            assert_eq!(location.name(), expected);
            assert!(!format!("{location:?}").contains("hunter2"));
            assert!(location.parameters["password"].contains("hunter2"));
        }
    }

    #[test]
    fn a_malformed_url_is_not_repeated() {
        for password in ["hunter2/x", "hunter2?x", "12/hunter2", "12?hunter2=x", "a@hunter2/x"] {
            let error = parse(&format!("mysql://app:{password}@db/shop")).unwrap_err();
            assert!(!error.to_string().contains("hunter2"));
        }
        assert!(parse("postgres://app:hunter2").is_err());
    }

    #[test]
    fn components_are_decoded() {
        let location = parse("postgresql://a%40b:p%2Fq@%2Ftmp,[::1]:7/my%20db").unwrap().unwrap();
        let values: Vec<_> = location.parameters.values().collect();
        assert_eq!(values, ["my db", "/tmp,::1", "p/q", ",7", "a@b"]);
    }

    #[test]
    fn only_databases_are_recognized() {
        assert_eq!(parse("data/Shop.SQLITE3").unwrap().unwrap().dialect(), Dialect::Sqlite);
        for input in ["orders.csv", "db", "-", "s3://lake/shop.db"] {
            assert!(parse(input).unwrap().is_none());
        }
    }
}
