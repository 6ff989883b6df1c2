//! Formats values as text.

use std::borrow::Cow;
use std::io::Write;

use super::{PaddedBytes, Value};

impl<'a> Value<'a> {
    /// Appends the source text of the value, or else its shortest representation. Nested values are
    /// formatted as JSON, and null as the empty string.
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => {}
            Self::Text(text) | Self::Bytes(text) | Self::Number(text) | Self::Json(text) => {
                text.append_to(out)
            }
            Self::List(list) => Self::write_json_array(list.iter(), out),
            Self::Map(map) => Self::write_json_object(map.iter_entries(), out),
            Self::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Decimal(units, scale) => {
                write_decimal(itoa::Buffer::new().format(units), scale.into(), out)
            }
            Self::Float32(value) => write_float(zmij::Buffer::new().format(value), out),
            Self::Float64(value) => write_float(zmij::Buffer::new().format(value), out),
            Self::Date(time) => time.write_date(false, out),
            Self::DateTime(time) => time.write_date(true, out),
            Self::Instant(time) => {
                time.write_date(true, out);
                out.push(b'Z');
            }
            Self::Time(time) | Self::Duration(time) => time.write_clock(out),
            Self::Interval(interval) => interval.write_text(out),
            Self::Uuid(bytes) => {
                for (index, byte) in bytes.into_iter().enumerate() {
                    out.extend(matches!(index, 4 | 6 | 8 | 10).then_some(b'-'));
                    out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
                }
            }
        }
    }

    /// Returns the text of the value, or `None` for null. Invalid UTF-8 is escaped as `\xFF`.
    pub fn to_str(&self) -> Option<Cow<'a, str>> {
        match self {
            Self::Null => None,
            Self::Text(text) | Self::Bytes(text) | Self::Number(text) | Self::Json(text) => {
                Some(text.to_str())
            }
            _ => {
                let mut bytes = Vec::new();
                self.write_text(&mut bytes);
                Some(PaddedBytes::new(&bytes).to_str().into_owned().into())
            }
        }
    }
}

/// Appends the integer `units` divided by 10^`scale`.
pub(crate) fn write_decimal(units: &str, scale: i32, out: &mut Vec<u8>) {
    let digits = units.trim_start_matches('-');
    out.extend_from_slice(&units.as_bytes()[..units.len() - digits.len()]);
    let shift = scale.unsigned_abs() as usize;
    if scale > 0 {
        let (integer, fraction) = digits.split_at(digits.len().saturating_sub(shift));
        let _ = write!(out, "{integer:0>1}.{fraction:0>shift$}");
    } else {
        out.extend_from_slice(digits.as_bytes());
        out.resize(out.len() + if digits == "0" { 0 } else { shift }, b'0');
    }
}

fn write_float(shortest: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(shortest.strip_suffix(".0").unwrap_or(shortest).as_bytes());
}
