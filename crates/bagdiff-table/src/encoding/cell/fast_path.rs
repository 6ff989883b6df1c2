//! Encodes the most common cells directly into a buffer, with the same result as [`ColumnEncoder::encode`].

use bagdiff_read::{LogicalType, PaddedBytes, Value};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

use super::ColumnEncoder;
use super::coercion::ValueEncoder;
use super::float::{self, Precision};
use super::layout::{FixedCell, Tag};
use crate::encoding::normalize::decimal::strip_trailing_zeros;
use crate::encoding::normalize::{Decimal, Normalization};

/// A buffer that fits any cell of the fast path.
pub(crate) type CellBuffer = [u8; 256];
/// The number of bytes past the end of a cell that the fast path may overwrite.
pub(crate) const MAX_OVERWRITE_BYTES: usize = 64;

/// Buffers for one cell at a time: one for the fast path, and one for the reference encoder.
pub(crate) struct Scratch(CellBuffer, Vec<u8>);

impl Scratch {
    /// Returns the result of [`ColumnEncoder::encode`].
    pub fn encode_reference(&mut self, encoder: &ColumnEncoder, value: &Value<'_>, is_nfc: bool) -> &[u8] {
        self.1.clear();
        encoder.encode(value, is_nfc, &mut self.1);
        &self.1
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self([0; _], Vec::new())
    }
}

/// The fast path for the text cells of a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TextPath {
    Copy,
    /// Applies loose rules and line break folding, which leave most cells almost unchanged.
    Normalize,
    ParseNumber,
    /// There is no fast path.
    Reference,
}

impl TextPath {
    pub fn choose(encoder: &ValueEncoder) -> Self {
        let preserves_numbers =
            (Normalization::CASE | Normalization::SPACES | Normalization::ACCENTS).contains(encoder.rules);
        match encoder.cast_text_to {
            LogicalType::Text if encoder.rules.is_empty() && !encoder.fold_breaks => Self::Copy,
            LogicalType::Text => Self::Normalize,
            LogicalType::Number | LogicalType::Float64 if preserves_numbers => Self::ParseNumber,
            _ => Self::Reference,
        }
    }
}

impl ColumnEncoder {
    /// Returns whether text in NFC is encoded unchanged.
    #[inline(always)]
    pub fn copies_text(&self) -> bool {
        self.text_path == TextPath::Copy
    }

    /// Encodes `value` at the start of `buffer` and returns its length, or `None` if it has no fast path.
    #[inline(always)]
    pub fn try_encode_fast<S: Simd>(
        &self,
        simd: S,
        value: &Value<'_>,
        is_nfc: bool,
        buffer: &mut CellBuffer,
    ) -> Option<usize> {
        let cell = match *value {
            Value::Text(text) if self.copies_text() => return try_copy_text(simd, text, is_nfc, buffer),
            Value::Text(text) if self.text_path == TextPath::Normalize => {
                return self.try_normalize_text(simd, text, is_nfc, buffer);
            }
            Value::Text(text) if self.text_path == TextPath::ParseNumber => {
                self.try_encode_short_number(text)?
            }
            Value::Null => FixedCell::from_byte(self.root.null_byte),
            _ if self.root.compares_as_text || self.root.rounds_to_15_digits => return None,
            Value::Bool(_) if self.root.rules.contains(Normalization::BOOLEANS) => return None,
            Value::Instant(_) | Value::Time(_) | Value::Duration(_)
                if self.root.rules.contains(Normalization::DATES) =>
            {
                return None;
            }
            Value::Number(text) => self.try_encode_short_number(text)?,
            _ => try_encode_fixed(value, self.root.float_precision)?,
        };
        Some(store_cell(cell, buffer))
    }

    /// Returns the encoding of `value`, using the fast path if there is one.
    pub fn encode_to_scratch<'a>(
        &self,
        value: &Value<'_>,
        is_nfc: bool,
        scratch: &'a mut Scratch,
    ) -> &'a [u8] {
        match dispatch!(Level::new(), simd => self.try_encode_fast(simd, value, is_nfc, &mut scratch.0)) {
            Some(len) => &scratch.0[..len],
            None => scratch.encode_reference(self, value, is_nfc),
        }
    }

    #[inline(always)]
    fn try_encode_short_number(&self, text: PaddedBytes<'_>) -> Option<FixedCell> {
        let (units, scale) = Decimal::parse_short(text)?;
        self.try_encode_decimal(units, scale)
    }

    #[inline(always)]
    pub(super) fn try_encode_decimal(&self, units: i64, scale: u8) -> Option<FixedCell> {
        match self.root.float_precision {
            None => Some(FixedCell::from_decimal(units, scale)),
            Some(Precision::Double) => float::from_short_decimal(units, scale).map(FixedCell::from_float),
            Some(Precision::Half | Precision::Single) => None,
        }
    }
}

