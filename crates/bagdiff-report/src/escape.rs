//! Escapes users' text for a terminal, in JSON and in CSV.
//!
//! Each function rewrites `out[start..]`, which has just been appended and usually needs no escaping.

use std::io::Write;

use bagdiff_read::Value;

/// Returns whether a terminal would interpret `c`, or show it as nothing or as a plain space.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || c.is_whitespace() && c != ' '
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

#[inline(always)]
fn contains_byte(bytes: &[u8], predicate: impl Fn(u8) -> bool) -> bool {
    bytes.iter().fold(false, |found, &byte| found | predicate(byte))
}

/// Returns whether `value` is short ASCII text with no quote, comma or backslash, which no format escapes.
/// It is tested at one fixed size, since a branch on its length could not be predicted.
#[inline(always)]
pub(crate) fn is_plain(value: &Value<'_>) -> bool {
    let Value::Text(text) = value else { return false };
    text.window::<32>().filter(|_| text.len() <= 32).is_some_and(|window| {
        let is_special =
            |byte: u8| !(b' '..=b'~').contains(&byte) | (byte == b'"') | (byte == b',') | (byte == b'\\');
        !(0..32).fold(false, |found, index: u8| {
            found | is_special(window[usize::from(index)]) & (index < text.len() as u8)
        })
    })
}

/// Escapes control and invisible characters as `\t` or `\u{1b}`, and bytes that are not UTF-8 as `\xFF`.
pub fn escape_control_chars(out: &mut Vec<u8>, start: usize) {
    if !contains_byte(&out[start..], |byte| !(b' '..=b'~').contains(&byte)) {
        return;
    }
    for chunk in out.split_off(start).utf8_chunks() {
        for c in chunk.valid().chars() {
            let _ = if is_hidden(c) { write!(out, "{}", c.escape_default()) } else { write!(out, "{c}") };
        }
        chunk.invalid().iter().for_each(|byte| drop(write!(out, "\\x{byte:02X}")));
    }
}

/// Returns `text` as [`escape_control_chars`] rewrites it.
pub fn escape_for_terminal(text: &str) -> String {
    let mut out = text.into();
    escape_control_chars(&mut out, 0);
    String::from_utf8_lossy(&out).into_owned()
}

/// Puts the text in double quotes, on one line, with every character visible.
pub(crate) fn quote(out: &mut Vec<u8>, start: usize) {
    let text = out.split_off(start);
    out.push(b'"');
    for byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        out.push(byte);
    }
    escape_control_chars(out, start);
    out.push(b'"');
}

/// Quotes the text of `value` if it has a delimiter or a hidden character, or resembles null.
#[inline]
pub(crate) fn quote_if_ambiguous(value: &Value<'_>, out: &mut Vec<u8>, start: usize) {
    let text = &out[start..];
    let is_ambiguous = matches!(text, [] | [b' ', ..] | [.., b' '] | b"null")
        || !is_plain(value)
            && (contains_byte(text, |byte| matches!(byte, ..b' ' | b'"' | b',' | 0x7f))
                || !text.is_ascii() && str::from_utf8(text).map_or(true, |text| text.contains(is_hidden)));
    if is_ambiguous {
        quote(out, start);
    }
}

/// Escapes the text for the inside of a JSON string. It must be UTF-8.
#[inline]
pub(crate) fn escape_json(out: &mut Vec<u8>, start: usize) {
    // 0xC2 begins the C1 control characters, which JSON allows and terminals interpret.
    if contains_byte(&out[start..], |byte| {
        (byte < b' ') | (byte == b'"') | (byte == b'\\') | (byte == 0x7f) | (byte == 0xc2)
    }) {
        let string = serde_json::Value::from(String::from_utf8_lossy(&out.split_off(start))).to_string();
        for c in string[1..string.len() - 1].chars() {
            let _ = if c.is_control() { write!(out, "\\u{:04x}", u32::from(c)) } else { write!(out, "{c}") };
        }
    }
}

/// Appends `text` as a JSON string.
#[inline]
pub fn push_json_string(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    let start = out.len();
    out.extend_from_slice(text.as_bytes());
    escape_json(out, start);
    out.push(b'"');
}

/// Quotes the text if a CSV field requires it.
#[inline]
pub(crate) fn escape_csv(out: &mut Vec<u8>, start: usize) {
    if contains_byte(&out[start..], |byte| {
        (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r')
    }) {
        let text = out.split_off(start);
        out.push(b'"');
        for segment in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(segment);
            out.extend(segment.ends_with(b"\"").then_some(b'"'));
        }
        out.push(b'"');
    }
}
