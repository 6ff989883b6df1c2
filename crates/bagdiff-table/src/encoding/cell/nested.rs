//! The encoding of lists and maps, typed or in JSON text. Their scalars are encoded as top-level values are.
//!
//! The order of list elements is significant, and that of map entries with distinct keys is not.

use std::cell::RefCell;

use bagdiff::unicode;
use bagdiff_read::{LogicalType, MAX_DEPTH, NestedValues, PaddedBytes, Value};
use jiter::{Jiter, Peek};

use super::coercion::ValueEncoder;
use super::layout::{Tag, write_length_prefixed, write_text};
use crate::encoding::normalize::FormatInference;

/// The offsets of an encoded map entry in the output.
struct Entry {
    start: usize,
    key_end: usize,
    end: usize,
    /// The entry is a null field that is encoded as absent.
    is_omitted: bool,
}

thread_local! {
    /// The entries of the maps that are being encoded, innermost last. Reusing it avoids an allocation per map.
    static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// Encodes the entries of one map, and sorts them by key.
struct MapWriter<'a> {
    encoder: &'a ValueEncoder,
    /// The index of the map's first entry in [`ENTRIES`].
    first_entry: usize,
}

impl<'a> MapWriter<'a> {
    fn begin(encoder: &'a ValueEncoder, out: &mut Vec<u8>) -> Self {
        out.push(Tag::Map as u8);
        Self { encoder, first_entry: ENTRIES.with_borrow(Vec::len) }
    }

    fn write_key(&self, key: &Value<'_>, inference: &FormatInference, out: &mut Vec<u8>) {
        match (&self.encoder.children, key) {
            (Some(children), _) => children.key.encode(key, inference, out),
            (None, Value::Text(name)) => match str::from_utf8(name.bytes()) {
                Ok(name) => write_text(PaddedBytes::new(unicode::normalize_nfc(name).as_bytes()), out),
                Err(_) => write_text(*name, out),
            },
            (None, _) => self.encoder.encode(key, inference, out),
        }
    }

    /// Completes the entry whose key is `out[start..]`. `write` receives the encoder of its value.
    fn write_value<T>(
        &self,
        start: usize,
        out: &mut Vec<u8>,
        write: impl FnOnce(&ValueEncoder, &mut Vec<u8>) -> T,
    ) -> T {
        let (encoder, omits_null) = match &self.encoder.children {
            Some(children) if let Some(field) = children.fields.get(&out[start..]) => {
                (&field.encoder, field.omits_null)
            }
            Some(children) => (&children.value, false),
            None => (self.encoder, false),
        };
        let key_end = out.len();
        let result = write(encoder, out);
        let is_omitted = omits_null && out[key_end..] == [encoder.null_byte];
        ENTRIES.with_borrow_mut(|entries| entries.push(Entry { start, key_end, end: out.len(), is_omitted }));
        result
    }

    fn finish(self, out: &mut Vec<u8>) {
        ENTRIES.with_borrow_mut(|entries| {
            let entries = &mut entries[self.first_entry..];
            let Some(start) = entries.first().map(|entry| entry.start) else { return };
            // Entries with the same key keep their order, since a consumer takes either the first or the last.
            entries.sort_unstable_by_key(|entry| (&out[entry.start..entry.key_end], entry.start));
            let end = out.len();
            for (index, entry) in entries.iter().enumerate() {
                let has_same_key =
                    |other: &Entry| out[other.start..other.key_end] == out[entry.start..entry.key_end];
                let neighbors = [index.wrapping_sub(1), index + 1].map(|index| entries.get(index));
                if !entry.is_omitted || neighbors.into_iter().flatten().any(has_same_key) {
                    out.extend_from_within(entry.start..entry.end);
                }
            }
            out.drain(start..end);
        });
        out.push(Tag::End as u8);
    }
}

impl Drop for MapWriter<'_> {
    fn drop(&mut self) {
        ENTRIES.with_borrow_mut(|entries| entries.truncate(self.first_entry));
    }
}

impl ValueEncoder {
    fn get_element_encoder(&self) -> &Self {
        self.children.as_ref().map_or(self, |children| &children.element)
    }

    pub fn encode_list(&self, list: NestedValues<'_>, inference: &FormatInference, out: &mut Vec<u8>) {
        let encoder = self.get_element_encoder();
        out.push(Tag::List as u8);
        list.iter().for_each(|element| encoder.encode(&element, inference, out));
        out.push(Tag::End as u8);
    }

    pub fn encode_map(&self, map: NestedValues<'_>, inference: &FormatInference, out: &mut Vec<u8>) {
        let writer = MapWriter::begin(self, out);
        for (key, value) in map.iter_entries() {
            let start = out.len();
            writer.write_key(&key, inference, out);
            writer.write_value(start, out, |encoder, out| encoder.encode(&value, inference, out));
        }
        writer.finish(out);
    }

    /// Encodes a JSON document. One that is invalid or deeper than `MAX_DEPTH` is compared byte for byte.
    pub fn encode_json(&self, json: &[u8], inference: &FormatInference, out: &mut Vec<u8>) {
        if self.distinguishes_json_null && json.trim_ascii() == b"null" {
            out.push(Tag::JsonNull as u8);
        } else if !self.try_encode_json(json, inference, out) {
            write_length_prefixed(Tag::Bytes, json, out);
        }
    }

    /// Encodes `json` and returns true if it is valid; otherwise leaves `out` unchanged.
    pub fn try_encode_json(&self, json: &[u8], inference: &FormatInference, out: &mut Vec<u8>) -> bool {
        let (start, mut parser) = (out.len(), Jiter::new(json).with_allow_inf_nan());
        let parsed =
            parser.peek().ok().and_then(|next| self.encode_json_value(&mut parser, next, 0, inference, out));
        let is_valid = parsed.is_some() && parser.finish().is_ok();
        if !is_valid {
            out.truncate(start);
        }
        is_valid
    }

    fn encode_json_value(
        &self,
        parser: &mut Jiter<'_>,
        next: Peek,
        depth: usize,
        inference: &FormatInference,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        (depth <= MAX_DEPTH).then_some(())?;
        match next {
            Peek::Null => out.push(parser.known_null().ok().map(|()| self.null_byte)?),
            Peek::True | Peek::False => {
                self.encode(&Value::Bool(parser.known_bool(next).ok()?), inference, out)
            }
            Peek::String => {
                let text = PaddedBytes::new(parser.known_str().ok()?.as_bytes());
                self.encode_normalized_text(
                    text,
                    false,
                    self.cast_text_to != LogicalType::Nested,
                    inference,
                    out,
                );
            }
            Peek::Array => {
                out.push(Tag::List as u8);
                let mut element = parser.known_array().ok()?;
                while let Some(next) = element {
                    self.get_element_encoder().encode_json_value(parser, next, depth + 1, inference, out)?;
                    element = parser.array_step().ok()?;
                }
                out.push(Tag::End as u8);
            }
            Peek::Object => {
                let writer = MapWriter::begin(self, out);
                let mut key = parser.known_object().ok()?;
                while let Some(name) = key {
                    let start = out.len();
                    writer.write_key(&Value::text(name), inference, out);
                    let next = parser.peek().ok()?;
                    writer.write_value(start, out, |encoder, out| {
                        encoder.encode_json_value(parser, next, depth + 1, inference, out)
                    })?;
                    key = parser.next_key().ok()?;
                }
                writer.finish(out);
            }
            _ => self.encode(
                &Value::Number(PaddedBytes::new(parser.next_number_bytes().ok()?)),
                inference,
                out,
            ),
        }
        Some(())
    }
}
