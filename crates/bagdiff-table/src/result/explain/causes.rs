//! The kinds of cause, and the test of whether a changed pair of cells follows one.

use bagdiff::{PerSide, Side};

use crate::result::scalar::{Number, Scalar, to_nanos};

/// The relative differences up to which two doubles, and two numbers of which one was a `float32`, are noise.
const FLOAT64_TOLERANCE: f64 = 1e-9;
const FLOAT32_TOLERANCE: f64 = 1e-6;
/// The characters of Windows-1252 for the bytes from 0x80. Decoders that are asked for Latin-1 often use it.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// A difference between two numbers or two times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    /// A number.
    Number(f64),
    /// A duration in nanoseconds.
    Duration(i128),
}

/// How the values of a column changed. A `side` is the one that has the altered values.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum CauseKind {
    /// The right value is null.
    ToNull,
    /// The left value is null.
    FromNull,
    /// UTF-8 was decoded as Latin-1 or, if `is_lossy`, each non-ASCII character became `?` or U+FFFD.
    Mojibake { side: Side, is_lossy: bool },
    /// The relative difference is below 1e-9, or within the precision of `float32`.
    Noise,
    /// Numbers were rounded, in any direction, to `digits` decimal places.
    Rounded { side: Side, digits: i32 },
    /// Times were rounded, in any direction, to a multiple of `unit_nanos`.
    RoundedTime { side: Side, unit_nanos: i128 },
    /// The right value is the left value plus a constant.
    Offset(Amount),
    /// The right value is the left value times a constant, to the digits that the column has.
    Scale(f64),
    /// Text was cut at `length` characters or, with `counts_bytes`, bytes.
    Truncated { side: Side, length: usize, counts_bytes: bool },
    /// The left value `from`, or any left value if that is `None`, became `to`.
    Replaced { from: Option<String>, to: String },
}

impl CauseKind {
    /// Returns the name of the kind in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::ToNull => "to_null",
            Self::FromNull => "from_null",
            Self::Mojibake { .. } => "mojibake",
            Self::Noise => "noise",
            Self::Rounded { .. } | Self::RoundedTime { .. } => "rounded",
            Self::Offset(_) => "offset",
            Self::Scale(_) => "scale",
            Self::Truncated { .. } => "truncated",
            Self::Replaced { .. } => "replaced",
        }
    }
}

/// The left and the right cell of a change.
#[derive(Clone, Copy)]
pub(super) struct CellPair<'a> {
    pub scalars: PerSide<Scalar>,
    /// The text of each value. It may be empty for a typed value unless a rule [needs it](Rule::needs_text).
    pub texts: PerSide<&'a [u8]>,
}

impl CellPair<'_> {
    pub fn get_numbers(&self) -> Option<PerSide<Number>> {
        let [Scalar::Number(left), Scalar::Number(right)] = self.scalars else { return None };
        Some([left, right])
    }

    /// Returns both times in nanoseconds.
    pub fn get_times(&self) -> Option<PerSide<i128>> {
        let [Scalar::Time(left), Scalar::Time(right)] = self.scalars else { return None };
        Some([left, right].map(to_nanos))
    }

    /// Returns whether the values differ by less than the unit of a `rounding`, and which are multiples of it.
    pub fn test_rounding(&self, rounding: &CauseKind) -> Option<PerSide<bool>> {
        match *rounding {
            CauseKind::Rounded { digits, .. } => {
                let numbers = self.get_numbers()?;
                let is_near = numbers[1].subtract(numbers[0]).0.abs() < 10f64.powi(-digits);
                is_near.then(|| numbers.map(|number| number.has_decimals(digits)))
            }
            CauseKind::RoundedTime { unit_nanos, .. } => {
                let times = self.get_times()?;
                ((times[1] - times[0]).abs() < unit_nanos).then(|| times.map(|time| time % unit_nanos == 0))
            }
            _ => None,
        }
    }
}

/// A cause with the precision to which it is tested.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rule {
    pub kind: CauseKind,
    /// For a scale, the largest error that rounding to the column's digits adds on each side.
    pub rounding_errors: PerSide<f64>,
}

impl From<CauseKind> for Rule {
    fn from(kind: CauseKind) -> Self {
        Self { kind, rounding_errors: [0.0; 2] }
    }
}

impl Rule {
    /// Returns the rank of the rule. A pair counts for the rule of lowest rank that it follows.
    pub fn get_rank(&self) -> u8 {
        match self.kind {
            CauseKind::ToNull | CauseKind::FromNull | CauseKind::Mojibake { .. } => 0,
            CauseKind::Noise => 1,
            CauseKind::Rounded { .. } | CauseKind::RoundedTime { .. } => 2,
            CauseKind::Offset(_) => 3,
            CauseKind::Scale(_) => 4,
            CauseKind::Truncated { .. } => 5,
            CauseKind::Replaced { .. } => 6,
        }
    }

