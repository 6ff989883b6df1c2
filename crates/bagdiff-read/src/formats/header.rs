//! Header detection for CSV files and worksheets, from a sample of their first rows.

use bagdiff::{Error, ErrorHint};

use crate::{Column, HeaderMode, LogicalType, MetadataRows, ReadOptions, TypeSystem};

/// The maximum number of title rows that are skipped without `header_row`.
const MAX_TITLE_ROWS: usize = 5;
/// The maximum number of rows that an error suggests to skip as a footer.
pub(crate) const MAX_FOOTER_ROWS: usize = 20;
/// The number of rows that are sampled, counted from `header_row`.
const SAMPLE_ROW_COUNT: u64 = 200;
/// Fields that are missing or boolean values, and so are not column names.
const VALUE_LITERALS: [&str; 5] = ["NA", "NaN", "null", "true", "false"];

/// Returns the number of non-blank rows in a complete sample.
pub(crate) fn get_sample_row_count(options: &ReadOptions) -> u64 {
    SAMPLE_ROW_COUNT.saturating_add(options.header_row.unwrap_or(0))
}

/// One sampled row.
pub(crate) struct SampledRow {
    pub line: u64,
    pub fields: Vec<String>,
}

impl SampledRow {
    fn get_trimmed(&self, index: usize) -> &str {
        self.fields.get(index).map_or("", |text| text.trim_matches([' ', '\t']))
    }

    fn has_value(&self, index: usize) -> bool {
        !self.get_trimmed(index).is_empty()
    }

    /// Returns the number of fields up to the last non-blank one.
    pub fn width(&self) -> usize {
        (0..self.fields.len()).rfind(|&index| self.has_value(index)).map_or(0, |last| last + 1)
    }

    /// Returns whether the field at `index` is a number, date, time, e-mail address or one of [`VALUE_LITERALS`].
    fn is_typed_value(&self, index: usize) -> bool {
        let text = self.get_trimmed(index);
        let is_numeric = text.bytes().any(|byte| byte.is_ascii_digit())
            && text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.,:/".contains(&byte));
        let is_email =
            text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
        is_numeric || is_email || VALUE_LITERALS.iter().any(|literal| literal.eq_ignore_ascii_case(text))
    }

    fn has_typed_value(&self) -> bool {
        (0..self.fields.len()).any(|index| self.is_typed_value(index))
    }

    /// Returns whether this row, which is above `header`, cannot be one of `data_rows`. One sign is not enough: a data
    /// row can be short, or have text among numbers.
    fn is_metadata(&self, header: &Self, data_rows: &[Self], precedes_blank_row: bool) -> bool {
        let is_comment = |row: &Self| ["#", "//"].iter().any(|prefix| row.get_trimmed(0).starts_with(prefix));
        // A padded title looks like a data row whose last fields are empty, unless no data row is like that.
        let is_wider = |row: &Self| row.width() > self.width() || row.fields.len() > self.fields.len();
        // The last rows may be a footer.
        let body_len = data_rows.iter().rposition(is_wider).map(|last| last + 1);
        let is_narrow = self.width() < header.width()
            && body_len.is_some_and(|len| data_rows[..len].iter().all(is_wider));
        let has_other_shape = is_narrow || self.width() > header.width();
        let is_typed_above_names = |index| {
            self.is_typed_value(index)
                && data_rows.iter().all(|row| row.has_value(index) && !row.is_typed_value(index))
        };
        let signs = [
            has_other_shape,
            precedes_blank_row,
            self.has_name_above_typed_values(data_rows) || (0..header.width()).any(is_typed_above_names),
            is_comment(self) && !data_rows.iter().any(is_comment),
        ];
        !self.is_typed_value(0)
            && !data_rows.is_empty()
            && signs.into_iter().filter(|&sign| sign).count() >= 2
    }

    /// Returns whether this row has a name above a column of `data_rows` that has mostly typed values.
    pub fn has_name_above_typed_values(&self, data_rows: &[Self]) -> bool {
        (0..self.width()).any(|index| {
            let count_rows =
                |test: fn(&Self, usize) -> bool| data_rows.iter().filter(|row| test(row, index)).count();
            self.has_value(index)
                && !self.is_typed_value(index)
                && 2 * count_rows(Self::is_typed_value) > count_rows(Self::has_value)
        })
    }
}

/// Returns whether a blank row separates `sample[index]` from the row above, in an input that is not double-spaced.
pub(crate) fn follows_blank_row(sample: &[SampledRow], index: usize) -> bool {
    let has_gap = |[above, row]: &[SampledRow; 2]| {
        let line_break_count: usize = above.fields.iter().map(|text| text.matches('\n').count()).sum();
        row.line > above.line + 1 + line_break_count as u64
    };
    let mut gaps = sample[index - 1..].array_windows().map(has_gap);
    gaps.next() == Some(true) && (gaps.len() == 0 || !gaps.all(|has_gap| has_gap))
}

