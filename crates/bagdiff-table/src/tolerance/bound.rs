//! The test `|a − b| ≤ max(abs, rel × max(|a|, |b|))`: in floating point, and exactly near the boundary.

use std::cmp::{Ordering, Reverse};

use num_bigint::{BigInt, Sign};

use crate::encoding::cell::decode::{Quantity, RecordLayout};
use crate::encoding::normalize::Decimal;

/// Exceeds the relative error of two approximations and of the arithmetic on them.
const RELATIVE_ERROR: f64 = 10.0 * f64::EPSILON;
/// Exceeds the absolute error of an approximation that underflows.
const ABSOLUTE_ERROR: f64 = 1e-300;
/// Up to this relative tolerance, the values that match a given one form an interval of bounded width.
const MAX_INTERVAL_REL: f64 = 0.99;
const NEGATIVE_POWERS_OF_TEN: [f64; 23] = {
    let (mut powers, mut power, mut index) = ([1.0; 23], 1.0, 0);
    while index < powers.len() {
        (powers[index], power, index) = (1.0 / power, power * 10.0, index + 1);
    }
    powers
};

/// The number `units` × 10^`exponent`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Exact {
    units: BigInt,
    exponent: i64,
}

impl From<&Decimal> for Exact {
    fn from(number: &Decimal) -> Self {
        match *number {
            Decimal::Small(units, scale) => Self { units: units.into(), exponent: -i64::from(scale) },
            Decimal::Big { is_negative, ref digits, exponent } => {
                let units: BigInt = digits.parse().unwrap_or_default();
                Self { units: if is_negative { -units } else { units }, exponent }
            }
        }
    }
}

impl From<&Quantity> for Exact {
    /// A time is in seconds.
    fn from(quantity: &Quantity) -> Self {
        match quantity {
            Quantity::Decimal { value, .. } => value.into(),
            Quantity::Float(value) => (&Quantity::convert_float(*value)).into(),
            Quantity::Time { time, .. } => Self {
                units: (i128::from(time.seconds) * 1_000_000_000 + i128::from(time.nanos)).into(),
                exponent: -9,
            },
        }
    }
}

impl Exact {
    pub fn new(units: i64, exponent: i64) -> Self {
        Self { units: units.into(), exponent }
    }

    pub fn to_f64(&self) -> f64 {
        format!("{}e{}", self.units, self.exponent).parse().unwrap_or(f64::NAN)
    }

    pub fn multiply(&self, other: &Self) -> Self {
        Self { units: &self.units * &other.units, exponent: self.exponent + other.exponent }
    }

    fn negate(&self) -> Self {
        Self { units: -&self.units, exponent: self.exponent }
    }

    fn abs(&self) -> Self {
        Self { units: self.units.magnitude().clone().into(), exponent: self.exponent }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        compare_sum_to_zero([self.clone(), other.negate()])
    }

    /// Returns an exponent whose power of ten is more than ten times the absolute value.
    fn bound_magnitude(&self) -> i64 {
        self.exponent + self.units.bits() as i64 / 3 + 2
    }

    fn rescale(self, exponent: i64) -> BigInt {
        self.units * BigInt::from(10).pow((self.exponent - exponent) as u32)
    }
}

/// Terms that are too small to change the sign are not added, so a huge exponent does not create a huge integer.
fn compare_sum_to_zero<const N: usize>(mut terms: [Exact; N]) -> Ordering {
    terms.sort_by_key(|term| Reverse(term.bound_magnitude()));
    let mut sum = Exact::default();
    for term in terms.into_iter().filter(|term| term.units.sign() != Sign::NoSign) {
        if sum.units.sign() == Sign::NoSign {
            sum = term;
        } else if term.bound_magnitude() > sum.exponent {
            let exponent = sum.exponent.min(term.exponent);
            sum = Exact { units: sum.rescale(exponent) + term.rescale(exponent), exponent };
        }
    }
    sum.units.sign().cmp(&Sign::NoSign)
}