/// Returns the cell of a fixed-width `value` in a column that is compared by type and has no loose rule for it.
#[inline(always)]
pub(super) fn try_encode_fixed(value: &Value<'_>, float_precision: Option<Precision>) -> Option<FixedCell> {
    let encode_float = |float: f64| (!float.is_nan()).then_some(FixedCell::from_float(float));
    match (*value, float_precision) {
        (Value::Bool(value), _) => Some(FixedCell::from_bool(value)),
        (Value::Decimal(units, scale), None) => {
            let (units, scale) = strip_trailing_zeros(units, scale);
            Some(FixedCell::from_decimal(units, scale))
        }
        (Value::Decimal(units, scale), Some(Precision::Double)) => {
            float::from_short_decimal(units, scale).map(FixedCell::from_float)
        }
        (Value::Float32(float), Some(_)) => encode_float(float.into()),
        (Value::Float64(float), Some(_)) => encode_float(float),
        (Value::Date(time) | Value::DateTime(time), _) => Some(FixedCell::from_time(Tag::DateTime, time)),
        (Value::Instant(time), _) => Some(FixedCell::from_time(Tag::Instant, time)),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn store_cell(cell: FixedCell, buffer: &mut CellBuffer) -> usize {
    buffer[..16].copy_from_slice(&cell.bits.to_le_bytes());
    cell.len
}

/// [`ColumnEncoder::try_encode_fast`] for an encoder that [copies text](ColumnEncoder::copies_text).
#[inline(always)]
fn try_copy_text<S: Simd>(
    simd: S,
    text: PaddedBytes<'_>,
    is_nfc: bool,
    buffer: &mut CellBuffer,
) -> Option<usize> {
    let is_ascii = match text.window::<32>() {
        Some(window) if text.len() <= window.len() => {
            let bytes = u8x32::from_slice(simd, window);
            bytes.store_slice(&mut buffer[1..33]);
            bytes.simd_ge(0x80).to_bitmask().trailing_zeros() as usize >= text.len()
        }
        _ if text.len() < Tag::LongText as usize => {
            buffer[1..][..text.len()].copy_from_slice(text.bytes());
            false
        }
        _ => return None,
    };
    buffer[0] = text.len() as u8;
    (is_nfc || is_ascii || bagdiff::unicode::is_nfc(text.bytes())).then_some(1 + text.len())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use bagdiff_read::time::Timespec;
    use bagdiff_read::{Column, TypeSystem};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn generate_column() -> impl Strategy<Value = Column> {
        use LogicalType::*;
        let data_types =
            select(&[Text, Text, Text, Number, Float32, Float64, Temporal, Mixed, Float16, Bytes]);
        (data_types, select(&[TypeSystem::Untyped, TypeSystem::Json, TypeSystem::Typed]))
            .prop_map(|(data_type, type_system)| Column::new(String::new(), data_type, type_system))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 8_000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn fast_path_matches_the_reference_encoder(
            (this, other, fold_breaks) in (generate_column(), generate_column(), any::<bool>()),
            rules in "(case|spaces|case,spaces,accents|numbers|dates|nulls|words|numbers,dates|all)?",
            text in "[aAzZ@\\[`{ ]{0,70}|[aA \t\ré\u{301}\u{a0}]{0,4}|-?[01]{0,17}(\\.[05]{0,3})?(e-?1)?|[0-9]{1,2}e[0-9]{1,4}|a{225,250}| ?(20[02]4[-/.]0[0-3][-/.][0-3]1|[12]{1,8}([.,][0-4]{0,4})?|n/a|NULL|-) ?|[b, 김漢ꭰＡ\u{3000}ힰ]{0,4}|[aЖΣİßệ ¨😀ᄀ]{0,9}|[Éa]{20,40}|[-+]?[019]{0,10}[-.,/ 'eA−]?[019]{0,9}|[01]{0,3}[1-3](/[01]?[1-3]/|\\.[01]?[1-3]\\.|-[01]?[1-3][-/])[012]{0,5}",
            (units, scale, float) in (prop_oneof![-200..200i64, any::<i64>()], 0..4u8, any::<f64>()),
        ) {
            let [encoder, reference] = [(); 2].map(|()| ColumnEncoder::new(&this, &other, rules.parse().unwrap_or_default(), fold_breaks));
            let padded = format!("{text}{}", "7 é\r".repeat(40));
            let (text, time) = (PaddedBytes::from_range(padded.as_bytes(), 0, text.len()), Timespec::from_units::<1>(units));
            let values =
                [Value::Text(text), Value::Number(text), Value::Decimal(units, scale), Value::Float64(float), Value::Date(time), Value::Instant(time), Value::Null, Value::Bool(units > 0)];
            for (value, is_nfc) in values.iter().flat_map(|value| [(value, false), (value, bagdiff::unicode::is_nfc(text.bytes()))]) {
                let (mut buffer, mut expected) = ([0; 256], Vec::new());
                reference.encode(value, is_nfc, &mut expected);
                if let Some(len) = dispatch!(Level::new(), simd => encoder.try_encode_fast(simd, value, is_nfc, &mut buffer)) {
                    prop_assert_eq!(&buffer[..len], expected, "{:?}", value);
                    prop_assert!(buffer.iter().skip(len + MAX_OVERWRITE_BYTES).all(|&byte| byte == 0), "{:?}", value);
                } else {
                    encoder.encode(value, is_nfc, &mut expected);
                }
                prop_assert_eq!(encoder.format_inference.evidence.load(Relaxed), reference.format_inference.evidence.load(Relaxed));
            }
        }
    }
}
