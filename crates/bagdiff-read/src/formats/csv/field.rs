//! The value of one field that has quotes or escape characters.

use std::ops::Range;

use bumpalo::Bump;

use super::scan::Punctuation;
use crate::PaddedBytes;
use crate::text::ParseError;

/// Returns the value of `text[field]`. Fails if it has a misplaced quote that follows a backslash, or that
/// encloses a separator.
pub(super) fn unquote_field<'a>(
    text: &'a [u8],
    field: Range<usize>,
    punctuation: Punctuation,
    arena: &'a Bump,
) -> Result<PaddedBytes<'a>, ParseError> {
    let Punctuation { delimiter, quote, escape, allows_spaces_around_quotes } = punctuation;
    let literal = PaddedBytes::from_range(text, field.start, field.end);
    let mut trimmed = literal.bytes();
    if let (0, Some(escape)) = (quote, escape)
        && trimmed.contains(&escape)
    {
        return Ok(unescape_field(trimmed, punctuation, escape, arena));
    }
    while allows_spaces_around_quotes && let [b' ', rest @ ..] | [rest @ .., b' '] = trimmed {
        trimmed = rest;
    }
    let Some(content) = trimmed.strip_prefix(&[quote]) else { return Ok(literal) };
    let (value, mut value_len, mut offset) = (allocate_padded(content.len(), arena), 0, 0);
    while offset < content.len() {
        match (content[offset], content.get(offset + 1)) {
            (byte, Some(&next)) if Some(byte) == escape && (next == quote || next == byte) => offset += 1,
            (byte, _) if byte != quote => {}
            (_, None) => return Ok(PaddedBytes::from_range(value, 0, value_len)),
            (_, Some(&next)) if next == quote => offset += 1,
            _ => break,
        }
        value[value_len] = content[offset];
        (value_len, offset) = (value_len + 1, offset + 1);
    }
    if escape.is_none() && content[..offset].ends_with(b"\\") {
        return Err(ParseError::new(field.start, "a quote inside a quoted field follows a backslash")
            .with_hint("set `escape=\\` if a backslash escapes quotes, or `quote=none` if quotes are data"));
    }
    // Text follows the closing quote, as in `"Bob" Smith`. The quotes are data unless they enclose a separator.
    if memchr::memchr3(delimiter, b'\n', b'\r', content).is_some() {
        return Err(make_unclosed_quote_error(field.start));
    }
    Ok(literal)
}

/// Allocates `len` bytes, and the padding that lets them be loaded as SIMD vectors.
#[allow(clippy::mut_from_ref, reason = "an arena returns distinct allocations")]
fn allocate_padded(len: usize, arena: &Bump) -> &mut [u8] {
    arena.alloc_slice_fill_copy(len.max(32), 0)
}

/// Decodes a field of the text formats of MySQL and PostgreSQL. An unknown sequence, such as `\N`, is kept.
fn unescape_field<'a>(
    field: &[u8],
    punctuation: Punctuation,
    escape: u8,
    arena: &'a Bump,
) -> PaddedBytes<'a> {
    let (value, mut value_len, mut rest) = (allocate_padded(field.len(), arena), 0, field);
    while let [first, tail @ ..] = rest {
        let unescaped = tail.first().filter(|_| *first == escape).and_then(|&next| match next {
            b'0' => Some(0),
            b'b' => Some(0x08),
            b't' => Some(b'\t'),
            b'n' => Some(b'\n'),
            b'v' => Some(0x0b),
            b'f' => Some(0x0c),
            b'r' => Some(b'\r'),
            _ => [escape, punctuation.delimiter, b'"', b'\n', b'\r'].contains(&next).then_some(next),
        });
        value[value_len] = unescaped.unwrap_or(*first);
        (value_len, rest) = (value_len + 1, &tail[usize::from(unescaped.is_some())..]);
    }
    PaddedBytes::from_range(value, 0, value_len)
}

pub(super) fn make_unclosed_quote_error(offset: usize) -> ParseError {
    ParseError::new(offset, "a quote opens a field and is not closed at the end of the field").with_hint(
        "close it and double each quote inside, or set `escape=\\` if a backslash escapes quotes, or `quote=none` if \
         quotes are data",
    )
}
