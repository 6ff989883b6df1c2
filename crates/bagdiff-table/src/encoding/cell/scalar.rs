//! The reference encoding of scalar values.

use std::borrow::Cow;

use bagdiff::unicode;
use bagdiff_read::time::{
    Interval, Timespec, parse_interval, parse_short_clock, parse_time, parse_timestamp,
};
use bagdiff_read::{LogicalType, PaddedBytes, Value, parse_bytea, parse_uuid};

use super::coercion::ValueEncoder;
use super::float::{self, Precision};
use super::layout::{EMPTY_TEXT, FixedCell, Tag, write_decimal, write_length_prefixed, write_text};
use crate::encoding::normalize::{
    Decimal, FormatInference, Normalization, currency, decimal, postgres_array,
};

/// The smallest integer that has more than the 15 significant digits that Excel shows.
const MIN_16_DIGITS: u64 = 10u64.pow(15);

impl ValueEncoder {
    /// Appends the encoding of `value`.
    pub fn encode(&self, value: &Value<'_>, inference: &FormatInference, out: &mut Vec<u8>) {
        let by_type = !self.compares_as_text;
        let numbers_by_value = by_type || self.rules.contains(Normalization::NUMBERS);
        let loose_dates = self.rules.contains(Normalization::DATES);
        let write_time = |tag, time, out| FixedCell::from_time(tag, time).write(out);
        if loose_dates && let Value::Time(time) | Value::Duration(time) = *value {
            inference.add_time(time);
        }
        match *value {
            Value::Null => out.push(self.null_byte),
            Value::Text(text) => self.encode_text(text, false, inference, out),
            Value::Bytes(bytes) if self.distinguishes_bytes => {
                write_length_prefixed(Tag::Bytes, bytes.bytes(), out)
            }
            Value::Bytes(bytes) => self.encode_normalized_text(bytes, false, false, inference, out),
            Value::Float32(value) if numbers_by_value => self.encode_float(value.into(), out),
            Value::Float64(value) if numbers_by_value => self.encode_float(value, out),
            Value::Decimal(units, scale) if numbers_by_value => {
                self.encode_decimal(&Decimal::from_units(units, scale), scale == 0, out)
            }
            Value::Decimal(units, scale) => {
                let (units, scale) = decimal::strip_trailing_zeros(units, scale);
                self.encode_as_text(&Value::Decimal(units, scale), inference, out)
            }
            Value::Number(text) if numbers_by_value && self.try_encode_number(text.bytes(), out) => {}
            Value::Number(text) if let Some(Decimal::Small(units, scale)) = Decimal::parse(text.bytes()) => {
                self.encode_as_text(&Value::Decimal(units, scale), inference, out)
            }
            Value::Bool(value) if self.rules.contains(Normalization::BOOLEANS) => {
                self.encode_boolean(value, out)
            }
            Value::Bool(value) if by_type => FixedCell::from_bool(value).write(out),
            Value::Instant(time) if loose_dates => write_time(Tag::DateTime, time, out),
            Value::Instant(time) if by_type => write_time(Tag::Instant, time, out),
            Value::Date(time) | Value::DateTime(time) if by_type || loose_dates => {
                write_time(Tag::DateTime, time, out)
            }
            Value::Time(time) if by_type || loose_dates => write_time(Tag::Time, time, out),
            Value::Duration(time) | Value::Interval(Interval { months: 0, days: 0, time })
                if by_type || loose_dates =>
            {
                write_time(if self.distinguishes_duration { Tag::Duration } else { Tag::Time }, time, out)
            }
            Value::Interval(Interval { months, days, time }) if by_type => {
                write_time(Tag::Interval, time, out);
                out.extend_from_slice([months, days].map(i32::to_le_bytes).as_flattened());
            }
            Value::Uuid(bytes) if by_type => {
                out.push(Tag::Uuid as u8);
                out.extend_from_slice(&bytes);
            }
            Value::List(list) if by_type => self.encode_list(list, inference, out),
            Value::Map(map) if by_type => self.encode_map(map, inference, out),
            Value::Json(json) if by_type => self.encode_json(json.bytes(), inference, out),
            // No wildcard: a new type must not fall back to its text unnoticed.
            Value::Float32(_)
            | Value::Float64(_)
            | Value::Number(_)
            | Value::Bool(_)
            | Value::Instant(_)
            | Value::Date(_)
            | Value::DateTime(_)
            | Value::Time(_)
            | Value::Duration(_)
            | Value::Interval(_)
            | Value::Uuid(_)
            | Value::List(_)
            | Value::Map(_)
            | Value::Json(_) => self.encode_as_text(value, inference, out),
        }
    }

