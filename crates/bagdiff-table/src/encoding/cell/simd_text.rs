//! Applies loose rules to text of fewer than 64 bytes, classified by SIMD bitmasks. The result is the same as that
//! of [`ColumnEncoder::encode`].

use std::ops::Range;

use bagdiff_read::{PaddedBytes, Value};
use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u8x64};

use super::ColumnEncoder;
use super::fast_path::{CellBuffer, store_cell};
use super::layout::{EMPTY_TEXT, FixedCell, Tag};
use crate::encoding::normalize::{CharTable, Normalization, currency, decimal, numbers};

/// A cell and its padding, long enough to load a vector from any offset in the cell.
type Window = [u8; 128];

/// Returns the bitmask of the first `count` bytes.
#[inline(always)]
fn make_prefix_mask(count: usize) -> u64 {
    (1 << count) - 1
}

impl ColumnEncoder {
    /// [`try_encode_fast`](Self::try_encode_fast) for text that may need normalization.
    #[inline(always)]
    pub(super) fn try_normalize_text<S: Simd>(
        &self,
        simd: S,
        mut text: PaddedBytes<'_>,
        is_nfc: bool,
        buffer: &mut CellBuffer,
    ) -> Option<usize> {
        if self.root.rules.contains(Normalization::FORMULAS)
            && let [b'=', b'"', string @ .., b'"'] = text.bytes()
            && string.len() < 64
        {
            // Another rule could turn a non-ASCII character into a quote.
            string.iter().all(|&byte| byte != b'"' && byte.is_ascii()).then_some(())?;
            text =
                PaddedBytes::from_range(text.window::<{ 2 + size_of::<Window>() }>()?, 2, 2 + string.len());
        }
        let len = match text.len() {
            len @ ..32 => self.try_normalize_vector::<S, u8x32<S>>(simd, text.window()?, len, is_nfc, buffer),
            len @ ..64 => self.try_normalize_long_text(simd, text.window()?, len, is_nfc, buffer),
            _ => None,
        }?;
        if self.root.rules.contains(Normalization::BOOLEANS)
            && len <= 6
            && usize::from(buffer[0]) + 1 == len
            && let Some(value) = self.root.rules.parse_boolean(&buffer[1..len])
        {
            return Some(store_cell(self.try_encode_decimal(value.into(), 0)?, buffer));
        }
        Some(len)
    }

    #[inline(never)]
    fn try_normalize_long_text<S: Simd>(
        &self,
        simd: S,
        window: &Window,
        len: usize,
        is_nfc: bool,
        buffer: &mut CellBuffer,
    ) -> Option<usize> {
        simd.vectorize(
            #[inline(always)]
            || self.try_normalize_vector::<S, u8x64<S>>(simd, window, len, is_nfc, buffer),
        )
    }

