//! Decimal numbers of arbitrary precision, and their parsers.

use std::hint::select_unpredictable;
use std::ops::Range;

use bagdiff_read::PaddedBytes;

/// A decimal number. Each value has exactly one representation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Decimal {
    /// `Small(units, scale)` is `units` × 10^−`scale`, with the smallest possible scale.
    Small(i64, u8),
    /// Any other number: `digits`, which has no leading or trailing zero, × 10^`exponent`.
    Big { is_negative: bool, digits: String, exponent: i64 },
}

/// Returns the same number with the smallest possible `scale`.
#[inline(always)]
pub(crate) fn strip_trailing_zeros(units: i64, scale: u8) -> (i64, u8) {
    /// Removes `COUNT` zeros if there are as many, with no branch on the value.
    #[inline(always)]
    fn strip_zeros<const COUNT: u32>(max_count: u8, state @ (magnitude, scale): (u64, u8)) -> (u64, u8) {
        if u32::from(max_count) < COUNT {
            return state;
        }
        // Multiplying by the inverse of 5 modulo 2^64 divides exactly, and gives a large number if it cannot.
        let quotient = magnitude
            .wrapping_mul(const { 0xcccc_cccc_cccc_cccd_u64.wrapping_pow(COUNT) })
            .rotate_right(COUNT);
        let is_divisible = (quotient <= const { u64::MAX / 10u64.pow(COUNT) }) & (u32::from(scale) >= COUNT);
        (
            select_unpredictable(is_divisible, quotient, magnitude),
            scale - COUNT as u8 * u8::from(is_divisible),
        )
    }
    if scale == 0 || units == 0 {
        return (units, 0);
    }
    let state = strip_zeros::<8>(scale, strip_zeros::<16>(scale, (units.unsigned_abs(), scale)));
    let (magnitude, scale) = strip_zeros::<1>(scale, strip_zeros::<2>(scale, strip_zeros::<4>(scale, state)));
    ((magnitude as i64).wrapping_mul(units.signum()), scale)
}

impl Decimal {
    #[inline]
    pub fn from_units(units: i64, scale: u8) -> Self {
        let (units, scale) = strip_trailing_zeros(units, scale);
        Self::Small(units, scale)
    }

    /// Parses a number as programs format it. Text with a leading zero or plus sign is a code, not a number.
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if matches!(unsigned, [b'0', b'0'..=b'9', ..]) {
            return None;
        }
        Self::parse_unsigned(unsigned.len() < text.len(), unsigned)
    }

    /// The fast path of [`parse`](Self::parse), for short numbers without an exponent. Returns units and scale.
    #[inline(always)]
    pub fn parse_short(text: PaddedBytes<'_>) -> Option<(i64, u8)> {
        let (window, len) = (text.window::<32>()?, text.len());
        let sign_len = usize::from(window[0] == b'-');
        let integer_len = count_leading_digits(&window[sign_len..])?.min(len.checked_sub(sign_len)?);
        let point = sign_len + integer_len;
        let scale = len.saturating_sub(point + 1);
        if point < len && (window[point] != b'.' || count_leading_digits(window.get(point + 1..)?)? < scale) {
            return None;
        }
        let units = parse_units(window, sign_len, point, len)?;
        (integer_len == 1 || window[sign_len] != b'0').then(|| strip_trailing_zeros(units, scale as u8))
    }

    /// Parses digits with an optional decimal point and exponent.
    #[inline(always)]
    pub fn parse_unsigned(is_negative: bool, text: &[u8]) -> Option<Self> {
        let (mut units, mut point, mut end) = (0i64, None, text.len());
        for (index, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => units = units.wrapping_mul(10).wrapping_add(i64::from(byte - b'0')),
                b'.' if point.is_none() => point = Some(index),
                b'e' | b'E' => {
                    end = index;
                    break;
                }
                _ => return None,
            }
        }
        let (digit_count, scale) = point.map_or((end, 0), |point| (end - 1, end - 1 - point));
        if digit_count == 0 {
            None
        } else if digit_count <= 18 && end == text.len() {
            Some(Self::from_units(if is_negative { -units } else { units }, scale as u8))
        } else {
            let exponent = text
                .get(end + 1..)
                .map_or(Some(0), |exponent| str::from_utf8(exponent).ok()?.parse::<i32>().ok())?;
            Some(Self::from_digits(is_negative, &text[..end], i64::from(exponent) - scale as i64))
        }
    }

    #[cold]
    fn from_digits(is_negative: bool, text: &[u8], exponent: i64) -> Self {
        let digits: String =
            text.iter().filter(|byte| byte.is_ascii_digit()).map(|&byte| char::from(byte)).collect();
        let exponent = exponent + (digits.len() - digits.trim_end_matches('0').len()) as i64;
        let digits = digits.trim_matches('0');
        if digits.is_empty() {
            return Self::Small(0, 0);
        }
        let to_small = || {
            let units = digits.parse::<i128>().ok()? * if is_negative { -1 } else { 1 };
            let units = units.checked_mul(10i128.checked_pow(u32::try_from(exponent.max(0)).ok()?)?)?;
            Some(Self::Small(units.try_into().ok()?, (-exponent.min(0)).try_into().ok()?))
        };
        to_small().unwrap_or_else(|| Self::Big { is_negative, digits: digits.into(), exponent })
    }

    /// Formats the number as an integer and an exponent.
    pub fn to_scientific(&self) -> String {
        match self {
            Self::Small(units, scale) => format!("{units}e-{scale}"),
            Self::Big { is_negative, digits, exponent } => {
                format!("{}{digits}e{exponent}", if *is_negative { "-" } else { "" })
            }
        }
    }
}

