//! Parses numbers in locale-specific formats: `007`, `+1 234,50`, `1,23,456.7`, `1'000`, `1.5E3`.

use super::decimal::{Decimal, is_identifier, is_integer};

/// Parses `text` with the given `decimal_mark`. Returns the number and whether it is written as an integer.
pub(super) fn parse(text: &str, decimal_mark: char) -> Option<(Decimal, bool)> {
    if is_identifier(text.as_bytes()) {
        return None;
    }
    let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
    let is_negative = unsigned.len() < text.len() && !text.starts_with('+');
    let parse_plain = |text: &str| {
        Some((Decimal::parse_unsigned(is_negative, text.as_bytes())?, is_integer(text.as_bytes())))
    };
    if decimal_mark == '.'
        && let Some(number) = parse_plain(unsigned)
    {
        return Some(number);
    }
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == decimal_mark) {
        return None;
    }
    let (integer, fraction) =
        unsigned.split_once(decimal_mark).map_or((unsigned, None), |(integer, rest)| (integer, Some(rest)));
    let mut plain = remove_grouping(integer)?;
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    parse_plain(&plain)
}

/// An unsigned number of at most 18 digits, whose only separators are points and commas.
pub(crate) struct ShortNumber {
    /// The value of all its digits.
    pub units: i64,
    /// The number of digits after the decimal mark.
    pub scale: u8,
    /// Whether the decimal mark is a comma, if a separator shows it.
    pub has_decimal_comma: Option<bool>,
    /// The only separator may group thousands instead.
    pub may_group: bool,
}

/// The fast path of [`parse`] for both decimal marks at once, for digits that are grouped by threes or not at all.
#[inline]
pub(crate) fn parse_short(text: &[u8]) -> Option<ShortNumber> {
    let (mut units, mut group_len, mut separator_count) = (0, 0u8, 0);
    let (mut first_separator, mut last_separator, mut can_group) = (0, 0, false);
    for &byte in (text.len() <= 18).then_some(text)? {
        match byte {
            b'0'..=b'9' => (units, group_len) = (10 * units + i64::from(byte - b'0'), group_len + 1),
            b'.' | b',' if separator_count == 0 && group_len > 0 => {
                can_group = group_len <= 3 && text[0] != b'0';
                (first_separator, last_separator, separator_count, group_len) = (byte, byte, 1, 0);
            }
            b'.' | b',' if can_group && group_len == 3 && last_separator == first_separator => {
                (last_separator, separator_count, group_len) = (byte, separator_count + 1, 0);
            }
            _ => return None,
        }
    }
    let is_comma = last_separator == b',';
    let (scale, has_decimal_comma) = match separator_count {
        _ if group_len == 0 => return None,
        0 => (0, None),
        2.. if last_separator == first_separator => (group_len == 3).then_some((0, Some(!is_comma)))?,
        _ => (group_len, Some(is_comma)),
    };
    Some(ShortNumber {
        units,
        scale,
        has_decimal_comma,
        may_group: separator_count == 1 && can_group && group_len == 3,
    })
}

/// Returns the digits of `integer`, which may be grouped by threes or, as in India, by twos before the last three.
fn remove_grouping(integer: &str) -> Option<String> {
    let Some(separator) = integer.chars().find(|c| !c.is_ascii_digit()) else { return Some(integer.into()) };
    if !matches!(separator, ',' | '.' | ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}') || integer.starts_with('0')
    {
        return None;
    }
    let count_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit()).then_some(group.len());
    let [first, middle @ .., 3] =
        &integer.split(separator).map(count_digits).collect::<Option<Vec<_>>>()?[..]
    else {
        return None;
    };
    let is_grouped_by = |size: usize| (1..=size).contains(first) && middle.iter().all(|&len| len == size);
    (is_grouped_by(3) || separator == ',' && is_grouped_by(2)).then(|| integer.replace(separator, ""))
}