/// Returns a float within two units in the last place of `quantity`, unless it overflows or underflows.
#[inline(always)]
pub(super) fn approximate(quantity: &Quantity) -> f64 {
    match *quantity {
        Quantity::Float(value) => value,
        Quantity::Decimal { value: Decimal::Small(units, scale), .. }
            if let Some(power) = NEGATIVE_POWERS_OF_TEN.get(usize::from(scale)) =>
        {
            units as f64 * power
        }
        // Adding the fraction to a small negative number of seconds would cancel digits.
        Quantity::Time { time, .. } => {
            (i128::from(time.seconds) * 1_000_000_000 + i128::from(time.nanos)) as f64 * 1e-9
        }
        Quantity::Decimal { .. } => Exact::from(quantity).to_f64(),
    }
}

/// Like [`approximate`], for the cells that [`RecordLayout::decode_fraction`] decodes.
#[inline(always)]
pub(super) fn approximate_fraction(layout: RecordLayout, cell: &[u8]) -> Option<f64> {
    let (units, scale) = layout.decode_fraction(cell)?;
    Some(units * NEGATIVE_POWERS_OF_TEN.get(scale)?)
}

/// Returns the order of two values from their approximations, unless they are too close.
#[inline]
pub(super) fn compare_approximations(left: f64, right: f64) -> Option<Ordering> {
    ((left - right).abs() > left.abs().max(right.abs()) * RELATIVE_ERROR + ABSOLUTE_ERROR)
        .then(|| left.total_cmp(&right))
}

/// An absolute and a relative tolerance.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Bound {
    abs: Exact,
    rel: Exact,
    approximate_abs: f64,
    approximate_rel: f64,
}

impl Bound {
    /// Returns `None` if there is neither tolerance.
    pub fn new(abs: Option<&Exact>, rel: Option<&Exact>) -> Option<Self> {
        abs.or(rel)?;
        let [abs, rel] = [abs, rel].map(|value| value.cloned().unwrap_or_default());
        Some(Self { approximate_abs: abs.to_f64(), approximate_rel: rel.to_f64(), abs, rel })
    }

    /// Returns the largest difference that is allowed between two values.
    #[inline(always)]
    pub fn compute_limit(&self, left: f64, right: f64) -> f64 {
        self.approximate_abs.max(self.approximate_rel * left.abs().max(right.abs()))
    }

    /// Returns whether two values match, unless their approximations are too close to the boundary.
    #[inline(always)]
    pub fn test_approximations(&self, left: f64, right: f64) -> Option<bool> {
        let (difference, limit) = ((left - right).abs(), self.compute_limit(left, right));
        let error = (left.abs().max(right.abs()) + limit) * RELATIVE_ERROR + ABSOLUTE_ERROR;
        ((difference - limit).abs() > error).then_some(difference < limit)
    }

    #[inline(always)]
    pub fn contains(&self, left: &Quantity, right: &Quantity) -> bool {
        self.test_approximations(approximate(left), approximate(right))
            .unwrap_or_else(|| self.contains_exactly(left.into(), right.into()))
    }

    #[cold]
    fn contains_exactly(&self, left: Exact, right: Exact) -> bool {
        let [low, high] = if left.compare(&right).is_le() { [left, right] } else { [right, left] };
        let allows = |limit: Exact| compare_sum_to_zero([limit, low.clone(), high.negate()]).is_ge();
        allows(self.abs.clone()) || [&low, &high].iter().any(|value| allows(self.rel.multiply(&value.abs())))
    }

    /// Returns whether the values that match one value form an interval, whose ends increase with that value.
    pub fn is_monotonic(&self) -> bool {
        self.approximate_rel <= MAX_INTERVAL_REL
    }

    /// Returns an interval that contains the approximation of every value that matches `value`.
    pub fn compute_interval(&self, value: f64) -> [f64; 2] {
        let radius = self.compute_limit(value / (1.0 - self.approximate_rel), 0.0) * (1.0 + 1e-9)
            + value.abs() * RELATIVE_ERROR
            + ABSOLUTE_ERROR;
        if self.is_monotonic() && radius.is_finite() {
            [value - radius, value + radius]
        } else {
            [f64::NEG_INFINITY, f64::INFINITY]
        }
    }
}