/// Returns the line of the first row of maximum width, if it can be a header below metadata rows.
pub(crate) fn find_likely_header_line(sample: &[SampledRow]) -> Option<u64> {
    let max_width = sample.iter().map(SampledRow::width).max()?;
    let index = sample.iter().position(|row| row.width() == max_width)?;
    let has_rows_of_same_width = sample[index + 1..].iter().any(|row| row.fields.len() >= max_width);
    (index > 0 && has_rows_of_same_width && !sample[index].has_typed_value()).then_some(sample[index].line)
}

/// An error about the position or the width of a header.
#[derive(Clone, PartialEq)]
pub(crate) struct HeaderError {
    pub message: String,
    pub hint: ErrorHint,
}

impl HeaderError {
    /// Creates the error for rows from `first_line` that can be titles above `header_line`, or data.
    pub fn ambiguous_title(first_line: u64, header_line: u64) -> Self {
        Self {
            message: format!("cannot tell whether line {first_line} is a title, the header or data"),
            hint: ErrorHint::new(
                "set `header_row={}` if the header is on line {}, or else `header_row={}`, `no_header=true` or \
                 `input=lines`",
                [header_line, header_line, first_line],
            ),
        }
    }

    /// Creates the error for an input that has no header above its footer.
    pub fn footer_too_long() -> Self {
        Self {
            message: "the footer includes every non-blank row".into(),
            hint: "reduce `skip_footer`".into(),
        }
    }

    /// Replaces the hint, for a row that may belong to a footer of `row_count` rows.
    pub fn with_footer_hint(self, row_count: usize) -> Self {
        let template = "set `skip_footer={}` if the row is part of a footer, or else add a column name, quote values \
                        that contain the delimiter, or set `header_row`";
        Self { hint: ErrorHint::new(template, [row_count]), ..self }
    }

    pub fn into_input_error(self, name: &str) -> Error {
        Error::input(name, self.message).with_hint(self.hint)
    }

    pub fn into_input_error_at(self, name: &str, line: u64) -> Error {
        Error::input_at(name, line, self.message).with_hint(self.hint)
    }
}

/// The position and the column names of a header.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Header {
    /// The number of sampled rows that are not data: the titles and the header.
    pub row_count: usize,
    pub title_count: usize,
    /// For each field of a row, the name of its column, or `None` if the field must be blank.
    pub names: Vec<Option<String>>,
    /// Set if the titles or the header can be data.
    pub ambiguity: Option<HeaderError>,
    /// There is no header row, and the columns are named 1, 2 and so on.
    pub is_positional: bool,
    /// The header matches [`ReadOptions::header_evidence`], and no row above it can be data.
    pub is_confirmed: bool,
    /// The skipped rows are those that have only their first field.
    pub has_only_titles: bool,
    pub metadata_rows: Option<MetadataRows>,
    /// A later line that is probably the real header, for error messages.
    pub likely_header_line: Option<u64>,
}

