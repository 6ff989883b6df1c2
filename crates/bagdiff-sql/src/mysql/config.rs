//! Resolves connection parameters as the `mysql` client does.

use std::path::PathBuf;
use std::time::Duration;

use crate::DatabaseLocation;
use crate::driver::{DriverError, DriverResult};
use crate::network::{Address, Settings, TlsOptions, TrustedRoots, find_home_file};

const DEFAULT_PORT: u16 = 3306;
/// `charset` has no effect.
const PARAMETERS: [&str; 12] = [
    "host",
    "port",
    "socket",
    "dbname",
    "user",
    "password",
    "charset",
    "connect_timeout",
    "ssl-mode",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
];
const VARIABLES: [(&str, &str); 4] = [
    ("host", "MYSQL_HOST"),
    ("port", "MYSQL_TCP_PORT"),
    ("socket", "MYSQL_UNIX_PORT"),
    ("password", "MYSQL_PWD"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

#[derive(Clone)]
pub(super) struct Config {
    pub address: Address,
    pub user: String,
    pub password: String,
    pub database: Option<String>,
    pub connect_timeout: Option<Duration>,
    pub ssl_mode: SslMode,
    pub tls: TlsOptions,
}

impl Config {
    pub fn resolve(location: &DatabaseLocation) -> DriverResult<Self> {
        use SslMode::*;
        let mut settings = Settings::from_url(&location.parameters, &PARAMETERS)?;
        let is_tcp_url = settings.get("port").is_some() && settings.get("socket").is_none();
        find_home_file(".my.cnf").map(|path| settings.add_section(&path, "client")).transpose()?;
        settings.add_environment(&VARIABLES);
        let user = settings.get_user()?;
        let address = match (settings.get("host").unwrap_or("localhost"), settings.get("socket")) {
            ("localhost", Some(path)) if !is_tcp_url => Address::Unix(path.into()),
            (host, _) => {
                let port = Settings::parse_port(settings.get("port").unwrap_or_default(), DEFAULT_PORT)?;
                Address::Tcp { host: host.into(), port }
            }
        };

        let modes = [
            ("DISABLED", Disabled),
            ("PREFERRED", Preferred),
            ("REQUIRED", Required),
            ("VERIFY_CA", VerifyCa),
            ("VERIFY_IDENTITY", VerifyIdentity),
        ];
        let get_path = |name| settings.get(name).map(PathBuf::from);
        let root_file = get_path("ssl-ca");
        let default_mode = if root_file.is_some() { VerifyCa } else { Preferred };
        let ssl_mode = settings.get_choice("ssl-mode", &modes)?.unwrap_or(default_mode);
        let roots = match (ssl_mode, root_file) {
            (VerifyCa | VerifyIdentity, Some(path)) => Some(TrustedRoots::File(path)),
            (VerifyIdentity, None) => Some(TrustedRoots::System),
            // Anyone can obtain a certificate from one of the system's roots.
            (VerifyCa, None) => {
                return Err(DriverError::Rejected("ssl-mode=VERIFY_CA requires ssl-ca".into()));
            }
            _ => None,
        };
        Ok(Self {
            address,
            user,
            password: settings.get("password").unwrap_or_default().into(),
            database: settings.get("dbname").map(String::from),
            connect_timeout: settings.get_connect_timeout()?,
            ssl_mode,
            tls: TlsOptions {
                roots,
                verifies_host: ssl_mode == VerifyIdentity,
                binds_channel: false,
                client_identity: get_path("ssl-cert").zip(get_path("ssl-key")),
            },
        })
    }
}
