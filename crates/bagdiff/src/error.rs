//! Errors that carry data. They name no flag: each interface formats the options of an [`ErrorHint`].

use std::io;
use std::path::PathBuf;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason that an operation has no result.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.format_message(&format_rust_option))]
#[non_exhaustive]
pub enum Error {
    /// An input could not be opened or read.
    Read {
        /// The name of the input.
        name: String,
        /// The underlying error.
        source: io::Error,
    },
    /// An input is malformed, is ambiguous or exceeds a limit.
    Input {
        /// The name of the input.
        name: String,
        /// The line number, from 1.
        line: Option<u64>,
        /// What was expected and what was found.
        message: String,
        /// How to correct it.
        hint: Option<ErrorHint>,
    },
    /// A record does not fit a schema that was inferred from the first records.
    SchemaMismatch {
        /// The name of the input.
        name: String,
        /// The line number, from 1.
        line: u64,
        /// The field, its type and the inferred type.
        message: String,
    },
    /// An option is invalid, or conflicts with another option or with the inputs.
    Usage {
        /// The option that `message` is about, by its field name.
        option: Option<String>,
        /// What was expected and what was found.
        message: String,
        /// How to correct it.
        hint: Option<ErrorHint>,
    },
    /// Two passes over the same input returned different records.
    InputChanged,
    /// A temporary file could not be created, written or read.
    Spill {
        /// The directory for temporary files.
        directory: PathBuf,
        /// The underlying error.
        source: io::Error,
    },
    /// The result could not be written.
    Output(#[source] io::Error),
    /// [`Progress::cancel`](crate::Progress::cancel) was called.
    Cancelled,
}

/// Formats an option, given its field name and perhaps a value, in the syntax of one interface.
pub type OptionFormatter<'a> = &'a dyn Fn(&str, Option<&str>) -> String;

fn format_rust_option(name: &str, value: Option<&str>) -> String {
    value.map_or_else(|| format!("`{name}`"), |value| format!("`{name}: {value}`"))
}

impl Error {
    /// Creates an error about the input `name` as a whole.
    pub fn input(name: &str, message: impl ToString) -> Self {
        Self::Input { name: name.to_owned(), line: None, message: message.to_string(), hint: None }
    }

    /// Creates an error about one `line` of the input `name`.
    pub fn input_at(name: &str, line: u64, message: impl ToString) -> Self {
        Self::Input { name: name.to_owned(), line: Some(line), message: message.to_string(), hint: None }
    }

    /// Creates the error for a record of more than [`Batch::MAX_BYTES`](crate::Batch::MAX_BYTES).
    pub fn record_too_long(name: &str, line: Option<u64>) -> Self {
        let message = "a record is longer than the limit of 1 GiB".into();
        Self::Input { name: name.to_owned(), line, message, hint: None }
    }

    /// Creates an error about the arguments as a whole.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage { option: None, message: message.into(), hint: None }
    }

    /// Creates an error about `option`. The `message` continues its name, as in "must be at least 32M, got 1M".
    pub fn invalid_option(option: &str, message: impl ToString) -> Self {
        Self::Usage { option: Some(option.to_owned()), message: message.to_string(), hint: None }
    }

    /// Attaches `new_hint` to an [`Input`](Self::Input) or [`Usage`](Self::Usage) error.
    #[must_use]
    pub fn with_hint(mut self, new_hint: impl Into<ErrorHint>) -> Self {
        if let Self::Input { hint, .. } | Self::Usage { hint, .. } = &mut self {
            *hint = Some(new_hint.into());
        }
        self
    }

    /// Returns the complete message, with each option formatted by `format_option`.
    pub fn format_message(&self, format_option: OptionFormatter<'_>) -> String {
        let format_hint = |hint: &Option<ErrorHint>| {
            hint.as_ref().map(|hint| format!("; {}", hint.format(format_option))).unwrap_or_default()
        };
        match self {
            Self::Read { name, source } => format!("{name}: {source}"),
            Self::Input { name, line, message, hint } => {
                let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
                format!("{name}{line}: {message}{}", format_hint(hint))
            }
            Self::SchemaMismatch { name, line, message } => format!("{name}, line {line}: {message}"),
            Self::Usage { option, message, hint } => {
                let option = option.as_ref().map(|name| format_option(name, None) + " ").unwrap_or_default();
                format!("{option}{message}{}", format_hint(hint))
            }
            Self::InputChanged => {
                "an input changed while it was being read; run again when no process is writing to it".into()
            }
            Self::Spill { directory, source } => format!(
                "cannot use a temporary file in {}: {source}{}",
                directory.display(),
                format_hint(&Some("choose another directory with `temp_dir`, or increase `memory`".into()))
            ),
            Self::Output(source) => format!("cannot write the result: {source}"),
            Self::Cancelled => "cancelled".into(),
        }
    }
}

/// Advice that refers to options.
///
/// In its template, `` `name` `` is an option by its field name, `` `name=value` `` is an option with a value
/// (`true` for a flag), and each `{}` is the next argument. Arguments are never parsed.
///
/// ```
/// let hint = bagdiff::ErrorHint::new("set `header_row={}`, or `no_header=true`", [3]);
/// let format_keyword = |name: &str, value: Option<&str>| format!("{name}={}", value.unwrap_or_default());
/// assert_eq!(hint.format(&format_keyword), "set header_row=3, or no_header=true");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorHint {
    template: &'static str,
    arguments: Vec<String>,
}

impl ErrorHint {
    /// Creates a hint from a `template` and one argument for each `{}` in it.
    pub fn new(template: &'static str, arguments: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { template, arguments: arguments.into_iter().map(|argument| argument.to_string()).collect() }
    }

    /// Returns the hint as text, with each option formatted by `format_option`.
    pub fn format(&self, format_option: OptionFormatter<'_>) -> String {
        let mut arguments = self.arguments.iter();
        let mut substitute = |template: &str| {
            let mut literals = template.split("{}");
            let first = literals.next().unwrap_or_default().to_owned();
            literals.fold(first, |text, literal| text + arguments.next().map_or("", String::as_str) + literal)
        };
        let format_segment = |(index, segment): (usize, &str)| match segment.split_once('=') {
            _ if index.is_multiple_of(2) => substitute(segment),
            Some((name, value)) => format_option(&substitute(name), Some(&substitute(value))),
            None => format_option(&substitute(segment), None),
        };
        self.template.split('`').enumerate().map(format_segment).collect()
    }
}

impl From<&'static str> for ErrorHint {
    fn from(template: &'static str) -> Self {
        Self { template, arguments: Vec::new() }
    }
}
