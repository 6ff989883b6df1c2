//! Lists, structs and maps of typed values.

use bagdiff::Batch;
use bumpalo::Bump;

use super::codec::{HEADER_LEN, LIST, MAP, make_header};
use super::{PaddedBytes, Value};

/// The serialized elements of a [`Value::List`], or the alternating keys and values of a [`Value::Map`].
#[derive(Clone, Copy)]
pub struct NestedValues<'a>(pub(super) PaddedBytes<'a>);

impl<'a> NestedValues<'a> {
    /// Iterates over the elements of a list.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Value<'a>> {
        let mut bytes = self.0.padded_bytes();
        let padding_len = bytes.len() - self.0.len();
        std::iter::from_fn(move || (bytes.len() > padding_len).then(|| Value::deserialize(&mut bytes)))
    }

    /// Iterates over the keys and values of a map.
    #[inline]
    pub fn iter_entries(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let mut values = self.iter();
        std::iter::from_fn(move || values.next().zip(values.next()))
    }
}

impl std::fmt::Debug for NestedValues<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// Builds one nested value at a time in a reusable buffer. The caller limits the depth to
/// [`MAX_DEPTH`](crate::MAX_DEPTH).
///
/// ```
/// use bagdiff_read::{NestedBuilder, Value};
///
/// let mut builder = NestedBuilder::default();
/// builder.begin_map();
/// builder.push(&Value::text("sizes"));
/// builder.begin_list();
/// builder.push(&Value::Decimal(15, 1));
/// builder.end();
/// builder.end();
/// assert_eq!(builder.as_value().to_str().unwrap(), r#"{"sizes":[1.5]}"#);
/// ```
#[derive(Debug, Default)]
pub struct NestedBuilder {
    bytes: Vec<u8>,
    /// The header offsets of the lists and maps that have not been ended.
    open_offsets: Vec<usize>,
}

impl NestedBuilder {
    /// The predicate of an error about a value for which [`finish_in`](Self::finish_in) returns `None`.
    pub const TOO_LARGE: &str = "has a nested value that exceeds the limit of 1 GiB";

    /// Past the limit, nothing more is stored.
    #[inline]
    fn is_within_limit(&self) -> bool {
        self.bytes.len() <= Batch::MAX_BYTES
    }

    /// Discards the current value.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.open_offsets.clear();
    }

    /// Begins a list.
    #[inline]
    pub fn begin_list(&mut self) {
        self.begin(LIST);
    }

    /// Begins a map or a struct. Push each key or field name, and then its value.
    #[inline]
    pub fn begin_map(&mut self) {
        self.begin(MAP);
    }

    #[inline]
    fn begin(&mut self, tag: u8) {
        self.open_offsets.push(self.bytes.len());
        if self.is_within_limit() {
            self.bytes.extend_from_slice(&make_header(tag, 0));
        }
    }

    /// Appends a copy of `value`, which may itself be nested, to the innermost list or map.
    #[inline]
    pub fn push(&mut self, value: &Value<'_>) {
        if self.is_within_limit() {
            value.serialize(&mut self.bytes);
        }
    }

    /// Ends the innermost list or map.
    ///
    /// # Panics
    /// If none has been begun.
    #[inline]
    pub fn end(&mut self) {
        let offset = self.open_offsets.pop().expect("`end` must follow `begin_list` or `begin_map`");
        if self.is_within_limit() {
            let header = make_header(self.bytes[offset], (self.bytes.len() - offset - HEADER_LEN) as u32);
            self.bytes[offset..offset + HEADER_LEN].copy_from_slice(&header);
        }
    }

    /// Returns the value, once every list and map has been ended.
    ///
    /// # Panics
    /// If it exceeds 1 GiB.
    #[inline]
    pub fn as_value(&self) -> Value<'_> {
        assert!(self.is_within_limit(), "the builder {}", Self::TOO_LARGE);
        Value::deserialize(&mut &self.bytes[..])
    }

    /// Moves the value into `arena`, and clears the builder. Returns `None` if the value exceeds 1 GiB.
    pub fn finish_in<'a>(&mut self, arena: &'a Bump) -> Option<Value<'a>> {
        let value =
            self.is_within_limit().then(|| Value::deserialize(&mut &*arena.alloc_slice_copy(&self.bytes)));
        self.clear();
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_above_the_limit_is_refused_and_the_builder_remains_usable() {
        let (mut builder, arena, element) = (NestedBuilder::default(), Bump::new(), vec![0; 64 << 20]);
        for (element_count, expected_len) in [(80, None), (1, Some(1))] {
            builder.begin_list();
            (0..element_count).for_each(|_| builder.push(&Value::Bytes(PaddedBytes::new(&element))));
            builder.end();
            let len = match builder.finish_in(&arena) {
                Some(Value::List(elements)) => Some(elements.iter().count()),
                _ => None,
            };
            assert_eq!(len, expected_len);
        }
    }
}