    #[inline(always)]
    fn try_normalize_vector<S: Simd, V: SimdInt<S, Element = u8>>(
        &self,
        simd: S,
        window: &Window,
        mut len: usize,
        is_nfc: bool,
        buffer: &mut CellBuffer,
    ) -> Option<usize> {
        let (rules, mut start, mut bytes) = (self.root.rules, 0, V::from_slice(simd, &window[..V::LEN]));
        if rules.contains(Normalization::SPACES) {
            let spaces = bytes.simd_eq(b' ').to_bitmask();
            let non_spaces = make_prefix_mask(len) & !spaces;
            start = non_spaces.trailing_zeros() as usize % 64;
            len = 64 - non_spaces.leading_zeros() as usize - start;
            if (spaces & spaces >> 1) >> start & make_prefix_mask(len) != 0 {
                return None;
            }
            bytes = V::from_slice(simd, &window[start..start + V::LEN]);
        }
        let (cell, cell_mask) = (PaddedBytes::from_range(window, start, start + len), make_prefix_mask(len));
        // Text that is not known to be in NFC may come from Arrow, and so may be invalid UTF-8.
        let needs_validation = !is_nfc && bytes.simd_ge(0x80).to_bitmask() & cell_mask != 0;
        if bytes.simd_lt(b' ').to_bitmask() & cell_mask != 0
            || window[start] == b'=' && rules.contains(Normalization::FORMULAS)
            || needs_validation && str::from_utf8(cell.bytes()).is_err()
        {
            return None;
        }
        if rules.intersects(
            Normalization::WORDS | Normalization::NULLS | Normalization::NUMBERS | Normalization::DATES,
        ) {
            let digits = (bytes - b'0').simd_lt(10).to_bitmask() & cell_mask;
            if digits == 0 && rules.is_null_marker(cell.bytes()) {
                return Some(store_cell(FixedCell::from_byte(EMPTY_TEXT), buffer));
            } else if digits != 0
                && rules.intersects(Normalization::NUMBERS | Normalization::DATES)
                && let Some(value) = self.try_parse_number_or_date(cell, cell_mask & !digits)?
            {
                return Some(store_cell(value, buffer));
            } else if rules.contains(Normalization::WORDS)
                && (bytes.simd_eq(b' ') | bytes.simd_eq(b',')).to_bitmask() & cell_mask != 0
            {
                return None;
            }
        }
        let lead_bytes = bytes.simd_ge(0xc0).to_bitmask() & cell_mask;
        if lead_bytes != 0 && !(is_nfc && rules.is_empty()) {
            // Han and Hangul syllables have no case, accents or spaces, and their first two bytes identify them.
            let invariant = (bytes - 0xe4).simd_le(0xed - 0xe4).to_bitmask()
                & !(bytes.simd_eq(0xea).to_bitmask() & bytes.simd_lt(0xb0).to_bitmask() >> 1);
            if lead_bytes & !invariant != 0 {
                let starts = lead_bytes | bytes.simd_lt(0x80).to_bitmask() & cell_mask;
                return normalize_chars(CharTable::for_rules(rules), &window[start..], starts, buffer);
            }
        }
        if rules.contains(Normalization::CASE) {
            bytes += (bytes - b'A').simd_lt(26).select(V::splat(simd, b'a' - b'A'), V::splat(simd, 0));
        }
        buffer[0] = len as u8;
        bytes.store_slice(&mut buffer[1..=V::LEN]);
        Some(1 + len)
    }