impl Header {
    /// Finds the header in `sample`, the first non-blank rows. Fails if no sampled row starts at `header_row`.
    pub fn find(sample: &[SampledRow], options: &ReadOptions) -> Result<Self, HeaderError> {
        let skipped_count = sample.partition_point(|row| row.line < options.header_row.unwrap_or(0));
        if options.no_header {
            // With `null`, a trailing empty field is a value.
            let get_width =
                |row: &SampledRow| if options.null.is_some() { row.fields.len() } else { row.width().max(1) };
            let width = sample[skipped_count..].iter().map(get_width).max().unwrap_or(0);
            return Ok(Self {
                row_count: skipped_count,
                title_count: skipped_count,
                names: (1..=width).map(|number| Some(number.to_string())).collect(),
                is_positional: true,
                ..Self::default()
            });
        }
        let matches_evidence = options.header_evidence.create_matcher();
        let title_count = match options.header_row {
            Some(line) if sample.get(skipped_count).is_some_and(|row| row.line == line) => skipped_count,
            Some(line) => {
                let message =
                    format!("expected the header on line {line}, but no non-blank row starts there");
                return Err(HeaderError { message, hint: "correct `header_row`".into() });
            }
            None if sample.is_empty() => return Ok(Self::default()),
            None => {
                let mut indices = [count_title_rows(sample)].into_iter().chain(0..sample.len());
                // The other side may have no header, and then its first row can equal a data row.
                let can_be_header = |row: &SampledRow| {
                    options.header_evidence.other_names.is_empty() || !row.has_typed_value()
                };
                indices
                    .find(|&index| can_be_header(&sample[index]) && matches_evidence(&sample[index].fields))
                    .unwrap_or_else(|| count_title_rows(sample))
            }
        };
        let (header_row, data_rows) = (&sample[title_count], &sample[title_count + 1..]);
        // An unnamed field, such as a data frame's index, is a column only if it has values.
        let is_column =
            |index| header_row.has_value(index) || data_rows.iter().any(|row| row.has_value(index));
        let get_name = |index| is_column(index).then(|| header_row.fields[index].trim().to_owned());
        let likely_header_line = find_likely_header_line(&sample[title_count..]);
        let titles = &sample[..title_count];
        let is_inferred = options.header_row.is_none();
        let is_confirmed = is_inferred && matches_evidence(&header_row.fields) && {
            let has_gap = title_count > 0 && follows_blank_row(sample, title_count);
            titles.iter().all(|row| row.is_metadata(header_row, data_rows, has_gap))
        };
        let has_only_titles = title_count == count_title_rows(sample);
        let is_ambiguous = is_inferred
            && title_count > 0
            && !is_confirmed
            && !(has_only_titles && is_header(sample, title_count));
        let rows: Vec<_> = titles
            .iter()
            .filter(|row| is_confirmed && row.width() > 1)
            .map(|row| row.fields[..row.width()].to_vec())
            .collect();
        Ok(Self {
            row_count: title_count + 1,
            title_count,
            names: (0..header_row.width()).map(get_name).collect(),
            ambiguity: is_ambiguous.then(|| {
                HeaderError::ambiguous_title(sample[0].line, likely_header_line.unwrap_or(header_row.line))
            }),
            is_positional: false,
            is_confirmed,
            has_only_titles,
            metadata_rows: (!rows.is_empty()).then_some(MetadataRows { header_line: header_row.line, rows }),
            likely_header_line,
        })
    }

    /// Fails if the titles or the header can be data.
    pub fn require_unambiguous(mut self) -> Result<Self, HeaderError> {
        self.ambiguity.take().map_or(Ok(self), Err)
    }

    pub fn to_columns(&self) -> Vec<Column> {
        let to_column = |name: &String| Column::new(name.clone(), LogicalType::Text, TypeSystem::Untyped);
        self.names.iter().flatten().map(to_column).collect()
    }

    pub fn header_mode(&self) -> HeaderMode {
        if self.is_positional { HeaderMode::Positional } else { HeaderMode::Named }
    }

    pub fn format_note(&self) -> Option<String> {
        format_skip_note(self.title_count, if self.metadata_rows.is_some() { "metadata" } else { "title" })
    }

    /// Returns the error for a row whose field at `index` is not blank and has no column.
    pub fn describe_extra_field(&self, index: usize) -> HeaderError {
        let (number, column_count) = (index + 1, self.names.iter().flatten().count());
        let columns = format!("{column_count} column{}", if column_count == 1 { "" } else { "s" });
        if self.is_positional {
            let message = format!("field {number} is not empty, but the first rows have {columns}");
            return HeaderError { message, hint: "add a header that names every column".into() };
        }
        let hint = match self.likely_header_line {
            Some(line) => ErrorHint::new(
                "set `header_row={}` if the header is on line {}, or else add a column name or quote values that \
                 contain the delimiter",
                [line, line],
            ),
            None => "add a column name, quote values that contain the delimiter, or set `header_row`".into(),
        };
        HeaderError { message: format!("field {number} is not empty, but the header has {columns}"), hint }
    }
}

/// Formats the note that `count` rows of this `kind` were skipped.
pub(crate) fn format_skip_note(count: usize, kind: &str) -> Option<String> {
    (count > 0).then(|| format!("skipped {count} {kind} row{}", if count == 1 { "" } else { "s" }))
}

/// Counts the leading rows that have only their first field, if a wider row follows them.
fn count_title_rows(sample: &[SampledRow]) -> usize {
    let count = sample.iter().take_while(|row| row.width() == 1).count();
    if count > MAX_TITLE_ROWS || count == sample.len() { 0 } else { count }
}

/// Returns whether `sample[index]`, the first row below the titles, cannot be a data row.
fn is_header(sample: &[SampledRow], index: usize) -> bool {
    let (row, data_rows) = (&sample[index], &sample[index + 1..]);
    if row.is_typed_value(0) {
        return false;
    }
    // Columns can be named by years or dates, so a typed value needs other evidence.
    follows_blank_row(sample, index)
        || 2 * data_rows.iter().filter(|row| row.width() > 1).count() >= data_rows.len()
            && (!row.has_typed_value() || row.has_name_above_typed_values(data_rows))
}
