//! The options that set [`Resources`].

use std::path::PathBuf;

use bagdiff::Resources;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::deserialize;

/// The limits that the user gave. Extract it from [`OptionValues`](super::OptionValues).
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ResourceOptions {
    #[serde(deserialize_with = "parse_memory")]
    memory: Option<usize>,
    #[serde(deserialize_with = "deserialize::parse_count::<_, 1>")]
    threads: Option<usize>,
    temp_dir: Option<PathBuf>,
}

fn parse_memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let text: String = deserialize::parse_optional(deserializer)?.unwrap_or_default();
    let expected = match parse_size::Config::new().with_binary().parse_size(&text) {
        Ok(size) if size >= Resources::MIN_MEMORY as u64 => {
            return Ok(Some(usize::try_from(size).unwrap_or(usize::MAX)));
        }
        Ok(_) => format!("at least {}M", Resources::MIN_MEMORY >> 20),
        Err(_) => "a size such as 256M or 4G".into(),
    };
    Err(D::Error::custom(format!("must be {expected}, got {text}")))
}

impl From<ResourceOptions> for Resources {
    fn from(options: ResourceOptions) -> Self {
        let default = Self::default();
        Self {
            threads: options.threads.unwrap_or(default.threads),
            memory: options.memory.unwrap_or(default.memory),
            temp_dir: options.temp_dir,
            ..default
        }
    }
}
