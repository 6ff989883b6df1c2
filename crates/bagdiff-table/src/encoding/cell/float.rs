//! Conversions between floats and the decimal numbers that denote them.

use bagdiff_read::LogicalType;

use crate::encoding::normalize::Decimal;

/// Every decimal with at most this many digits round-trips through an `f64`.
const DOUBLE_DIGITS: u32 = f64::DIGITS;
/// The exact decimal expansion of an `f64` has at most this many significant digits.
const MAX_EXPANSION_DIGITS: usize = 767;
/// The powers of ten that an `f64` represents exactly.
const POWERS_OF_TEN: [f64; 23] = {
    let (mut powers, mut index) = ([1.0; 23], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10.0;
        index += 1;
    }
    powers
};

/// An IEEE 754 binary format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precision {
    Half,
    Single,
    Double,
}

impl Precision {
    pub fn from_type(data_type: LogicalType) -> Option<Self> {
        match data_type {
            LogicalType::Float16 => Some(Self::Half),
            LogicalType::Float32 => Some(Self::Single),
            LogicalType::Float64 => Some(Self::Double),
            _ => None,
        }
    }

    /// Returns the number of significant digits that distinguishes all floats of this precision.
    fn get_round_trip_digits(self) -> usize {
        [5, 9, 17][self as usize]
    }

    /// Returns the float of this precision that is nearest to `text`. A half is not limited to its range.
    fn parse_nearest(self, text: &str) -> Option<f64> {
        match self {
            Self::Half => text.parse().ok().map(|value: f64| {
                let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(-14);
                let step = 2f64.powi(exponent - 10);
                (value / step).round_ties_even() * step
            }),
            Self::Single => text.parse::<f32>().ok().map(f64::from),
            Self::Double => text.parse().ok(),
        }
    }
}

/// Returns the number that a finite `value` denotes: its shortest representation or, from 2^53, where not every
/// integer is a float, its exact value.
pub(super) fn to_decimal(value: f64) -> Option<Decimal> {
    if value.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64 {
        Decimal::parse(zmij::Buffer::new().format(value).as_bytes())
    } else {
        Decimal::parse(format!("{value:.0}").as_bytes())
    }
}

/// Returns the `f64` that `units` × 10^−`scale` denotes, if one correctly rounded division gives it.
#[inline(always)]
pub(super) fn from_short_decimal(units: i64, scale: u8) -> Option<f64> {
    let power = POWERS_OF_TEN.get(usize::from(scale))?;
    (units.unsigned_abs() < 10u64.pow(DOUBLE_DIGITS)).then(|| units as f64 / power)
}

/// Returns the float that `number` denotes. `number` must be the float's shortest representation, at `precision`
/// or a wider one, or its exact value rounded to at least the round-trip digits. With `is_integer`, it must be
/// the exact value.
#[inline]
pub(super) fn from_decimal(number: &Decimal, precision: Precision, is_integer: bool) -> Option<f64> {
    match *number {
        Decimal::Small(units, scale)
            if precision == Precision::Double
                && let Some(value) = from_short_decimal(units, scale) =>
        {
            Some(value)
        }
        _ => find_by_formatting(number, precision, is_integer),
    }
}

fn find_by_formatting(number: &Decimal, precision: Precision, is_integer: bool) -> Option<f64> {
    let text = number.to_scientific();
    let value = precision.parse_nearest(&text)?;
    let is_number = |text: &str| Decimal::parse(text.as_bytes()).as_ref() == Some(number);
    if is_integer {
        return is_number(&format!("{value:.0}")).then_some(value);
    }
    let format_rounded = |digit_count: usize| format!("{value:.*e}", digit_count - 1);
    let find_shortest_half =
        || (1..=5).map(format_rounded).find(|text| precision.parse_nearest(text) == Some(value));
    let digit_count = text.split('e').next()?.trim_matches(['-', '0']).len();
    let is_denoted = precision <= Precision::Single && is_number(zmij::Buffer::new().format(value as f32))
        || is_number(zmij::Buffer::new().format(value))
        || precision == Precision::Half && find_shortest_half().is_some_and(|text| is_number(&text))
        || digit_count <= MAX_EXPANSION_DIGITS
            && is_number(&format_rounded(digit_count.max(precision.get_round_trip_digits())));
    is_denoted.then_some(value)
}

/// Parses `text` if it is the shortest representation of an `f64`, and too long for [`from_short_decimal`].
#[inline]
pub(super) fn parse_long_shortest(text: &[u8]) -> Option<f64> {
    let text = (text.len() > DOUBLE_DIGITS as usize + 1).then_some(text)?;
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    (zmij::Buffer::new().format(value).as_bytes() == text).then_some(value)
}

/// Parses `NaN`, `inf` and `Infinity`, in any case.
pub(super) fn parse_non_finite(text: &[u8]) -> Option<f64> {
    text.last().filter(|last| last.is_ascii_alphabetic())?;
    str::from_utf8(text).ok()?.parse().ok()
}
