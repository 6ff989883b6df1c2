//! Exact decimal arithmetic on cells, for derived columns and totals.

use std::fmt;

use bagdiff::{Error, ErrorHint, Result, unicode};
use bagdiff_read::{Row, TableSchema, TypeSystem, Value};

use crate::encoding::normalize::{Decimal, FormatInference, Normalization, currency};
use crate::options::Options;

/// The number `units` × 10^−`scale`. Its scale is the one that it was written with: `1.50` has scale 2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FixedPoint {
    /// The digits, as an integer.
    pub units: i128,
    /// The number of digits after the decimal point.
    pub scale: u8,
}

impl FixedPoint {
    /// Returns the same number with at least this `scale`, or `None` on overflow.
    #[inline]
    pub fn extend_scale(self, scale: u8) -> Option<Self> {
        if scale <= self.scale {
            return Some(self);
        }
        Some(Self { units: self.units.checked_mul(10i128.checked_pow((scale - self.scale).into())?)?, scale })
    }

    /// Returns the sum at the larger scale, or `None` on overflow.
    #[inline]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let (left, right) = (self.extend_scale(other.scale)?, other.extend_scale(self.scale)?);
        Some(Self { units: left.units.checked_add(right.units)?, scale: left.scale })
    }

    /// Returns the difference at the larger scale, or `None` on overflow.
    #[inline]
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(Self { units: other.units.checked_neg()?, ..other })
    }

    fn from_decimal(number: &Decimal) -> Option<Self> {
        match *number {
            Decimal::Small(units, scale) => Some(Self { units: units.into(), scale }),
            Decimal::Big { is_negative, ref digits, exponent } => {
                let factor = 10i128.checked_pow(exponent.max(0).try_into().ok()?)?;
                let units = digits.parse::<i128>().ok()?.checked_mul(factor)?;
                let scale = (-exponent.min(0)).try_into().ok()?;
                Some(Self { units: if is_negative { -units } else { units }, scale })
            }
        }
    }

    /// Converts `number`, which was parsed from `text`, and restores the trailing zeros of its fraction.
    fn from_written(number: &Decimal, text: &str) -> Option<Self> {
        let amount = Self::from_decimal(number)?;
        let Some((_, fraction)) = text.rsplit_once(['.', ',']) else { return Some(amount) };
        let scale = fraction.bytes().take_while(u8::is_ascii_digit).count().try_into().ok()?;
        // The last separator is the decimal mark if all digits together spell the units at that scale.
        let written_units = text
            .bytes()
            .filter(u8::is_ascii_digit)
            .try_fold(0i128, |units, digit| units.checked_mul(10)?.checked_add((digit - b'0').into()));
        let extended = amount.extend_scale(scale);
        extended.filter(|extended| extended.units.checked_abs() == written_units).or(Some(amount))
    }
}

impl fmt::Display for FixedPoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, scale) = (if self.units < 0 { "-" } else { "" }, usize::from(self.scale));
        let digits = format!("{:0width$}", self.units.unsigned_abs(), width = scale + 1);
        let (integer, fraction) = digits.split_at(digits.len() - scale);
        write!(formatter, "{sign}{integer}{}{fraction}", if scale > 0 { "." } else { "" })
    }
}

/// Parses `text` as a number under `rules`. Returns it with its currency symbol, which may be empty.
pub(crate) fn parse_fixed_point<'t>(
    text: &'t str,
    rules: Normalization,
    inference: &FormatInference,
) -> Option<(FixedPoint, &'t str)> {
    let amount =
        rules.contains(Normalization::CURRENCY).then(|| currency::split_amount(text.as_bytes())).flatten();
    let (number, currency) = match amount {
        Some(amount) => {
            let signed =
                [if amount.is_negative { "-" } else { "" }, str::from_utf8(amount.number).ok()?].concat();
            (
                inference.parse_number(&signed)?.0,
                amount.symbol_index.map_or("", |index| currency::SYMBOLS[index]),
            )
        }
        None if has_number_rules(rules) => (inference.parse_number(text)?.0, ""),
        None => (Decimal::parse(text.as_bytes())?, ""),
    };
    Some((FixedPoint::from_written(&number, text)?, currency))
}

fn has_number_rules(rules: Normalization) -> bool {
    rules.intersects(Normalization::NUMBERS | Normalization::CURRENCY)
}

