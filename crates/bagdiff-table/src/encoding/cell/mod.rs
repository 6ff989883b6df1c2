//! The canonical encoding of a cell: two cells are equal exactly when their encodings are.

mod coercion;
pub(crate) mod decode;
mod fast_path;
mod float;
pub(crate) mod kernel;
mod layout;
mod nested;
mod scalar;
mod simd_text;

use bagdiff_read::{Column, Value};
use coercion::ValueEncoder;
use fast_path::TextPath;
pub(crate) use fast_path::{CellBuffer, MAX_OVERWRITE_BYTES, Scratch};
use layout::{EMPTY_TEXT, Tag};

use super::normalize::{FormatInference, Normalization};

/// Encodes the cells of one column, given the column that it is compared with.
pub(crate) struct ColumnEncoder {
    root: ValueEncoder,
    text_path: TextPath,
    /// Shared by all positions inside the column's nested values.
    pub format_inference: FormatInference,
}

impl ColumnEncoder {
    /// Creates the encoder of `this`. With `fold_breaks`, CRLF and CR in text are encoded as LF.
    pub fn new(this: &Column, other: &Column, rules: Normalization, fold_breaks: bool) -> Self {
        let root = ValueEncoder::new([this, other], rules, fold_breaks);
        let text_path = if root.rounds_to_15_digits { TextPath::Reference } else { TextPath::choose(&root) };
        Self { text_path, root, format_inference: FormatInference::default() }
    }

    /// Returns whether `other`, the encoder of the other side, gives identical scalars the same encoding.
    #[inline]
    pub fn has_same_encoding(&self, other: &Self) -> bool {
        self.root.cast_text_to == other.root.cast_text_to
            && self.format_inference.has_same_formats(&other.format_inference)
    }

    /// Returns the offset of the text in an encoded text `cell`.
    #[inline]
    pub fn text_header_len(cell: &[u8]) -> usize {
        if cell[0] == Tag::LongText as u8 { 1 + size_of::<u64>() } else { 1 }
    }

    /// Returns whether an encoded `cell` is null or the empty string.
    #[inline]
    pub fn is_empty(cell: &[u8]) -> bool {
        cell == [EMPTY_TEXT] || cell == [Tag::Null as u8]
    }

    /// Appends the encoding of `value`. This is the reference for every fast path. With `is_nfc`, the text of
    /// `value` is known to be in NFC.
    pub fn encode(&self, value: &Value<'_>, is_nfc: bool, out: &mut Vec<u8>) {
        match *value {
            Value::Text(text) => self.root.encode_text(text, is_nfc, &self.format_inference, out),
            _ => self.root.encode(value, &self.format_inference, out),
        }
    }
}
