//! The fast path for an object that has the same field names, order and whitespace as the previous one.
//!
//! The parser has validated the text between the values of that object. If the same text separates scalar values
//! without escapes or exponents, this object is valid too. The parser handles every other object.

use std::ops::Range;

use crate::{PaddedBytes, Value};

/// The lowest bit of each of 16 bytes.
const LOW_BITS: u128 = u128::from_le_bytes([1; 16]);

/// The text before a value, or after the last value.
struct Literal<'a> {
    text: &'a [u8],
    /// The first 16 bytes of `text`, and a mask for as many as it has.
    prefix: u128,
    prefix_mask: u128,
}

impl<'a> Literal<'a> {
    fn new(text: &'a [u8]) -> Self {
        let bytes = text.iter().take(16).rev();
        let (prefix, prefix_mask) =
            bytes.fold((0, 0), |(prefix, mask), &byte| (prefix << 8 | u128::from(byte), mask << 8 | 0xff));
        Self { text, prefix, prefix_mask }
    }

    /// Returns the end offset of this literal if `block` has it at `offset`.
    #[inline(always)]
    fn try_match(&self, block: &[u8], offset: usize) -> Option<usize> {
        let is_match = load_window(block, offset)? & self.prefix_mask == self.prefix
            && (self.text.len() <= 16 || block[offset..].starts_with(self.text));
        is_match.then_some(offset + self.text.len())
    }
}

/// The layout of the last parsed object of a block.
pub(super) struct ObjectTemplate<'a> {
    block: &'a [u8],
    /// The literal before each value, and the value's column.
    fields: Vec<(Literal<'a>, usize)>,
    /// The literal after the last value, once the template is complete.
    suffix: Option<Literal<'a>>,
    /// The offset at which the next literal starts, while the template is incomplete.
    literal_start: usize,
}

impl<'a> ObjectTemplate<'a> {
    pub fn new(block: &'a [u8]) -> Self {
        Self { block, fields: Vec::new(), suffix: None, literal_start: 0 }
    }

    /// Discards the template, and starts to record that of the object at `start`.
    pub fn begin_object(&mut self, start: usize) {
        self.fields.clear();
        (self.suffix, self.literal_start) = (None, start);
    }

    pub fn add_field(&mut self, value_range: Range<usize>, column: usize) {
        self.fields.push((Literal::new(&self.block[self.literal_start..value_range.start]), column));
        self.literal_start = value_range.end;
    }

    pub fn iter_columns(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().map(|field| field.1)
    }

    pub fn end_object(&mut self, end: usize) {
        self.suffix = Some(Literal::new(&self.block[self.literal_start..end]));
    }

    /// Passes each column and value of the object at `offset` to `accept_value`, and returns its end offset.
    /// Returns `None`, possibly after some values, if the object does not match or `accept_value` returns false.
    #[inline(always)]
    pub fn try_match(
        &self,
        mut offset: usize,
        mut accept_value: impl FnMut(usize, Value<'a>) -> bool,
    ) -> Option<usize> {
        let (block, suffix) = (self.block, self.suffix.as_ref()?);
        for (literal, column) in &self.fields {
            let start = literal.try_match(block, offset)?;
            let match_keyword = |keyword: &[u8], value| {
                block[start..].starts_with(keyword).then_some((value, start + keyword.len()))
            };
            let (value, end) = match block.get(start)? {
                b'"' => {
                    let end = find_string_end(block, start + 1)?;
                    (Value::Text(PaddedBytes::from_range(block, start + 1, end)), end + 1)
                }
                b'n' => match_keyword(b"null", Value::Null)?,
                b't' => match_keyword(b"true", Value::Bool(true))?,
                b'f' => match_keyword(b"false", Value::Bool(false))?,
                _ => {
                    let end = find_number_end(block, start)?;
                    (Value::Number(PaddedBytes::from_range(block, start, end)), end)
                }
            };
            offset = accept_value(*column, value).then_some(end)?;
        }
        suffix.try_match(block, offset)
    }
}

#[inline(always)]
fn load_window(block: &[u8], offset: usize) -> Option<u128> {
    block.get(offset..)?.first_chunk().map(|&bytes| u128::from_le_bytes(bytes))
}

/// Sets the high bit of the first byte of `window` that is less than `limit`, and of no earlier byte.
#[inline(always)]
fn mask_less_than(window: u128, limit: u8) -> u128 {
    window.wrapping_sub(LOW_BITS * u128::from(limit)) & !window & LOW_BITS << 7
}

/// Returns the first offset from `offset` whose high bit `compute_mask` sets.
#[inline(always)]
fn find_first_match(block: &[u8], mut offset: usize, compute_mask: impl Fn(u128) -> u128) -> Option<usize> {
    loop {
        match compute_mask(load_window(block, offset)?) {
            0 => offset += 16,
            mask => return Some(offset + mask.trailing_zeros() as usize / 8),
        }
    }
}

/// Returns the offset of the closing quote of a string without escapes or control characters.
#[inline(always)]
fn find_string_end(block: &[u8], start: usize) -> Option<usize> {
    let mask_equal = |window, byte| mask_less_than(window ^ (LOW_BITS * u128::from(byte)), 1);
    find_first_match(block, start, |window| {
        mask_equal(window, b'"') | mask_equal(window, b'\\') | mask_less_than(window, b' ')
    })
    .filter(|&end| block[end] == b'"')
}

/// Returns the end offset of a number's integer part and fraction. An exponent fails to match the next literal.
#[inline(always)]
fn find_number_end(block: &[u8], start: usize) -> Option<usize> {
    let mask_non_digits = |window: u128| {
        let digits = window ^ (LOW_BITS * u128::from(b'0'));
        (digits.wrapping_add(LOW_BITS * (0x80 - 10)) | digits) & LOW_BITS << 7
    };
    let skip_digits = |offset| find_first_match(block, offset, mask_non_digits).filter(|&end| end > offset);
    let first_digit = start + usize::from(block[start] == b'-');
    let integer_end =
        skip_digits(first_digit).filter(|&end| block[first_digit] != b'0' || end == first_digit + 1)?;
    if block[integer_end] == b'.' { skip_digits(integer_end + 1) } else { Some(integer_end) }
}