    fn encode_as_text(&self, value: &Value<'_>, inference: &FormatInference, out: &mut Vec<u8>) {
        let mut text = Vec::with_capacity(48);
        value.write_text(&mut text);
        self.encode_normalized_text(PaddedBytes::new(&text), false, false, inference, out);
    }

    /// Encodes a boolean as 1 or 0, so that `1` is the same value with and without the rule for numbers.
    fn encode_boolean(&self, value: bool, out: &mut Vec<u8>) {
        self.encode_decimal(&Decimal::Small(value.into(), 0), true, out);
    }

    fn encode_float(&self, mut value: f64, out: &mut Vec<u8>) {
        if self.rounds_to_15_digits && value.fract() != 0.0 && value.abs() < MIN_16_DIGITS as f64 {
            value = format!("{value:.14e}").parse().unwrap_or(value);
        }
        if value.is_nan() && self.rules.contains(Normalization::NULLS) {
            out.push(EMPTY_TEXT);
        } else if value.is_nan() {
            FixedCell::from_float(f64::NAN).write(out);
        } else if self.float_precision.is_none()
            && let Some(number) = float::to_decimal(value)
        {
            write_decimal(&number, out);
        } else {
            FixedCell::from_float(value).write(out);
        }
    }

    /// With `is_integer`, `number` was written or typed as an integer, so it is not a rounded float.
    #[inline]
    fn encode_decimal(&self, number: &Decimal, is_integer: bool, out: &mut Vec<u8>) {
        // A longer integer is an identifier, and a digit that Excel lost from it is a difference.
        if self.rounds_to_15_digits
            && !matches!(number, Decimal::Small(units, _) if units.unsigned_abs() < MIN_16_DIGITS)
            && let Ok(value) = number.to_scientific().parse::<f64>()
            && value.is_normal()
            && value.abs() < MIN_16_DIGITS as f64
        {
            return self.encode_float(value, out);
        }
        match self.float_precision.and_then(|precision| float::from_decimal(number, precision, is_integer)) {
            Some(value) => FixedCell::from_float(value).write(out),
            None => write_decimal(number, out),
        }
    }

    /// Encodes `text` as a number and returns true, if it is one.
    #[inline]
    fn try_encode_number(&self, text: &[u8], out: &mut Vec<u8>) -> bool {
        if self.float_precision == Some(Precision::Double)
            && let Some(value) = float::parse_long_shortest(text)
        {
            self.encode_float(value, out);
        } else if let Some(number) = Decimal::parse(text) {
            self.encode_decimal(&number, self.float_precision.is_some() && decimal::is_integer(text), out);
        } else if let Some(value) = float::parse_non_finite(text) {
            self.encode_float(value, out);
        } else {
            return false;
        }
        true
    }

