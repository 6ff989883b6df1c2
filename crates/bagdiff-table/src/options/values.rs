//! Options by name, as an interface collects them, and their conversion to typed structs.

use std::cell::Cell;

use bagdiff::{Error, Side};
use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::{Map, Value};

/// For these options a side's own value adds to the shared one. For the others it replaces it.
const ADDITIVE_OPTIONS: [&str; 2] = ["where", "derive"];

/// The values of options, under their Python names. `left_key` and `right_key` set `key` for one side.
///
/// ```
/// use bagdiff_table::{OptionValues, Options};
///
/// let mut values = OptionValues::default();
/// values.set("key", "bib".into());
/// values.set("right_key", "number".into());
/// let options = Options::from_values(&mut values)?;
/// values.check_all_extracted()?;
/// assert_eq!(options.sides.map(|side| side.key), [["bib"], ["number"]]);
/// # Ok::<(), bagdiff::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct OptionValues {
    values: Vec<(String, Value)>,
    /// The name of the configuration file, and the options that are from it.
    config: (String, Vec<String>),
    /// The fields of each struct that was extracted, and the side that it was extracted for.
    extracted_fields: Vec<(Option<Side>, &'static [&'static str])>,
}

/// Why the value of an option was rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionErrorKind {
    /// There is no option of that name.
    UnknownName,
    /// The value has a type that the option does not take.
    InvalidType,
    /// The value has the right type, and is malformed or out of range.
    InvalidValue,
}

/// An error in [`OptionValues`].
#[derive(Debug)]
pub struct OptionError {
    /// The category of the error.
    pub kind: OptionErrorKind,
    /// The error, which names the option.
    pub error: Error,
}

impl From<OptionError> for Error {
    fn from(error: OptionError) -> Self {
        error.error
    }
}

impl From<Error> for OptionError {
    fn from(error: Error) -> Self {
        Self { kind: OptionErrorKind::InvalidValue, error }
    }
}

/// Returns the field that the option `name` sets for `side` alone, if it has that side's prefix.
fn strip_side(name: &str, side: Option<Side>) -> Option<&str> {
    name.strip_prefix(side?.name())?.strip_prefix('_')
}

impl OptionValues {
    /// Sets the option `name`. Null, false and an empty list select its default.
    pub fn set(&mut self, name: impl Into<String>, value: Value) {
        let name = name.into();
        self.values.retain(|entry| entry.0 != name);
        self.values.push((name, value));
    }

    /// Sets those of `defaults`, from the file `config_name`, that are not set. An option that is set for both
    /// sides also overrides a default for one.
    pub(super) fn add_defaults(&mut self, config_name: &str, defaults: Map<String, Value>) {
        let is_set = |name: &str| self.values.iter().any(|(own, value)| own == name && !value.is_null());
        let is_overridden = |name: &str| {
            is_set(name) || Side::BOTH.into_iter().filter_map(|side| strip_side(name, Some(side))).any(is_set)
        };
        let defaults: Vec<_> = defaults.into_iter().filter(|(name, _)| !is_overridden(name)).collect();
        self.config.0 = config_name.into();
        for (name, value) in defaults {
            self.config.1.push(name.clone());
            self.set(name, value);
        }
    }

    /// Creates the error for the option `name`, which the `message` continues, and names its file if it has one.
    fn make_error(&self, kind: OptionErrorKind, name: &str, message: String) -> OptionError {
        let (config_name, config_options) = &self.config;
        match config_options.iter().any(|option| option == name) {
            true => Error::input(config_name, format!("{name} {message}")).into(),
            false => OptionError { kind, error: Error::invalid_option(name, message) },
        }
    }

    /// Deserializes a struct from the options that have the names of its fields, with or without the
    /// prefix of `side`.
    ///
    /// # Errors
    ///
    /// If the struct rejects a value.
    pub fn extract<T: DeserializeOwned>(&mut self, side: Option<Side>) -> Result<T, OptionError> {
        let (fields, current_name) = (Cell::default(), Cell::default());
        let result =
            T::deserialize(FieldSelector { options: self, side, fields: &fields, name: &current_name });
        let result = result.map_err(|error| {
            let (kind, message) = match error.to_string().split_once("invalid type: ") {
                Some(("", detail)) => {
                    (OptionErrorKind::InvalidType, format!("has the wrong type: got {detail}"))
                }
                _ => (OptionErrorKind::InvalidValue, error.to_string()),
            };
            self.make_error(kind, current_name.get(), message)
        });
        let fields = fields.get();
        self.extracted_fields.push((side, fields));
        result
    }

