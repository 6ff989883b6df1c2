//! Writes the cells of a workbook: text as text, and the numbers and dates that Excel holds exactly as such.

use std::borrow::Cow;
use std::collections::HashMap;

use bagdiff_read::Value;
use bagdiff_table::{Diff, FixedPoint};
use rust_xlsxwriter::{Format, FormatAlign, FormatBorder, Worksheet, XlsxError};

use super::wording::localize;
use crate::phrases::format_grouped;

/// The limits of Excel: UTF-16 units in a cell, and digits and decimal places of a number.
pub const MAX_CELL_UNITS: usize = 32_767;
const MAX_DIGITS: u32 = 15;
const MAX_SCALE: u8 = 30;
/// The serial numbers of 1970-01-01, and of the dates that all spreadsheets agree on.
const UNIX_EPOCH_SERIAL: f64 = 25_569.0;
const SERIAL_RANGE: std::ops::Range<f64> = 61.0..2_958_466.0;

/// Keeps a number apart from the text in the next column, and its heading clear of the filter button.
const NUMBER_INDENT: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Style {
    Title,
    Header,
    FigureHeader,
    Label,
    Prose,
    Sum,
    LineNumber,
    Data,
    Note,
    Input,
    ChangedLeft,
    ChangedRight,
}

impl Style {
    fn create_format(self) -> Format {
        let format = Format::new();
        match self {
            Self::Title => format.set_bold().set_font_size(18),
            Self::Header => format
                .set_bold()
                .set_font_color(0x1C2128)
                .set_background_color(0xE9ECF0)
                .set_border_bottom(FormatBorder::Thin),
            Self::FigureHeader => {
                Self::Header.create_format().set_align(FormatAlign::Right).set_indent(NUMBER_INDENT)
            }
            Self::Label => format.set_bold().set_align(FormatAlign::Top),
            Self::Prose => format.set_text_wrap().set_align(FormatAlign::Top),
            Self::Sum => format.set_bold().set_border_top(FormatBorder::Thin),
            Self::LineNumber => format.set_font_color(0x66707A),
            Self::Data => format,
            Self::Note => format.set_italic().set_font_color(0x66707A).set_indent(1),
            Self::Input => format
                .set_background_color(0xFFF6D6)
                .set_border(FormatBorder::Hair)
                .set_align(FormatAlign::Center),
            Self::ChangedLeft => format.set_bold().set_background_color(0xFADBD9),
            Self::ChangedRight => format.set_bold().set_background_color(0xD6E8FA),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NumberFormat {
    /// A fixed format code.
    Code(&'static str),
    /// Grouped thousands, and this many decimal places.
    Grouped(u8),
}

/// A number or a date as Excel stores and shows it.
#[derive(Clone, Copy, PartialEq)]
pub struct Number(pub f64, pub NumberFormat);

impl Number {
    /// Converts `number`, unless Excel would round it.
    pub fn from_fixed_point(number: FixedPoint) -> Option<Self> {
        let is_exact = number.units.unsigned_abs() < 10u128.pow(MAX_DIGITS) && number.scale <= MAX_SCALE;
        Some(Self(number.to_string().parse().ok().filter(|_| is_exact)?, NumberFormat::Grouped(number.scale)))
    }

    /// Converts `value`, if it is a number or a date that Excel does not round.
    pub fn from_value(value: &Value<'_>) -> Option<Self> {
        let (time, codes) = match *value {
            // An integer may be an identifier or a year, so its digits are not grouped.
            Value::Decimal(units, 0) => {
                return Self::from_fixed_point(FixedPoint { units: units.into(), scale: 0 })
                    .map(|number| Self(number.0, NumberFormat::Code("0")));
            }
            Value::Decimal(units, scale) => {
                return Self::from_fixed_point(FixedPoint { units: units.into(), scale });
            }
            Value::Float32(_) | Value::Float64(_) | Value::Number(_) => {
                let text = value.to_str()?;
                let digit_count =
                    text.split(['e', 'E']).next()?.trim_start_matches(['-', '0', '.']).replace('.', "").len();
                let is_exact = !matches!(value, Value::Number(_)) || digit_count <= MAX_DIGITS as usize;
                let number: f64 = text.parse().ok()?;
                return (is_exact && number.is_finite())
                    .then_some(Self(number, NumberFormat::Code("General")));
            }
            Value::Date(time) => (time, ["yyyy-mm-dd"; 2]),
            Value::DateTime(time) => (time, ["yyyy-mm-dd hh:mm:ss", "yyyy-mm-dd hh:mm:ss.000"]),
            Value::Instant(time) => (time, ["yyyy-mm-dd hh:mm:ss\"Z\"", "yyyy-mm-dd hh:mm:ss.000\"Z\""]),
            _ => return None,
        };
        let serial = UNIX_EPOCH_SERIAL + (time.seconds as f64 + f64::from(time.nanos) / 1e9) / 86_400.0;
        let is_exact = time.nanos.is_multiple_of(1_000_000) && SERIAL_RANGE.contains(&serial);
        is_exact.then(|| Self(serial, NumberFormat::Code(codes[usize::from(time.nanos > 0)])))
    }

    /// Returns about how many characters Excel shows, with the indent. A narrower column shows `###`.
    pub fn estimate_width(self) -> usize {
        usize::from(NUMBER_INDENT)
            + match self.1 {
                NumberFormat::Code(code) if code.starts_with('y') => code.len(),
                NumberFormat::Code(_) => self.0.to_string().len(),
                NumberFormat::Grouped(scale) => {
                    format!("{:.0}", self.0).len() * 4 / 3 + 1 + usize::from(scale)
                }
            }
    }
}

/// The row and the column of a cell.
pub type Position = (u32, u16);

pub struct CellWriter<'a> {
    diff: &'a Diff,
    formats: HashMap<(Style, NumberFormat), Format>,
    pub truncated_cell_count: u64,
}

impl<'a> CellWriter<'a> {
    pub fn new(diff: &'a Diff) -> Self {
        Self { diff, formats: HashMap::new(), truncated_cell_count: 0 }
    }

    pub fn get_format(&mut self, style: Style, number_format: NumberFormat) -> &Format {
        self.formats.entry((style, number_format)).or_insert_with(|| {
            let format = match number_format {
                NumberFormat::Code("@") => style.create_format(),
                _ => style.create_format().set_align(FormatAlign::Right).set_indent(NUMBER_INDENT),
            };
            format.set_num_format(match number_format {
                NumberFormat::Code(code) => code.into(),
                NumberFormat::Grouped(0) => "#,##0".into(),
                NumberFormat::Grouped(scale) => format!("#,##0.{}", "0".repeat(scale.into())),
            })
        })
    }

    pub fn write_number(
        &mut self,
        sheet: &mut Worksheet,
        (row, column): Position,
        number: Number,
        style: Style,
    ) -> Result<(), XlsxError> {
        sheet.write_number_with_format(row, column, number.0, self.get_format(style, number.1)).map(drop)
    }

    /// Writes text as text. If it is too long for a cell, the cell says so and `truncated_cell_count` counts it.
    pub fn write_text(
        &mut self,
        sheet: &mut Worksheet,
        (row, column): Position,
        text: &str,
        style: Style,
    ) -> Result<(), XlsxError> {
        let mut text = Cow::from(text);
        if text.len() > MAX_CELL_UNITS && text.encode_utf16().count() > MAX_CELL_UNITS {
            let length = format_grouped(text.chars().count() as u64);
            let notice = localize!(
                self.diff,
                "… [truncated: {length} characters in all]",
                "… [잘림: 전체 {length}자]"
            );
            let mut units = notice.len();
            let kept = text.chars().take_while(|c| {
                units += c.len_utf16();
                units <= MAX_CELL_UNITS
            });
            text = kept.chain(notice.chars()).collect();
            self.truncated_cell_count += 1;
        }
        // The text format keeps 007 and =1+1 as they are even when the cell is edited.
        sheet
            .write_string_with_format(row, column, text, self.get_format(style, NumberFormat::Code("@")))
            .map(drop)
    }
}
