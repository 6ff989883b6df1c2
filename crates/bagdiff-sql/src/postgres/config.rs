//! Resolves connection parameters as libpq does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::DatabaseLocation;
use crate::driver::{DriverError, DriverResult};
use crate::network::{Address, Settings, TlsOptions, TrustedRoots, find_home_file};

const DEFAULT_PORT: u16 = 5432;
/// Builds of libpq differ in their default directory for the socket.
const DEFAULT_HOSTS: &str = if cfg!(unix) { "/var/run/postgresql,/tmp" } else { "localhost" };

/// Each supported parameter and its environment variable. `client_encoding` has no effect.
const PARAMETERS: [(&str, &str); 17] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("client_encoding", "PGCLIENTENCODING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// One of the servers that are tried in order.
pub(super) struct Endpoint {
    pub address: Address,
    /// The name that the certificate must have.
    pub host: String,
    pub password: Option<String>,
}

pub(super) struct Config {
    pub endpoints: Vec<Endpoint>,
    pub user: String,
    pub database: String,
    pub application_name: String,
    pub options: Option<String>,
    pub connect_timeout: Option<Duration>,
    pub ssl_mode: SslMode,
    pub tls: TlsOptions,
}

impl Config {
    pub fn resolve(location: &DatabaseLocation) -> DriverResult<Self> {
        let mut settings = Settings::from_url(&location.parameters, &PARAMETERS.map(|(name, _)| name))?;
        add_service(&mut settings)?;
        settings.add_environment(&PARAMETERS);
        let user = settings.get_user()?;
        let database = settings.get("dbname").unwrap_or(&user).to_owned();
        let (ssl_mode, tls) = resolve_tls(&settings)?;

        let password_file = settings.get("passfile").map(PathBuf::from).or_else(|| find_home_file(".pgpass"));
        let password_entries = password_file.and_then(|path| read_password_file(&path)).unwrap_or_default();
        let explicit_hosts = settings.get("host").or(settings.get("hostaddr"));
        let split_list = |name| settings.get(name).unwrap_or_default().split(',').collect::<Vec<_>>();
        let (ports, host_addresses) = (split_list("port"), split_list("hostaddr"));
        let mut endpoints = Vec::new();
        for (index, host) in explicit_hosts.unwrap_or(DEFAULT_HOSTS).split(',').enumerate() {
            let port = Settings::parse_port(ports.get(index).unwrap_or(&ports[0]), DEFAULT_PORT)?;
            let address =
                match host_addresses.get(index).filter(|address| !address.is_empty()).unwrap_or(&host) {
                    directory if directory.starts_with('/') => {
                        Address::Unix(Path::new(directory).join(format!(".s.PGSQL.{port}")))
                    }
                    host => Address::Tcp { host: (*host).into(), port },
                };
            let is_default_socket = DEFAULT_HOSTS.split(',').any(|default| default == host);
            let fields =
                [if is_default_socket { "localhost" } else { host }, &port.to_string(), &database, &user];
            let password = settings
                .get("password")
                .map(String::from)
                .or_else(|| find_password(&password_entries, fields));
            endpoints.push(Endpoint { address, host: host.into(), password });
        }
        Ok(Self {
            endpoints,
            user,
            database,
            application_name: settings.get("application_name").unwrap_or("bagdiff").into(),
            options: settings.get("options").map(String::from),
            connect_timeout: settings.get_connect_timeout()?,
            ssl_mode,
            tls,
        })
    }
}

fn add_service(settings: &mut Settings) -> DriverResult<()> {
    settings.add_environment(&[("service", "PGSERVICE")]);
    let Some(service) = settings.get("service").map(String::from) else { return Ok(()) };
    match std::env::var_os("PGSERVICEFILE").map(PathBuf::from).or_else(|| find_home_file(".pg_service.conf"))
    {
        Some(path) if settings.add_section(&path, &service)? => Ok(()),
        _ => Err(DriverError::Rejected(format!(
            "the service {service:?} is not defined in PGSERVICEFILE or ~/.pg_service.conf"
        ))),
    }
}

fn resolve_tls(settings: &Settings) -> DriverResult<(SslMode, TlsOptions)> {
    use SslMode::*;
    let find_file = |name, default| settings.get(name).map(PathBuf::from).or_else(|| find_home_file(default));
    let roots = match settings.get("sslrootcert") {
        Some("system") => Some(TrustedRoots::System),
        _ => find_file("sslrootcert", ".postgresql/root.crt").map(TrustedRoots::File),
    };
    let modes = [
        ("disable", Disable),
        ("allow", Allow),
        ("prefer", Prefer),
        ("require", Require),
        ("verify-ca", VerifyCa),
        ("verify-full", VerifyFull),
    ];
    let has_system_roots = matches!(roots, Some(TrustedRoots::System));
    let mode =
        settings.get_choice("sslmode", &modes)?.unwrap_or(if has_system_roots { VerifyFull } else { Prefer });
    if has_system_roots && mode != VerifyFull {
        return Err(DriverError::Rejected("sslrootcert=system requires sslmode=verify-full".into()));
    } else if mode >= VerifyCa && roots.is_none() {
        return Err(DriverError::Rejected(
            "this sslmode requires a root certificate; set sslrootcert to its file, or to system".into(),
        ));
    }
    let bindings = [("disable", false), ("prefer", false), ("require", true)];
    let tls = TlsOptions {
        roots,
        verifies_host: mode == VerifyFull,
        binds_channel: settings.get_choice("channel_binding", &bindings)?.unwrap_or(false),
        client_identity: find_file("sslcert", ".postgresql/postgresql.crt")
            .zip(find_file("sslkey", ".postgresql/postgresql.key")),
    };
    Ok((mode, tls))
}

/// Returns the content of a password file, which is ignored if other users have access to it.
fn read_password_file(path: &Path) -> Option<String> {
    #[cfg(unix)]
    (std::os::unix::fs::MetadataExt::mode(&path.metadata().ok()?) & 0o077 == 0).then_some(())?;
    std::fs::read_to_string(path).ok()
}

/// Returns the password of the first line `host:port:database:user:password` that matches `fields`.
fn find_password(entries: &str, fields: [&str; 4]) -> Option<String> {
    entries.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut patterns, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => patterns.push(String::new()),
                '\\' => patterns.last_mut()?.push(characters.next().unwrap_or('\\')),
                _ => patterns.last_mut()?.push(character),
            }
        }
        let is_match =
            fields.iter().zip(&patterns).all(|(field, pattern)| pattern == "*" || pattern == field);
        patterns.into_iter().nth(4).filter(|_| is_match)
    })
}
