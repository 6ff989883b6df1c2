//! The `max_differences` option.

use std::str::FromStr;

use bagdiff::compare::Counts;

/// How many rows may differ, written `N` or `P%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DifferenceLimit {
    /// This many one-sided rows and changed pairs.
    Rows(u64),
    /// This many billionths of the rows of the larger input.
    Billionths(u64),
}

const BILLION: u64 = 1_000_000_000;

impl DifferenceLimit {
    /// Returns whether the differences in `counts` are within the limit.
    pub fn allows(self, counts: Counts) -> bool {
        let difference_count = counts.changed + counts.only_left + counts.only_right;
        match self {
            Self::Rows(limit) => difference_count <= limit,
            Self::Billionths(limit) => {
                u128::from(difference_count) * u128::from(BILLION)
                    <= u128::from(limit) * u128::from(counts.left.max(counts.right))
            }
        }
    }
}

impl FromStr for DifferenceLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse_percent = |percent: &str| {
            let percent =
                percent.trim().parse().ok().filter(|percent: &f64| (0.0..=100.0).contains(percent))?;
            Some(Self::Billionths((percent * (BILLION / 100) as f64).round() as u64))
        };
        let limit = text.strip_suffix('%').map_or_else(|| text.parse().ok().map(Self::Rows), parse_percent);
        limit.ok_or_else(|| format!("must be a number of rows or a percentage from 0% to 100%, got {text}"))
    }
}