    /// Returns the fields that are set for `side` alone.
    pub(super) fn list_side_fields(&self, side: Side) -> Vec<String> {
        let is_own = |(name, _): &&(String, Value)| {
            let used = strip_side(name, Some(side)).and_then(|field| self.find_value(field, Some(side)));
            used.is_some_and(|(used_name, _)| used_name == name)
        };
        self.values
            .iter()
            .filter(is_own)
            .filter_map(|(name, _)| strip_side(name, Some(side)))
            .map(Into::into)
            .collect()
    }

    /// Returns the name of every option that the extracted structs have.
    pub fn list_known_names(&self) -> impl Iterator<Item = String> {
        self.extracted_fields.iter().flat_map(|&(side, fields)| {
            let prefixed =
                side.into_iter().flat_map(move |side| fields.iter().map(move |field| (side, field)));
            let prefixed = prefixed.map(|(side, field)| format!("{}_{field}", side.name()));
            fields.iter().map(ToString::to_string).chain(prefixed)
        })
    }

    /// Checks that every option belongs to a struct that was extracted.
    ///
    /// # Errors
    ///
    /// If one does not, with the most similar known name.
    pub fn check_all_extracted(&self) -> Result<(), OptionError> {
        let is_known = |name: &str| {
            let has_field =
                |&(side, fields): &(_, &[&str])| fields.contains(&strip_side(name, side).unwrap_or(name));
            self.extracted_fields.iter().any(has_field)
        };
        let Some((name, _)) = self.values.iter().find(|(name, _)| !is_known(name)) else { return Ok(()) };
        let nearest = self.list_known_names().min_by_key(|known| bagdiff::distance(known, name));
        let message = format!("is not an option (the nearest is {:?})", nearest.unwrap_or_default());
        Err(self.make_error(OptionErrorKind::UnknownName, name, message))
    }

    /// Returns the name and the value of the option that sets `field` for `side`, unless it has its default.
    fn find_value(&self, field: &str, side: Option<Side>) -> Option<(&str, Value)> {
        let is_default = |value: &Value| {
            matches!(value, Value::Null | Value::Bool(false)) || value.as_array().is_some_and(Vec::is_empty)
        };
        let mut given = self.values.iter().filter(|(_, value)| !is_default(value));
        let own = given.clone().find(|(name, _)| strip_side(name, side) == Some(field));
        match (own, given.find(|(name, _)| name == field)) {
            (Some((name, own)), Some((_, shared))) if ADDITIVE_OPTIONS.contains(&field) => {
                let to_list = |value: &Value| match value {
                    Value::Array(items) => items.clone(),
                    Value::Object(entries) => entries
                        .iter()
                        .map(|(name, item)| {
                            format!("{name}={}", item.as_str().map_or(item.to_string(), String::from)).into()
                        })
                        .collect(),
                    _ => vec![value.clone()],
                };
                Some((name, [to_list(own), to_list(shared)].concat().into()))
            }
            (own, shared) => own.or(shared).map(|(name, value)| (&**name, value.clone())),
        }
    }
}

/// Gives a struct the options that have the names of its fields.
struct FieldSelector<'a, 'b> {
    options: &'a OptionValues,
    side: Option<Side>,
    /// Receives the struct's fields.
    fields: &'b Cell<&'static [&'static str]>,
    /// Receives the name of each option before its value is deserialized.
    name: &'b Cell<&'a str>,
}

impl<'de> Deserializer<'de> for FieldSelector<'_, '_> {
    type Error = serde_json::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.fields.set(fields);
        visitor.visit_map(MapDeserializer::new(fields.iter().filter_map(|&field| {
            let (name, value) = self.options.find_value(field, self.side)?;
            self.name.set(name);
            Some((field, value))
        })))
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        self.deserialize_struct("", &[], visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
