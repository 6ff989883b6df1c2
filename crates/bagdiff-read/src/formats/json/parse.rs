//! Parses one JSON record into values.

use std::ops::Range;

use bumpalo::Bump;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, JsonValue, Peek};

use crate::text::ParseError;
use crate::{MAX_DEPTH, PaddedBytes, Value};

/// Returns the offset of the first byte from `start` that is not whitespace.
pub(super) fn skip_whitespace(text: &[u8], start: usize) -> usize {
    start + text[start..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count()
}

/// Returns whether `error` is that the text ends inside a value.
pub(super) fn is_end_of_input(error: &JiterError) -> bool {
    use JsonErrorType::{
        EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue,
    };
    matches!(
        error.error_type,
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue
        )
    )
}

/// Converts the `error` of a parser that began at the offset `start`.
#[cold]
pub(super) fn to_parse_error(start: usize, error: &JiterError) -> ParseError {
    use JsonErrorType::{LoneLeadingSurrogateInHexEscape, RecursionLimitExceeded, UnexpectedEndOfHexEscape};
    let offset = start + error.index;
    match &error.error_type {
        JiterErrorType::JsonError(RecursionLimitExceeded) => {
            ParseError::new(offset, format!("a value is nested deeper than the limit of {MAX_DEPTH} levels"))
        }
        JiterErrorType::JsonError(LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape) => {
            ParseError::new(
                offset,
                "a string has a lone surrogate escape (\\uD800 to \\uDFFF), which is not Unicode text",
            )
            .with_hint("remove it, or compare the lines as text with `input=lines`")
        }
        cause => ParseError::new(offset, format!("invalid JSON: {cause}"))
            .with_hint("expected one record a line or, with `input=json`, an array of records"),
    }
}

/// Returns whether valid `json` has more than [`MAX_DEPTH`] levels. jiter's own limit is higher, and fixed.
fn exceeds_max_depth(json: &[u8]) -> bool {
    if memchr::memchr2_iter(b'[', b'{', json).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut is_in_string, mut is_escaped) = (0, false, false);
    json.iter().any(|byte| {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth -= 1,
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

fn has_surrogate_escape(json: &[u8]) -> bool {
    memchr::memchr_iter(b'\\', json)
        .any(|offset| matches!(json[offset + 1..], [b'u', b'd' | b'D', b'8'..=b'f', ..]))
}

pub(super) struct RecordParser<'a> {
    jiter: Jiter<'a>,
    /// The block from `start` to its end.
    text: &'a [u8],
    start: usize,
    arena: &'a Bump,
}

impl<'a> RecordParser<'a> {
    /// Creates a parser for the record at the start of `block[range]`.
    #[inline]
    pub fn new(block: &'a [u8], range: Range<usize>, arena: &'a Bump) -> Self {
        let start = range.start;
        Self { jiter: Jiter::new(&block[range]).with_allow_inf_nan(), text: &block[start..], start, arena }
    }

    /// Visits the name, value and value range of each field of an object, or any other value without a name.
    /// Returns the end offset of the record, and whether it is an object.
    #[inline(always)]
    pub fn visit_fields(
        mut self,
        mut visit_field: impl FnMut(Option<&[u8]>, Value<'a>, Range<usize>) -> Result<(), ParseError>,
    ) -> Result<(usize, bool), ParseError> {
        let Self { text, start, arena, .. } = self;
        let convert_error = |error| to_parse_error(start, &error);
        let is_object = self.jiter.peek().map_err(convert_error)? == Peek::Object;
        if is_object {
            let mut next_name = self
                .jiter
                .known_object()
                .map_err(convert_error)?
                .map(|name| borrow_or_copy(name, text, arena));
            while let Some(name) = next_name {
                let (value, range) = self.parse_value_with_range().map_err(convert_error)?;
                visit_field(Some(name.bytes()), value, range)?;
                next_name = self
                    .jiter
                    .next_key()
                    .map_err(convert_error)?
                    .map(|name| borrow_or_copy(name, text, arena));
            }
        } else {
            let (value, range) = self.parse_value_with_range().map_err(convert_error)?;
            visit_field(None, value, range)?;
        }
        Ok((start + self.jiter.current_index(), is_object))
    }

    /// Returns the next value and its range in the block.
    #[inline(always)]
    fn parse_value_with_range(&mut self) -> Result<(Value<'a>, Range<usize>), JiterError> {
        let peek = self.jiter.peek()?;
        let offset = self.jiter.current_index();
        Ok((self.parse_value(peek, offset)?, self.start + offset..self.start + self.jiter.current_index()))
    }

    #[inline(always)]
    fn parse_value(&mut self, peek: Peek, offset: usize) -> Result<Value<'a>, JiterError> {
        match peek {
            Peek::String => Ok(Value::Text(borrow_or_copy(self.jiter.known_str()?, self.text, self.arena))),
            Peek::Null => self.jiter.known_null().map(|()| Value::Null),
            Peek::True | Peek::False => self.jiter.known_bool(peek).map(Value::Bool),
            Peek::Array | Peek::Object => {
                self.jiter.known_skip(peek)?;
                let json = PaddedBytes::from_range(self.text, offset, self.jiter.current_index());
                if exceeds_max_depth(json.bytes()) {
                    let error_type = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
                    return Err(JiterError { error_type, index: offset });
                }
                // Skipping does not check that surrogates are paired.
                if has_surrogate_escape(json.bytes())
                    && let Err(error) = JsonValue::parse(json.bytes(), true)
                {
                    return Err(JiterError {
                        error_type: JiterErrorType::JsonError(error.error_type),
                        index: offset + error.index,
                    });
                }
                Ok(Value::Json(json))
            }
            // A number keeps its digits, so that none is rounded.
            _ => {
                self.jiter.known_number_bytes(peek)?;
                Ok(Value::Number(PaddedBytes::from_range(self.text, offset, self.jiter.current_index())))
            }
        }
    }
}

/// Returns `string` as a slice of `text` or, if it is in the parser's unescape buffer, as a copy in `arena`.
#[inline(always)]
fn borrow_or_copy<'a>(string: &str, text: &'a [u8], arena: &'a Bump) -> PaddedBytes<'a> {
    match string.as_ptr().addr().checked_sub(text.as_ptr().addr()) {
        Some(start) if start < text.len() => PaddedBytes::from_range(text, start, start + string.len()),
        _ => PaddedBytes::new(arena.alloc_slice_copy(string.as_bytes())),
    }
}