    /// Parses a `cell` that has digits, given the bitmask of its `non_digits`. Returns `Some(None)` if it is
    /// certainly text, and `None` if the reference encoder must decide.
    #[inline(always)]
    fn try_parse_number_or_date(&self, cell: PaddedBytes<'_>, non_digits: u64) -> Option<Option<FixedCell>> {
        let (text, len) = (cell.window::<64>()?, cell.len());
        let (rules, inference) = (self.root.rules, &self.format_inference);
        if rules.contains(Normalization::CURRENCY)
            && non_digits & (1 | 1 << (len - 1)) != 0
            && let Some(amount) = currency::split_amount(cell.bytes())
        {
            return self.try_encode_amount(&amount).map(Some);
        } else if rules.contains(Normalization::DATES) {
            if non_digits == 0 && len == 8 {
                let digits = decimal::parse_digit_range(text, 0..len)?;
                if let Some(Value::Date(day)) = inference.parse_basic_date(digits, self.root.basic_dates) {
                    return Some(Some(FixedCell::from_time(Tag::DateTime, day)));
                }
            } else if let Some(time) = inference.parse_short_clock(cell.bytes()) {
                return Some(Some(FixedCell::from_time(Tag::Time, time)));
            }
        }
        let sign_len = usize::from(text[0] == b'-');
        let separators = non_digits >> sign_len << sign_len;
        let first_index = (separators | 1 << len).trailing_zeros() as usize;
        let (separator, later_separators) = (text[first_index], separators & separators.wrapping_sub(1));
        if separators == 0
            || later_separators == 0
                && matches!(separator, b'.' | b',')
                && sign_len < first_index
                && first_index + 1 < len
        {
            // Digits with at most one separator cannot be a date.
            if !rules.contains(Normalization::NUMBERS) {
                return Some(None);
            }
            let (units, mut scale) = (decimal::parse_units(text, sign_len, first_index, len)?, 0);
            if separators != 0 {
                let fraction_len = len - first_index - 1;
                let may_group = fraction_len == 3 && first_index - sign_len <= 3 && text[sign_len] != b'0';
                scale = if inference.is_decimal_mark(separator == b',', may_group)? {
                    fraction_len as u8
                } else {
                    0
                };
            }
            let (units, scale) = decimal::strip_trailing_zeros(units, scale);
            inference.add_amount(None);
            return self.try_encode_decimal(units, scale).map(Some);
        } else if rules.contains(Normalization::NUMBERS)
            && matches!(separator, b'.' | b',')
            && later_separators.trailing_zeros() as usize == first_index + 4
        {
            // No component of a date has three digits.
            let amount = currency::Amount {
                number: &text[sign_len..len],
                symbol_index: None,
                is_negative: sign_len == 1,
            };
            return self.try_encode_amount(&amount).map(Some);
        } else if !rules.contains(Normalization::DATES) || len < 6 {
            let may_be_number = matches!(separator, b'+' | b'.' | b',' | b'\'' | b' ' | b'e' | b'E' | 0x80..);
            return (!may_be_number || !rules.contains(Normalization::NUMBERS)).then_some(None);
        }
        let second_index = later_separators.trailing_zeros() as usize;
        if non_digits.count_ones() != 2
            || sign_len == 1
            || !matches!(separator, b'/' | b'.' | b'-')
            || text[second_index] != separator
        {
            return None;
        }
        let fields = [
            parse_field(text, 0..first_index)?,
            parse_field(text, first_index + 1..second_index)?,
            parse_field(text, second_index + 1..len)?,
        ];
        match inference.parse_numeric_date(fields)? {
            Value::Date(day) => Some(Some(FixedCell::from_time(Tag::DateTime, day))),
            _ => None,
        }
    }

    /// Encodes an `amount` whose number is short and whose symbol is not compared.
    #[inline(never)]
    fn try_encode_amount(&self, amount: &currency::Amount<'_>) -> Option<FixedCell> {
        let (number, inference) = (numbers::parse_short(amount.number)?, &self.format_inference);
        let has_fraction = number
            .has_decimal_comma
            .map_or(Some(false), |is_comma| inference.is_decimal_mark(is_comma, number.may_group))?;
        inference.add_amount(amount.symbol_index).is_none().then_some(())?;
        let units = if amount.is_negative { -number.units } else { number.units };
        let (units, scale) =
            decimal::strip_trailing_zeros(units, if has_fraction { number.scale } else { 0 });
        self.try_encode_decimal(units, scale)
    }
}

/// Returns the value and the number of the digits in `range`.
#[inline(always)]
fn parse_field(text: &[u8], range: Range<usize>) -> Option<(i64, usize)> {
    Some((decimal::parse_digit_range(text, range.clone())?, range.len()))
}

/// Normalizes the UTF-8 `text` one character at a time. `starts` has a bit for the first byte of each.
#[inline(always)]
fn normalize_chars(table: CharTable, text: &[u8], mut starts: u64, buffer: &mut CellBuffer) -> Option<usize> {
    let mut end = 1;
    while starts != 0 {
        let [lead, byte2, byte3] = text[starts.trailing_zeros() as usize..].first_chunk()?.map(u32::from);
        let two_byte_code = (lead & 0x1f) << 6 | byte2 & 0x3f;
        let short_code = std::hint::select_unpredictable(lead < 0x80, lead, two_byte_code);
        let normalized =
            table.get(if lead < 0xe0 { short_code } else { two_byte_code << 6 | byte3 & 0x3f })?;
        *buffer.get_mut(end..)?.first_chunk_mut()? = normalized;
        end += usize::from(normalized[7]);
        starts &= starts - 1;
    }
    buffer[0] = (end - 1) as u8;
    (end <= Tag::LongText as usize).then_some(end)
}
