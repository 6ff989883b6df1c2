//! Rejects a reading option that would have no effect.

use bagdiff::{Error, Result};

use super::{Format, ReadOptions};

/// What determines the reading options that an input has.
#[derive(Clone, Copy, Debug, Default)]
pub struct InputKind {
    /// `None` if the input is not read from files.
    pub format: Option<Format>,
    /// The input is a Delta Lake table.
    pub is_delta: bool,
}

/// A class of inputs: its description, and a test of membership.
type Scope = (&'static str, fn(InputKind) -> bool);

const FILES: Scope = ("files", |kind| kind.format.is_some() && !kind.is_delta);
const TEXT: Scope = ("text files", |kind| kind.format.is_some_and(Format::is_text));
const CSV: Scope = ("CSV files", |kind| matches!(kind.format, Some(Format::Csv | Format::Tsv)));
const JSON: Scope = ("JSON files", |kind| matches!(kind.format, Some(Format::Json | Format::JsonLines)));
const WORKBOOKS: Scope = ("workbooks", |kind| kind.format.is_some_and(Format::is_workbook));
const GRIDS: Scope = ("CSV files and workbooks", |kind| CSV.1(kind) || WORKBOOKS.1(kind));
const LINES_AND_GRIDS: Scope =
    ("lines, CSV files and workbooks", |kind| kind.format == Some(Format::Lines) || GRIDS.1(kind));
const DELTA: Scope = ("Delta Lake tables", |kind| kind.is_delta);

impl ReadOptions {
    /// Iterates over the name and the scope of each option that is set and depends on the format.
    fn iter_scopes(&self) -> impl Iterator<Item = (&'static str, Scope)> {
        let options = [
            ("input", self.format.is_some(), FILES),
            ("encoding", self.encoding.is_some(), TEXT),
            ("delimiter", self.delimiter.is_some(), CSV),
            ("quote", self.quote.is_some(), CSV),
            ("escape", self.escape.is_some(), CSV),
            ("null", self.null.is_some(), CSV),
            ("sheet", self.sheet.is_some(), WORKBOOKS),
            ("header_row", self.header_row.is_some(), GRIDS),
            ("no_header", self.no_header, GRIDS),
            ("skip_footer", self.skip_footer > 0, GRIDS),
            ("json_path", self.json_path.is_some(), JSON),
            ("keep_blank", self.keep_blank, LINES_AND_GRIDS),
            ("table_version", self.table_version.is_some(), DELTA),
        ];
        options.into_iter().filter(|option| option.1).map(|(name, _, scope)| (name, scope))
    }

    /// Checks that each option that is set applies to one of `inputs`, which are the left and the right, or any
    /// number that have the same options.
    ///
    /// # Errors
    /// Fails if an option applies to no input that has it, or is [specific](Self::side_specific) to an input
    /// that it does not apply to.
    pub fn check_applicable(inputs: &[(InputKind, &Self)]) -> Result<()> {
        for (&(kind, options), side) in inputs.iter().zip(bagdiff::Side::BOTH) {
            for (name, (description, applies_to)) in options.iter_scopes() {
                let is_specific = |options: &Self| options.side_specific.iter().any(|other| other == name);
                let is_used_by = |&(kind, other): &(InputKind, &Self)| {
                    applies_to(kind)
                        && !is_specific(other)
                        && other.iter_scopes().any(|option| option.0 == name)
                };
                let (option, reason) = match is_specific(options) {
                    _ if applies_to(kind) => continue,
                    false if inputs.iter().any(is_used_by) => continue,
                    false => (name.to_owned(), "no input is one".to_owned()),
                    true => {
                        (format!("{}_{name}", side.name()), format!("the {} input is not one", side.name()))
                    }
                };
                return Err(Error::invalid_option(
                    &option,
                    format!("applies only to {description}, and {reason}"),
                )
                .with_hint("remove it, or name the format with `input`"));
            }
        }
        Ok(())
    }
}
