//! The configuration file: options in TOML, under their Python names.

use std::path::{Path, PathBuf};

use bagdiff::{Error, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{OptionError, OptionValues};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigOption {
    config: Option<PathBuf>,
}

/// Adds to `values` the options of the file that their `config` option names, where they have none of their own.
/// Returns the values for each table that has a section `[tables.NAME]`.
pub(super) fn apply_config(values: &mut OptionValues) -> Result<Vec<(String, OptionValues)>, OptionError> {
    let Some(path) = values.extract::<ConfigOption>(None)?.config else { return Ok(Vec::new()) };
    let name = path.display().to_string();
    let make_error = |message: &str| OptionError::from(Error::input(&name, message));
    let mut shared = read_toml(&path, &name)?;
    let sections = match shared.remove("tables") {
        Some(Value::Object(sections)) => sections,
        Some(_) => return Err(make_error("tables must consist of sections such as [tables.orders]")),
        None => Map::new(),
    };
    if shared.contains_key("config") {
        return Err(make_error("a configuration file cannot name another one"));
    }
    let mut tables = Vec::new();
    for (table_name, section) in sections {
        let Value::Object(section) = section else {
            return Err(make_error(&format!(
                "tables.{table_name} must be a section of options, got {section}"
            )));
        };
        let mut table_values = values.clone();
        table_values.add_defaults(&name, section);
        table_values.add_defaults(&name, shared.clone());
        tables.push((table_name, table_values));
    }
    values.add_defaults(&name, shared);
    Ok(tables)
}

fn read_toml(path: &Path, name: &str) -> Result<Map<String, Value>> {
    let text = std::fs::read_to_string(path).map_err(|source| Error::Read { name: name.into(), source })?;
    toml::from_str(&text).map_err(|error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() as u64 + 1;
        Error::input_at(name, line, format!("invalid TOML: {}", error.message()))
    })
}
