//! Connection parameters from a URL, option files and environment variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::driver::{DriverError, DriverResult};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Parameters by name. The first value that is set for a name is kept.
#[derive(Default)]
pub(crate) struct Settings(BTreeMap<String, String>);

/// Clients and URL dialects spell one name as `ssl-mode`, `ssl_mode` and `sslMode`.
fn normalize_name(name: &str) -> String {
    name.trim().replace(['-', '_'], "").to_ascii_lowercase()
}

/// Returns the path of `name` in the user's home directory, if that file exists.
pub(crate) fn find_home_file(name: &str) -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(name)).filter(|path| path.is_file())
}

impl Settings {
    /// Fails if a parameter is not one of `known_names`, since ignoring it could weaken the connection.
    pub fn from_url(parameters: &BTreeMap<String, String>, known_names: &[&str]) -> DriverResult<Self> {
        let mut settings = Self::default();
        for (name, value) in parameters {
            if !known_names.iter().any(|known| normalize_name(known) == normalize_name(name)) {
                let known_names = known_names.join(", ");
                return Err(DriverError::Rejected(format!(
                    "the URL parameter {name:?} is not one of: {known_names}"
                )));
            }
            settings.set_default(name, value);
        }
        Ok(settings)
    }

    fn set_default(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.0.entry(normalize_name(name)).or_insert_with(|| value.into());
        }
    }

    /// Adds the entries of `[section]` in the INI file at `path`, and returns whether it has that section.
    pub fn add_section(&mut self, path: &Path, section: &str) -> DriverResult<bool> {
        let text = std::fs::read_to_string(path)
            .map_err(|error| DriverError::Rejected(format!("cannot read {}: {error}", path.display())))?;
        let (mut is_inside, mut has_section, mut entries) = (false, false, Vec::new());
        for line in text.lines().map(str::trim) {
            if let Some(name) = line.strip_prefix('[') {
                is_inside = name.strip_suffix(']') == Some(section);
                has_section |= is_inside;
            } else if is_inside && let Some((name, value)) = line.split_once('=') {
                let value = value.trim();
                let unquote = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
                entries.push((name, unquote('"').or(unquote('\'')).unwrap_or(value)));
            }
        }
        // A later entry overrides an earlier one.
        entries.into_iter().rev().for_each(|(name, value)| self.set_default(name, value));
        Ok(has_section)
    }

    /// Adds each parameter whose environment variable is set.
    pub fn add_environment(&mut self, names_and_variables: &[(&str, &str)]) {
        for (name, variable) in names_and_variables {
            self.set_default(name, &std::env::var(variable).unwrap_or_default());
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&normalize_name(name)).map(String::as_str)
    }

    /// Returns the `choices` entry that the parameter `name` selects, in any letter case.
    pub fn get_choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> DriverResult<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match choices.iter().find(|(choice, _)| normalize_name(choice) == normalize_name(value)) {
            Some(&(_, choice)) => Ok(Some(choice)),
            None => {
                let choices = choices.iter().map(|(choice, _)| *choice).collect::<Vec<_>>().join(", ");
                Err(DriverError::Rejected(format!("{name} must be one of {choices}, got {value:?}")))
            }
        }
    }

    /// Returns the user, who is by default the user of the operating system.
    pub fn get_user(&mut self) -> DriverResult<String> {
        self.add_environment(&[("user", "USER"), ("user", "LOGNAME"), ("user", "USERNAME")]);
        let user = self.get("user").map(String::from);
        user.ok_or_else(|| DriverError::Rejected("the URL has no user; write USER@ before the host".into()))
    }

    /// Returns `connect_timeout`, which is in seconds and disabled by 0.
    pub fn get_connect_timeout(&self) -> DriverResult<Option<Duration>> {
        let Some(text) = self.get("connect_timeout") else { return Ok(Some(DEFAULT_CONNECT_TIMEOUT)) };
        let seconds: u32 = text.parse().map_err(|_| {
            DriverError::Rejected(format!("connect_timeout must be a number of seconds, got {text:?}"))
        })?;
        Ok((seconds > 0).then(|| Duration::from_secs(seconds.into())))
    }

    /// Parses a port number, which is `default` if `text` is empty.
    pub fn parse_port(text: &str, default: u16) -> DriverResult<u16> {
        let port = if text.is_empty() { Ok(default) } else { text.parse() };
        port.map_err(|_| DriverError::Rejected(format!("port must be a number below 65536, got {text:?}")))
    }
}
