//! Tail probabilities, as natural logarithms.

/// The logarithm of the probability, 0.001, with which random differences may get a finding.
pub(super) const LN_SIGNIFICANCE_LEVEL: f64 = -3.0 * std::f64::consts::LN_10;

/// Stirling's series, whose error is below 0.001.
fn ln_factorial(n: f64) -> f64 {
    if n < 2.0 { 0.0 } else { n * n.ln() - n + 0.5 * (std::f64::consts::TAU * n).ln() + 1.0 / (12.0 * n) }
}

fn ln_choose(n: f64, k: f64) -> f64 {
    ln_factorial(n) - ln_factorial(k) - ln_factorial(n - k)
}

/// Bounds the tail of a log-concave distribution by the geometric series of its first two terms' `ratio`.
fn bound_tail(ln_first_term: f64, ratio: f64) -> f64 {
    if ratio < 1.0 { (ln_first_term - (1.0 - ratio).ln()).min(0.0) } else { 0.0 }
}

/// Bounds the probability of at least `successes` in `trials` that each succeed with `probability`.
pub(super) fn ln_binomial_tail(successes: usize, trials: usize, probability: f64) -> f64 {
    let (k, n, p) = (successes as f64, trials as f64, probability.min(0.999));
    let ln_term = ln_choose(n, k) + k * p.ln() + (n - k) * (1.0 - p).ln();
    bound_tail(ln_term, (n - k) / (k + 1.0) * p / (1.0 - p))
}

/// How the rows of a table divide by membership in a group of differences and in a segment.
#[derive(Clone, Copy)]
pub(super) struct Contingency {
    pub table_rows: f64,
    pub group_rows: f64,
    pub segment_rows: f64,
    /// The rows that are in both the group and the segment.
    pub shared_rows: f64,
}

impl Contingency {
    /// Bounds the probability that a random group shares as many rows with the segment: Fisher's exact test.
    pub fn ln_tail(self) -> f64 {
        let Self { table_rows, group_rows, segment_rows, shared_rows } = self;
        let (outside_rows, missed_rows) = (table_rows - segment_rows, group_rows - shared_rows);
        let ln_term = ln_choose(segment_rows, shared_rows) + ln_choose(outside_rows, missed_rows)
            - ln_choose(table_rows, group_rows);
        let ratio = (segment_rows - shared_rows) * missed_rows
            / ((shared_rows + 1.0) * (outside_rows - missed_rows + 1.0).max(1.0));
        bound_tail(ln_term, ratio)
    }

    /// Returns whether the group's rate in the segment is `table_ratio` times its rate in the table, and
    /// `outside_ratio` times its rate outside the segment.
    pub fn exceeds_rates(self, table_ratio: f64, outside_ratio: f64) -> bool {
        let rate = self.shared_rows / self.segment_rows;
        rate * self.table_rows >= table_ratio * self.group_rows
            && rate * (self.table_rows - self.segment_rows)
                >= outside_ratio * (self.group_rows - self.shared_rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_are_close_upper_bounds_of_the_exact_values() {
        let contingency =
            Contingency { table_rows: 20.0, group_rows: 5.0, segment_rows: 6.0, shared_rows: 4.0 };
        // (C(6,4) × 14 + C(6,5)) / C(20,5), and (C(10,8) + C(10,9) + 1) / 2^10.
        for (ln_bound, exact) in
            [(contingency.ln_tail(), 216.0 / 15504.0), (ln_binomial_tail(8, 10, 0.5), 56.0 / 1024.0)]
        {
            assert!((0.999..1.05).contains(&(ln_bound.exp() / exact)), "{} for {exact}", ln_bound.exp());
        }
    }
}