impl Options {
    /// Returns the loose rules of the column `name`, which need not be compared or be in a plan yet.
    pub(crate) fn get_column_rules(&self, name: &str) -> Normalization {
        let is_same =
            |first: &str, second: &str| unicode::fold_case(first.trim()) == unicode::fold_case(second.trim());
        let aliases = self.rename.iter().filter_map(|rename| Some([rename.name.as_deref()?, &rename.value]));
        let names: Vec<_> = aliases
            .filter(|pair| pair.iter().any(|alias| is_same(alias, name)))
            .flatten()
            .chain([name])
            .collect();
        let own =
            self.column_loose.iter().filter(|(column, _)| names.iter().any(|name| is_same(column, name)));
        own.fold(self.loose, |rules, (_, own)| rules | *own)
    }
}

/// Reads the numbers of one column.
pub(crate) struct NumberReader {
    pub column_index: usize,
    rules: Normalization,
    /// The floats are from a worksheet, which shows 15 digits.
    rounds_floats: bool,
    pub inference: FormatInference,
}

impl NumberReader {
    pub fn new(
        schema: &TableSchema,
        column_index: usize,
        rules: Normalization,
        decimal_mark: Option<char>,
    ) -> Self {
        let rounds_floats = schema.columns[column_index].type_system == TypeSystem::Untyped;
        let mut inference = FormatInference::default();
        inference.decimal_mark = decimal_mark;
        Self { column_index, rules, rounds_floats, inference }
    }

    /// Returns whether the decimal mark or a currency symbol can only be known from the whole column.
    pub fn needs_inference(&self) -> bool {
        has_number_rules(self.rules)
    }

    /// Sets the decimal marks of two related columns from the cells read. Returns whether a cell now parses
    /// differently.
    pub fn resolve_formats(readers: [Option<&mut Self>; 2]) -> bool {
        let [mut first, mut second] = <[FormatInference; 2]>::default();
        let [left, right] = readers.map(|reader| reader.map(|reader| &mut reader.inference));
        FormatInference::resolve_pair([left.unwrap_or(&mut first), right.unwrap_or(&mut second)]).0
    }

    /// Returns the number in `row` and its currency symbol, or `None` if the cell is empty.
    ///
    /// # Errors
    ///
    /// If the cell is not a number of at most 38 digits. The message names the `option` that needs one.
    #[inline]
    pub fn read<'v>(
        &self,
        schema: &TableSchema,
        row: &Row<'v>,
        option: &str,
    ) -> Result<Option<(FixedPoint, &'v str)>> {
        let value = &row.values[self.column_index];
        let parse_plain = |text: &[u8]| Some((FixedPoint::from_decimal(&Decimal::parse(text)?)?, ""));
        let amount = match *value {
            Value::Null => return Ok(None),
            Value::Decimal(units, scale) => Some((FixedPoint { units: units.into(), scale }, "")),
            Value::Text(text) => match str::from_utf8(text.bytes()).map(str::trim) {
                Ok(text) if text.is_empty() || self.rules.is_null_marker(text.as_bytes()) => return Ok(None),
                text => text.ok().and_then(|text| parse_fixed_point(text, self.rules, &self.inference)),
            },
            Value::Number(text) => str::from_utf8(text.bytes())
                .ok()
                .and_then(|text| parse_fixed_point(text, Normalization::NONE, &self.inference)),
            Value::Float64(float) if self.rounds_floats => parse_plain(format!("{float:.14e}").as_bytes()),
            Value::Float32(_) | Value::Float64(_) => match value.to_str().unwrap_or_default() {
                text if self.rules.is_null_marker(text.as_bytes()) => return Ok(None),
                text => parse_plain(text.as_bytes()),
            },
            _ => None,
        };
        amount.map(Some).ok_or_else(|| self.make_parse_error(schema, row, option))
    }

    #[cold]
    fn make_parse_error(&self, schema: &TableSchema, row: &Row<'_>, option: &str) -> Error {
        let text = row.values[self.column_index].to_str().unwrap_or_default();
        let name = &schema.columns[self.column_index].name;
        let message = format!("{option} needs a number of at most 38 digits in {name:?}, got {text:.80?}");
        let error = make_row_error(schema, row, message);
        let is_parsed_by = |&rules: &Normalization| {
            rules.is_null_marker(text.trim().as_bytes())
                || parse_fixed_point(text.trim(), rules, &FormatInference::default()).is_some()
        };
        match Normalization::ALL.rules().find(is_parsed_by) {
            Some(rule) => error.with_hint(ErrorHint::new("set `loose={}`", [self.rules | rule])),
            None => error,
        }
    }
}

/// Creates an error that names the file and the line of `row`.
pub(crate) fn make_row_error(schema: &TableSchema, row: &Row<'_>, message: String) -> Error {
    Error::input_at(schema.files.get(row.file_index).unwrap_or(&schema.name), row.line, message)
}
