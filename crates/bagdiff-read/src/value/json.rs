//! Formats nested values as JSON.

use super::Value;

impl Value<'_> {
    /// Appends a JSON array of `elements`.
    pub(super) fn write_json_array(elements: impl IntoIterator<Item = Self>, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, element) in elements.into_iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            element.write_json(out);
        }
        out.push(b']');
    }

    /// Appends a JSON object of `entries`. Keys of every type are written as strings.
    pub(super) fn write_json_object(entries: impl IntoIterator<Item = (Self, Self)>, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, (key, value)) in entries.into_iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            key.write_json_string(out);
            out.push(b':');
            value.write_json(out);
        }
        out.push(b'}');
    }

    fn write_json(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Float32(value) if value.is_infinite() => Self::Float64(value.into()).write_json(out),
            Self::Float64(f64::INFINITY) => out.extend_from_slice(b"Infinity"),
            Self::Float64(f64::NEG_INFINITY) => out.extend_from_slice(b"-Infinity"),
            Self::Number(_) | Self::Json(_) | Self::Bool(_) | Self::Decimal(..) => self.write_text(out),
            Self::Float32(_) | Self::Float64(_) | Self::List(_) | Self::Map(_) => self.write_text(out),
            _ => self.write_json_string(out),
        }
    }

    fn write_json_string(&self, out: &mut Vec<u8>) {
        let text = match self {
            Self::Bytes(bytes) => format!("b'{}'", bytes.bytes().escape_ascii()).into(),
            _ => self.to_str().unwrap_or_default(),
        };
        // Writing a string to a vector cannot fail.
        let _ = serde_json::to_writer(out, &text);
    }
}