/// Returns how many of the first 16 bytes of `text` are leading digits, or `None` if it is shorter.
#[inline(always)]
fn count_leading_digits(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::from_le_bytes([1; 16]);
    let values = u128::from_le_bytes(*text.first_chunk()?) ^ (ONES * u128::from(b'0'));
    Some(((values.wrapping_add(ONES * (0x80 - 10)) | values) & ONES << 7).trailing_zeros() as usize / 8)
}

/// Parses `window[range]`, which must be digits, if there are 1 to 15. They are converted eight at a time,
/// because the trip count of a loop would be mispredicted.
#[inline(always)]
pub(crate) fn parse_digit_range(window: &[u8], range: Range<usize>) -> Option<i64> {
    let parse_up_to_eight = |start: usize, count: usize| {
        let ones = (u64::from_le_bytes(*window.get(start..)?.first_chunk()?) << (64 - 8 * count))
            & 0x0f0f_0f0f_0f0f_0f0f;
        let twos = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
    };
    match range.end.wrapping_sub(range.start) {
        count @ 1..=8 => parse_up_to_eight(range.start, count),
        count @ 9..=15 => Some(
            parse_up_to_eight(range.start, count - 8)? * 100_000_000 + parse_up_to_eight(range.end - 8, 8)?,
        ),
        _ => None,
    }
}

/// Parses `window[..len]` as an integer, skipping the byte at `separator` if that is less than `len`. The other
/// bytes must be digits, after a minus sign if `sign_len` is 1.
#[inline(always)]
pub(crate) fn parse_units(window: &[u8], sign_len: usize, separator: usize, len: usize) -> Option<i64> {
    const POWERS_OF_TEN: [i64; 16] = {
        let (mut powers, mut index) = ([1; 16], 1);
        while index < powers.len() {
            powers[index] = powers[index - 1] * 10;
            index += 1;
        }
        powers
    };
    let mut units = parse_digit_range(window, sign_len..separator)?;
    if separator < len {
        let fraction = parse_digit_range(window, separator + 1..len)?;
        units = units.checked_mul(*POWERS_OF_TEN.get(len - separator - 1)?)?.checked_add(fraction)?;
    }
    Some(if sign_len == 1 { -units } else { units })
}

/// Returns whether the number `text` has no decimal point and no exponent.
#[inline]
pub(crate) fn is_integer(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}

/// Returns whether `text` is a hexadecimal identifier that resembles a number, such as `0e1234` or `12e345`.
///
/// Digits around an `e`, with no sign or point, are a number only in normalized scientific notation, which is
/// what programs write: one nonzero digit, and an exponent of at most three digits with no leading zero.
#[inline]
pub(crate) fn is_identifier(text: &[u8]) -> bool {
    let (mantissa, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let [b'e' | b'E', exponent @ ..] = rest else { return false };
    let is_normalized =
        matches!((mantissa, exponent), ([b'1'..=b'9'], [_] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _]));
    !is_normalized && exponent.iter().all(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailing_zeros_are_stripped_as_by_division() {
        let multiples = (0..19)
            .flat_map(|zeros| [1, -2, 5, 7, -25, 123_456].map(|factor| 10i64.pow(zeros).checked_mul(factor)));
        for units in multiples.flatten().chain([0, i64::MIN, i64::MAX]) {
            for scale in (0..22).chain([38, 255]) {
                let mut expected = (units, scale);
                while expected.1 > 0 && expected.0 % 10 == 0 {
                    expected = (expected.0 / 10, expected.1 - 1);
                }
                assert_eq!(strip_trailing_zeros(units, scale), expected, "{units} at scale {scale}");
            }
        }
    }
}