    /// Encodes `text` as a value of `cast_text_to` and returns true, if it parses as one.
    #[inline]
    fn try_encode_cast(&self, text: &[u8], inference: &FormatInference, out: &mut Vec<u8>) -> bool {
        let is_any_of = |words: [&[u8]; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let bytes;
        let value = match self.cast_text_to {
            LogicalType::Null | LogicalType::Text | LogicalType::Mixed => return false,
            LogicalType::Number | LogicalType::Float16 | LogicalType::Float32 | LogicalType::Float64 => {
                return !decimal::is_identifier(text) && self.try_encode_number(text, out);
            }
            LogicalType::Nested if self.casts_any_json => (!text.is_empty() || self.null_byte != EMPTY_TEXT)
                .then(|| Value::Json(PaddedBytes::new(text))),
            LogicalType::Nested => return self.try_encode_nested(text, inference, out),
            LogicalType::Temporal => parse_timestamp(text),
            LogicalType::Time if let Some(minutes @ ..1440) = parse_short_clock(text) => {
                Some(Value::Time(Timespec::from_units::<1>(60 * minutes)))
            }
            LogicalType::Time | LogicalType::Duration => parse_time(text),
            LogicalType::Interval => parse_interval(text),
            LogicalType::Uuid => parse_uuid(text),
            LogicalType::Bool if is_any_of([b"true", b"t"]) => Some(Value::Bool(true)),
            LogicalType::Bool => is_any_of([b"false", b"f"]).then_some(Value::Bool(false)),
            LogicalType::Bytes => {
                bytes = parse_bytea(text);
                bytes.as_deref().map(|bytes| Value::Bytes(PaddedBytes::new(bytes)))
            }
        };
        value.map(|value| self.encode(&value, inference, out)).is_some()
    }

    /// Encodes `text` and returns true if it is a JSON array or object, or a PostgreSQL array.
    fn try_encode_nested(&self, text: &[u8], inference: &FormatInference, out: &mut Vec<u8>) -> bool {
        // `{}` is also an empty object, and `{"a"}` is only an array.
        let may_be_object = self.array_element_type == Some(LogicalType::Mixed) && text == b"{}";
        let element_type = self.array_element_type.filter(|_| !may_be_object && text.starts_with(b"{"));
        match element_type.and_then(|element_type| postgres_array::convert_to_json(text, element_type)) {
            Some(json) => self.try_encode_json(&json, inference, out),
            None => {
                matches!(text.trim_ascii_start(), [b'[' | b'{', ..])
                    && self.try_encode_json(text, inference, out)
            }
        }
    }

    /// Encodes `text` and returns true if it is a number with a currency symbol or an accounting sign.
    fn try_encode_amount(&self, text: &str, inference: &FormatInference, out: &mut Vec<u8>) -> bool {
        let Some(amount) = currency::split_amount(text.as_bytes()) else { return false };
        let signed =
            [if amount.is_negative { "-" } else { "" }, &String::from_utf8_lossy(amount.number)].concat();
        let Some((number, is_integer)) = inference.parse_number(&signed) else { return false };
        match inference.add_amount(amount.symbol_index) {
            // No other text has this encoding, because it would be parsed as this amount.
            Some(symbol) => {
                write_text(PaddedBytes::new(format!("{symbol}{}", number.to_scientific()).as_bytes()), out)
            }
            None => self.encode_decimal(&number, is_integer, out),
        }
        true
    }

    /// Appends the encoding of `text`. With `is_nfc`, it is known to be in NFC.
    pub fn encode_text(
        &self,
        text: PaddedBytes<'_>,
        is_nfc: bool,
        inference: &FormatInference,
        out: &mut Vec<u8>,
    ) {
        self.encode_normalized_text(text, is_nfc, true, inference, out);
    }

    /// Text that results from a cast has `may_cast` false, so that it is not unescaped twice.
    pub fn encode_normalized_text(
        &self,
        cell: PaddedBytes<'_>,
        is_nfc: bool,
        may_cast: bool,
        inference: &FormatInference,
        out: &mut Vec<u8>,
    ) {
        let is_nfc = is_nfc || self.skips_nfc;
        let has_breaks = self.fold_breaks && cell.bytes().contains(&b'\r');
        if self.rules.is_empty() && !has_breaks {
            if may_cast && self.try_encode_cast(cell.bytes(), inference, out) {
                return;
            } else if is_nfc || unicode::is_nfc(cell.bytes()) {
                return write_text(cell, out);
            }
        }
        // Replacing invalid UTF-8 would equate different strings.
        let Ok(mut text) = str::from_utf8(cell.bytes()).map(Cow::Borrowed) else {
            return write_text(cell, out);
        };
        if has_breaks {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let text = if is_nfc { Cow::Borrowed(&*text) } else { unicode::normalize_nfc(&text) };
        // The rules apply to the values inside, and must not change the syntax around them.
        if may_cast
            && self.cast_text_to == LogicalType::Nested
            && self.try_encode_nested(text.as_bytes(), inference, out)
        {
            return;
        }
        let (text, has_rule) = (self.rules.normalize_notation(&text), |rule| self.rules.contains(rule));
        if self.rules.is_null_marker(text.as_bytes()) {
            out.push(EMPTY_TEXT);
        } else if has_rule(Normalization::CURRENCY) && self.try_encode_amount(&text, inference, out) {
        } else if has_rule(Normalization::DATES)
            && let Some(time) = inference.parse_short_clock(text.as_bytes())
        {
            FixedCell::from_time(Tag::Time, time).write(out);
        } else if has_rule(Normalization::DATES)
            && let Some(value) = inference.parse_date(&text, self.basic_dates)
        {
            self.encode(&value, inference, out);
        } else if has_rule(Normalization::NUMBERS)
            && let Some((number, is_integer)) = inference.parse_number(&text)
        {
            inference.add_amount(None);
            self.encode_decimal(&number, is_integer, out);
        } else if !(may_cast && self.try_encode_cast(text.as_bytes(), inference, out)) {
            let text = self.rules.normalize_words(&text);
            match self.rules.parse_boolean(text.as_bytes()) {
                Some(value) => self.encode_boolean(value, out),
                None => write_text(PaddedBytes::new(text.as_bytes()), out),
            }
        }
    }
}