    pub fn needs_text(&self) -> bool {
        matches!(self.kind, CauseKind::Replaced { .. } | CauseKind::Truncated { .. })
    }

    /// Returns by how much the right of `numbers` may differ from `factor` times the left.
    pub fn get_scale_error(&self, factor: f64, [left, right]: PerSide<Number>) -> f64 {
        let left_error = self.rounding_errors[0] + left.get_error_bound();
        // A factor such as 1/3 is reported to about 13 digits.
        factor.abs() * left_error
            + self.rounding_errors[1]
            + right.get_error_bound()
            + right.value.abs() * 1e-12
    }

    #[inline]
    pub fn matches(&self, pair: &CellPair<'_>) -> bool {
        match self.kind {
            CauseKind::ToNull => matches!(pair.scalars[1], Scalar::Null),
            CauseKind::FromNull => matches!(pair.scalars[0], Scalar::Null),
            CauseKind::Mojibake { side, is_lossy } => {
                matches!(pair.scalars[side], Scalar::Other)
                    && is_mojibake(pair.texts[side.other()], pair.texts[side], is_lossy)
            }
            CauseKind::Noise => get_noise_tolerance(pair.scalars).is_some(),
            CauseKind::Rounded { side, .. } | CauseKind::RoundedTime { side, .. } => pair
                .test_rounding(&self.kind)
                .is_some_and(|is_multiple| is_multiple[side] && !is_multiple[side.other()]),
            CauseKind::Offset(Amount::Number(offset)) => pair.get_numbers().is_some_and(|[left, right]| {
                let (difference, error) = right.subtract(left);
                (difference - offset).abs() <= error.min(offset.abs() / 4.0)
            }),
            CauseKind::Offset(Amount::Duration(offset)) => {
                pair.get_times().is_some_and(|[left, right]| right - left == offset)
            }
            CauseKind::Scale(factor) => pair.get_numbers().is_some_and(|numbers| {
                (numbers[1].value - factor * numbers[0].value).abs() <= self.get_scale_error(factor, numbers)
            }),
            CauseKind::Truncated { side, length, counts_bytes } => {
                is_truncation(pair.texts[side.other()], pair.texts[side], length, counts_bytes)
            }
            CauseKind::Replaced { ref from, ref to } => {
                pair.texts[1] == to.as_bytes()
                    && from.as_ref().is_none_or(|from| pair.texts[0] == from.as_bytes())
            }
        }
    }
}

/// Returns the relative tolerance that covers the difference of `scalars`, if that is floating-point noise.
pub(in crate::result) fn get_noise_tolerance(scalars: PerSide<Scalar>) -> Option<f64> {
    let [Scalar::Number(left), Scalar::Number(right)] = scalars else { return None };
    let relative_difference = (left.value - right.value).abs() / left.value.abs().max(right.value.abs());
    // Identifiers and amounts of money differ on purpose, however large they are.
    let is_exact = |number: Number| {
        number.integer.is_some() || !number.is_float32 && number.value.abs() < 1e13 && number.has_decimals(2)
    };
    if left.value == right.value
        || relative_difference > FLOAT32_TOLERANCE
        || is_exact(left) && is_exact(right)
    {
        return None;
    }
    let is_float32_noise = left.value as f32 == right.value as f32
        || (left.is_float32 || right.is_float32) && relative_difference < 4.0 * f64::from(f32::EPSILON);
    (relative_difference < FLOAT64_TOLERANCE)
        .then_some(FLOAT64_TOLERANCE)
        .or(is_float32_noise.then_some(FLOAT32_TOLERANCE))
}

fn is_mojibake(original: &[u8], altered: &[u8], is_lossy: bool) -> bool {
    if original.is_ascii() {
        return false;
    }
    let (Ok(original), Ok(altered)) = (str::from_utf8(original), str::from_utf8(altered)) else {
        return false;
    };
    if is_lossy {
        let characters = altered.chars().map(|c| if c == char::REPLACEMENT_CHARACTER { '?' } else { c });
        return characters.eq(original.chars().map(|c| if c.is_ascii() { c } else { '?' }));
    }
    let encode = |c: char| {
        u8::try_from(c).ok().or_else(|| Some(0x80 + WINDOWS_1252.chars().position(|other| other == c)? as u8))
    };
    altered.chars().map(encode).eq(original.bytes().map(Some))
}

/// Returns whether `altered` is the first `length` characters or bytes of `original`, with or without
/// trailing spaces.
fn is_truncation(original: &[u8], altered: &[u8], length: usize, counts_bytes: bool) -> bool {
    if !original.starts_with(altered) {
        return false;
    }
    let Ok(text) = str::from_utf8(original) else { return false };
    let end = match counts_bytes {
        true => (text.len() > length).then(|| text.floor_char_boundary(length)),
        false => text.char_indices().nth(length).map(|(offset, _)| offset),
    };
    end.is_some_and(|end| altered.len() == end || altered.len() == text[..end].trim_end().len())
}
