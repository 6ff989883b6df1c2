//! Maximum a posteriori fit of the feature weights, with same-side pairs as negative samples.
//!
//! If `o` is the ratio of true pairs to chance pairs with given features, and there are `d` possible
//! same-side pairs per possible cross-side pair, then a pair with those features is cross-side with
//! probability `(1 + o) / (1 + o + d)`. With `ln o` linear in the features, this is a likelihood for the
//! weights. A prior keeps them near their defaults when there are few training pairs.

use super::features::{DEFAULT_WEIGHTS, FEATURE_COUNT, Features, MARGIN_FEATURE, Weights, compute_log_odds};
use crate::{Progress, Result};

/// The assumed ratio of misspelled copies on the same side to those on the other side. A non-zero rate keeps
/// one such copy from cancelling a feature's weight.
const SAME_SIDE_VARIANT_RATE: f64 = 0.07;
/// The gain in log posterior that a fit from `lenient_start` needs to be preferred. Noise alone gives less.
const MIN_LOG_GAIN: f64 = 2.0;

/// Returns the ratio of true pairs to chance pairs with these `features`.
pub fn compute_odds(weights: &Weights, features: &Features) -> f64 {
    compute_log_odds(weights, features).clamp(-60.0, 60.0).exp()
}

pub struct TrainingPair {
    pub features: Features,
    pub is_cross_side: bool,
    /// The weight in the likelihood, at most 1.
    pub sample_weight: f64,
}

/// The offsets from the default weights: additive for the intercept, and the log of a factor for each other
/// weight. A fit can therefore scale a weight, but not change its sign.
pub type WeightOffsets = [f64; FEATURE_COUNT];

pub struct Model {
    pub training_pairs: Vec<TrainingPair>,
    /// The possible same-side pairs per possible cross-side pair.
    pub negative_ratio: f64,
    /// The default intercept, which depends on the record counts.
    pub intercept: f64,
}

impl Model {
    pub fn compute_weights(&self, offsets: &WeightOffsets) -> Weights {
        std::array::from_fn(|k| {
            if k == 0 { self.intercept + offsets[0] } else { DEFAULT_WEIGHTS[k] * offsets[k].exp() }
        })
    }

    /// Returns the offsets with the highest posterior, searching from `start`.
    pub fn fit_offsets(&self, start: WeightOffsets, progress: &Progress) -> Result<WeightOffsets> {
        // Pairs with odds near zero contribute no gradient, so a second search starts from smaller penalties.
        let lenient_start =
            std::array::from_fn(|k| if DEFAULT_WEIGHTS[k] < 0.0 && k > 0 { -0.7 } else { 0.0 });
        let (warm_fit, lenient_fit) =
            (self.maximize_posterior(start, progress)?, self.maximize_posterior(lenient_start, progress)?);
        Ok(if lenient_fit.1 > warm_fit.1 + MIN_LOG_GAIN { lenient_fit.0 } else { warm_fit.0 })
    }

    /// Returns the local maximum of the log posterior that is nearest to `start`, and its value.
    fn maximize_posterior(&self, start: WeightOffsets, progress: &Progress) -> Result<(WeightOffsets, f64)> {
        let mut best = (start, self.compute_log_posterior(&start));
        for _ in 0..25 {
            progress.check_cancelled()?;
            let step = self.compute_fisher_step(&best.0);
            // Far from the maximum the quadratic approximation is poor, so no offset moves by more than its
            // prior deviation.
            let step_scale =
                (0..FEATURE_COUNT).map(|k| step[k].abs() / get_prior_deviation(k)).fold(1.0, f64::max);
            let mut trials = (0..4).map(|halvings| {
                let trial_offsets =
                    std::array::from_fn(|k| best.0[k] + step[k] / step_scale / f64::from(1 << halvings));
                (trial_offsets, self.compute_log_posterior(&trial_offsets))
            });
            let Some(improved) = trials.find(|trial| trial.1 > best.1) else { break };
            if improved.1 - std::mem::replace(&mut best, improved).1 < 0.1 {
                break;
            }
        }
        Ok(best)
    }

    fn predict_cross_side(&self, odds: f64) -> f64 {
        (1.0 + odds) / (1.0 + odds + self.negative_ratio * (1.0 + SAME_SIDE_VARIANT_RATE * odds))
    }

    /// Returns the log posterior density of `offsets`, up to a constant.
    fn compute_log_posterior(&self, offsets: &WeightOffsets) -> f64 {
        let weights = self.compute_weights(offsets);
        let likelihood = self.training_pairs.iter().map(|pair| {
            let probability = self.predict_cross_side(compute_odds(&weights, &pair.features));
            pair.sample_weight * if pair.is_cross_side { probability } else { 1.0 - probability }.ln()
        });
        likelihood.sum::<f64>()
            - (0..FEATURE_COUNT).map(|k| (offsets[k] / get_prior_deviation(k)).powi(2) / 2.0).sum::<f64>()
    }

    /// Returns one step of Fisher scoring.
    fn compute_fisher_step(&self, offsets: &WeightOffsets) -> WeightOffsets {
        let weights = self.compute_weights(offsets);
        let mut gradient: WeightOffsets =
            std::array::from_fn(|k| -offsets[k] / get_prior_deviation(k).powi(2));
        let mut fisher_matrix = [[0.0; FEATURE_COUNT]; FEATURE_COUNT];
        (0..FEATURE_COUNT).for_each(|k| fisher_matrix[k][k] = get_prior_deviation(k).powi(-2));
        for pair in &self.training_pairs {
            let odds = compute_odds(&weights, &pair.features);
            let expected = self.predict_cross_side(odds);
            // The derivative of the cross-side log odds with respect to the log odds of a true pair.
            let sensitivity =
                odds / (1.0 + odds) - SAME_SIDE_VARIANT_RATE * odds / (1.0 + SAME_SIDE_VARIANT_RATE * odds);
            let residual = pair.sample_weight * (f64::from(pair.is_cross_side) - expected) * sensitivity;
            let information = pair.sample_weight * expected * (1.0 - expected) * sensitivity * sensitivity;
            let mut derivatives: WeightOffsets =
                std::array::from_fn(|k| weights[k] * f64::from(pair.features[k]));
            derivatives[0] = 1.0;
            for (k, row) in fisher_matrix.iter_mut().enumerate() {
                gradient[k] += residual * derivatives[k];
                row.iter_mut()
                    .zip(derivatives)
                    .for_each(|(cell, other)| *cell += information * derivatives[k] * other);
            }
        }
        solve_linear_system(fisher_matrix, gradient)
    }
}

/// Returns the standard deviation of the prior on the offset of `feature`.
fn get_prior_deviation(feature: usize) -> f64 {
    match feature {
        0 => 3.0,
        MARGIN_FEATURE => 0.3,
        _ => 0.85,
    }
}

/// Solves `matrix · x = values` by Gauss-Jordan elimination. `matrix` is positive definite, so no pivot is
/// zero.
fn solve_linear_system(
    mut matrix: [WeightOffsets; FEATURE_COUNT],
    mut values: WeightOffsets,
) -> WeightOffsets {
    for k in 0..FEATURE_COUNT {
        let pivot = matrix[k];
        for row in (0..FEATURE_COUNT).filter(|&row| row != k) {
            let factor = matrix[row][k] / pivot[k];
            matrix[row].iter_mut().zip(pivot).for_each(|(cell, pivot_cell)| *cell -= factor * pivot_cell);
            values[row] -= factor * values[k];
        }
    }
    std::array::from_fn(|k| values[k] / matrix[k][k])
}
