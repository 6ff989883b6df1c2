//! The feature vector of a pair of records, and the default weights.

use super::align::{Aligner, Alignment};
use super::tokens::{Record, TOKEN_BITS};

/// The length of a feature vector.
pub const FEATURE_COUNT: usize = 12;

/// The features of a pair, in the order of [`DEFAULT_WEIGHTS`].
///
/// Features in bits are square roots, so that the first differing token costs more than the next.
pub type Features = [f32; FEATURE_COUNT];

/// The log odds that one unit of each feature adds.
pub type Weights = [f64; FEATURE_COUNT];

/// The prior mean of the weights.
pub const DEFAULT_WEIGHTS: Weights = [
    -2.5,  // intercept
    2.5,   // shared tokens
    -1.2,  // edits
    -1.0,  // edits after the first in a token
    -0.7,  // both spellings have frequent trigrams
    -3.6,  // replaced tokens
    -1.65, // dropped tokens
    -0.8,  // tokens differ, and the shared ones are frequent
    -12.0, // a number changed, and no other column agrees
    1.0,   // agreement in non-key columns
    -1.0,  // disagreement in non-key columns
    0.15,  // the margin over the next best neighbour, set once all pairs are scored
];

/// The tokens of a record are not independent, so above this many bits only the differing fraction counts.
const SATURATION_BITS: f32 = 2.0 * TOKEN_BITS;

/// The index of the margin in [`Features`].
pub const MARGIN_FEATURE: usize = FEATURE_COUNT - 1;

/// Returns the features of two records, or `None` if they must not be paired under any weights.
pub fn extract_features(
    aligner: &mut Aligner,
    a: Record<'_>,
    b: Record<'_>,
    key_count: usize,
) -> Option<Features> {
    if key_count == 0 {
        return build_features(aligner.align(a, b), Alignment::default());
    }
    let ((a_key, a_non_key), (b_key, b_non_key)) = (a.split_at(key_count), b.split_at(key_count));
    let key = aligner.align(a_key, b_key);
    let has_empty_key = a_key.tokens.is_empty() || b_key.tokens.is_empty();
    if !key.has_aligned_token && !has_empty_key {
        return None;
    }
    if key.has_changed_number || has_empty_key {
        // Such a key does not identify the entity, so the other columns must.
        let row = aligner.align(a, b);
        return build_features(row, Alignment::default())
            .filter(|_| is_identifying(row.shared_bits - key.shared_bits));
    }
    build_features(key, aligner.align(a_non_key, b_non_key))
}

/// Returns whether `bits` can identify a record. One token, such as a town or a status, cannot.
fn is_identifying(bits: f32) -> bool {
    bits > TOKEN_BITS + 1.0
}

fn build_features(primary: Alignment, non_key: Alignment) -> Option<Features> {
    if !primary.has_aligned_token
        || primary.shares_only_generic_words
        || primary.has_changed_number && !is_identifying(primary.shared_bits - primary.similar_number_bits)
    {
        return None;
    }
    let unsupported_change = if primary.has_changed_number {
        (1.0 - primary.unchanged_column_bits / TOKEN_BITS).max(0.0)
    } else {
        0.0
    };
    let scale = (SATURATION_BITS
        / (primary.shared_bits + primary.replaced_bits + primary.dropped_bits / 2.0))
        .min(1.0)
        .sqrt();
    Some([
        1.0,
        scale * primary.shared_bits.sqrt(),
        scale * primary.edits,
        scale * primary.extra_edits,
        scale * primary.min_trigram_count,
        scale * primary.replaced_bits.sqrt(),
        scale * primary.dropped_bits.sqrt(),
        if primary.replaced_bits + primary.dropped_bits > 0.0 {
            scale * f32::from(primary.document_frequency).ln_1p()
        } else {
            0.0
        },
        unsupported_change,
        non_key.shared_bits.sqrt(),
        (non_key.replaced_bits + 3.0 * non_key.edits).sqrt(),
        0.0,
    ])
}

/// Returns the log odds of `features` under `weights`.
pub fn compute_log_odds(weights: &Weights, features: &Features) -> f64 {
    weights.iter().zip(features).map(|(weight, &value)| weight * f64::from(value)).sum()
}
