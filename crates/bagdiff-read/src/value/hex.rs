//! Parses the hexadecimal text forms of binary values.

use super::Value;

fn parse_hex_digit(digit: u8) -> Option<u8> {
    char::from(digit).to_digit(16).map(|value| value as u8)
}

/// Parses the hyphenated form of a UUID, in either case.
#[inline]
pub fn parse_uuid(text: &[u8]) -> Option<Value<'static>> {
    let mut digits = <&[u8; 36]>::try_from(text).ok()?.iter().enumerate();
    let bits = digits.try_fold(0u128, |bits, (index, &byte)| match index {
        8 | 13 | 18 | 23 => (byte == b'-').then_some(bits),
        _ => Some(bits << 4 | u128::from(parse_hex_digit(byte)?)),
    })?;
    Some(Value::Uuid(bits.to_be_bytes()))
}

/// Parses PostgreSQL's hexadecimal format of binary data, such as `\x00ff`.
pub fn parse_bytea(text: &[u8]) -> Option<Vec<u8>> {
    let (pairs, []) = text.strip_prefix(b"\\x")?.as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some(parse_hex_digit(high)? << 4 | parse_hex_digit(low)?)).collect()
}
