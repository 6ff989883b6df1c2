//! Byte slices that can be read past their end.

use std::borrow::Cow;

/// A byte slice that keeps access to the rest of its buffer, so that short slices can be loaded as SIMD vectors.
#[derive(Clone, Copy, Debug)]
pub struct PaddedBytes<'a> {
    padded: &'a [u8],
    len: usize,
}

impl<'a> PaddedBytes<'a> {
    /// Wraps `bytes`, with no padding.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { padded: bytes, len: bytes.len() }
    }

    /// Wraps `buffer[start..end]`, with the rest of `buffer` as padding.
    #[inline(always)]
    pub fn from_range(buffer: &'a [u8], start: usize, end: usize) -> Self {
        Self { padded: &buffer[start..], len: end - start }
    }

    /// Returns the bytes without the padding.
    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        &self.padded[..self.len]
    }

    /// Returns the bytes and the padding.
    #[inline(always)]
    pub(super) fn padded_bytes(&self) -> &'a [u8] {
        self.padded
    }

    /// Returns the first `N` bytes, including padding, or `None` if the buffer is shorter.
    #[inline(always)]
    pub fn window<const N: usize>(&self) -> Option<&'a [u8; N]> {
        self.padded.first_chunk()
    }

    /// Returns the bytes as a string. Invalid UTF-8, which only Arrow arrays can contain, is escaped as `\xFF`.
    #[inline]
    pub fn to_str(&self) -> Cow<'a, str> {
        str::from_utf8(self.bytes()).map_or_else(|_| escape_invalid_utf8(self.bytes()).into(), Cow::Borrowed)
    }

    /// Returns the length without the padding.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns whether the length is 0.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns whether every byte is a space or a tab.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.bytes().iter().all(|byte| matches!(byte, b' ' | b'\t'))
    }

    /// Appends the bytes to `out`.
    #[inline(always)]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        bagdiff::append_range(out, self.padded, 0..self.len);
    }
}

#[cold]
fn escape_invalid_utf8(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text
}
