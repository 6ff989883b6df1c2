//! Opens a file with what the key and the other side show about its format and its header.

use bagdiff::{Error, ErrorHint, PerSide, Resources, Result, Side};
use bagdiff_read::{CachedTable, Format, HeaderMode, Input, InputKind, ReadOptions, Table, TableSchema};

use super::database::OpenTable;
use crate::encoding::normalize::Normalization;
use crate::options::Options;

/// Opens the files of a comparison.
pub(super) struct FileOpener<'a> {
    /// `None` for a side that is not read from files.
    pub inputs: PerSide<Option<&'a Input>>,
    /// The results of [`Input::detect_format`].
    pub formats: PerSide<Option<Format>>,
    pub options: &'a Options,
    pub resources: &'a Resources,
}

impl FileOpener<'_> {
    /// Fails if a reading option would have no effect.
    pub fn check_options(&self) -> Result<()> {
        let Options { sides, loose, column_loose, total, .. } = self.options;
        let rules: Normalization = column_loose.iter().map(|(_, rules)| *rules).chain([*loose]).collect();
        let parses_numbers = rules.to_cell_rules().contains(Normalization::NUMBERS)
            || !total.is_empty()
            || sides.iter().any(|side| !side.derive.is_empty());
        if !parses_numbers && sides.iter().any(|side| side.read.decimal_mark.is_some()) {
            return Err(Error::invalid_option(
                "decimal_mark",
                "has no effect while numbers are compared as text",
            )
            .with_hint("set `loose=numbers`"));
        }
        let get_kind = |side: Side, input: &Input| {
            let inherited =
                self.formats[side.other()].filter(|format| !input.is_rereadable() && format.is_text());
            InputKind {
                format: self.formats[side].or(inherited).or(Some(Format::Lines)),
                is_delta: input.is_delta(),
            }
        };
        ReadOptions::check_applicable(&Side::BOTH.map(|side| {
            (self.inputs[side].map(|input| get_kind(side, input)).unwrap_or_default(), &sides[side].read)
        }))
    }

    /// Returns the reading options of `side`, with those that follow from the options of the comparison.
    fn resolve_read_options(&self, side: Side) -> ReadOptions {
        let Options { sides, loose, rename, .. } = self.options;
        let mut read = sides[side].read.clone();
        read.allows_spaces_around_quotes |= loose.contains(Normalization::SPACES);
        // A renamed or derived key need not be in the header.
        if rename.is_empty() && sides[side].derive.is_empty() {
            let key_side = if sides[side].key.is_empty() { side.other() } else { side };
            read.header_evidence.key_names.clone_from(&sides[key_side].key);
        }
        read
    }

    /// Opens the `input` of `side`. A file of lines is a table if its first line holds the key.
    pub fn open(&self, side: Side, input: &Input) -> Result<Box<dyn Table>> {
        let read = self.resolve_read_options(side);
        let table = self.open_cached(input, self.formats[side.other()], &read)?;
        if self.formats[side].is_none()
            && input.is_rereadable()
            && !read.header_evidence.key_names.is_empty()
            && starts_with_header(&*table, &read)?
        {
            // The delimiter is inferred. In one column, a comma is part of a value.
            return self.open_cached(input, None, &ReadOptions { format: Some(Format::Tsv), ..read });
        }
        Ok(table)
    }

    /// Returns `tables`. A file that failed to open, or whose header is not that of the other side, is opened again
    /// to look for that header.
    pub fn match_headers(&self, [left, right]: PerSide<Result<OpenTable>>) -> Result<PerSide<OpenTable>> {
        let left = self.match_header(Side::Left, left, right.as_ref().ok().map(OpenTable::schema))?;
        let right = self.match_header(Side::Right, right, Some(left.schema()))?;
        Ok([left, right])
    }

    fn match_header(
        &self,
        side: Side,
        table: Result<OpenTable>,
        other: Option<&TableSchema>,
    ) -> Result<OpenTable> {
        let is_named =
            |schema: &TableSchema| schema.header_mode == HeaderMode::Named && !schema.columns.is_empty();
        let mut read = self.resolve_read_options(side);
        let (Some(input), Some(other)) = (self.inputs[side], other.filter(|other| is_named(other))) else {
            return table;
        };
        let has_inferred_header =
            !matches!(self.formats[side], None | Some(Format::Lines | Format::Parquet | Format::Arrow))
                && read.header_row.is_none()
                && read.json_path.is_none();
        if !has_inferred_header || !input.is_rereadable() || input.file_count() > 1 {
            return table;
        }
        read.header_evidence.other_names = list_names(other);
        let is_settled = |schema: &TableSchema| {
            !is_named(schema) || read.header_evidence.create_matcher()(&list_names(schema))
        };
        if table.as_ref().is_ok_and(|table| is_settled(table.schema())) {
            return table;
        }
        drop(table);
        self.open_cached(input, None, &read).map(OpenTable::Other)
    }

    fn open_cached(
        &self,
        input: &Input,
        other_format: Option<Format>,
        read: &ReadOptions,
    ) -> Result<Box<dyn Table>> {
        Ok(Box::new(CachedTable::new(input.open(other_format, read, self.resources)?, self.resources)))
    }
}

fn list_names(schema: &TableSchema) -> Vec<String> {
    schema.columns.iter().map(|column| column.name.clone()).collect()
}

/// Returns whether the first line of `lines` matches the header evidence, when split at some delimiter.
fn starts_with_header(lines: &dyn Table, read: &ReadOptions) -> Result<bool> {
    let mut first_line = None;
    lines.open_reader().read(0, None, &mut |batch| {
        first_line.get_or_insert_with(|| {
            batch.iter().next().and_then(|row| Some(row.values[0].to_str()?.into_owned()))
        });
        Ok(())
    })?;
    let (first_line, matches_evidence) =
        (first_line.flatten().unwrap_or_default(), read.header_evidence.create_matcher());
    let split_fields =
        |delimiter| first_line.split(delimiter).map(|field| field.trim().trim_matches('"').to_owned());
    Ok(['\t', ';', ',', '|']
        .into_iter()
        .any(|delimiter| matches_evidence(&split_fields(delimiter).collect::<Vec<_>>())))
}

/// Fails if both tables skipped metadata rows and those differ, because no option has excluded them.
pub(super) fn check_metadata_rows(schemas: PerSide<&TableSchema>) -> Result<()> {
    let [Some(left), Some(right)] = schemas.map(|schema| schema.metadata_rows.as_ref()) else {
        return Ok(());
    };
    if left.rows == right.rows {
        return Ok(());
    }
    let lines = [left.header_line, right.header_line];
    let hint = if lines[0] == lines[1] {
        ErrorHint::new("set `header_row={}` to compare only the rows below it", [lines[0]])
    } else {
        ErrorHint::new(
            "set `left_header_row={}` and `right_header_row={}` to compare only the rows below it",
            lines,
        )
    };
    let message = format!("the rows above the header differ from those of {}", schemas[1].name);
    Err(Error::input(&schemas[0].name, message).with_hint(hint))
}
