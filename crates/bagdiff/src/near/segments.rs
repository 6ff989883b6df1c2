//! Signatures for the edit metrics: the symbols that remain when segments of a word are deleted.
//!
//! An entry is split into more than `K` segments. `K` edits affect at most `K` of them, so the entry is
//! inserted under each deletion of `K` segments, and a query looks up each possible alignment of the
//! remaining ones. With one segment per symbol this is SymSpell's deletion neighbourhood. Fewer segments give
//! fewer signatures but more false candidates; `K + 1` signatures suffice for a word of any length.
//!
//! A signature is a polynomial hash: the sum of each retained symbol's hash times `BASE` to the power of its
//! position in the entry. The hash of any substring is then a difference of two prefix sums, shifted by one
//! multiplication.

use super::alphabet::{Word, hash_symbol};
use super::{Metric, Options};

const BASE: u64 = 0xd134_2543_de82_ef95;
/// `BASE * INVERSE` is 1, in wrapping arithmetic. Each of Newton's steps doubles the correct bits.
const INVERSE: u64 = {
    let mut inverse = BASE;
    while BASE.wrapping_mul(inverse) != 1 {
        inverse = inverse.wrapping_mul(2u64.wrapping_sub(BASE.wrapping_mul(inverse)));
    }
    inverse
};

/// The polynomial hash of each prefix of one word.
#[derive(Debug, Default)]
pub(super) struct PrefixHashes(Vec<u64>);

impl PrefixHashes {
    #[inline]
    pub fn load(&mut self, word: Word<'_>) {
        let mut power = INVERSE;
        word.compute_prefix_sums(&mut self.0, |symbol| {
            power = power.wrapping_mul(BASE);
            hash_symbol(symbol).wrapping_mul(power)
        });
    }
}

/// A retained substring, and the factor that shifts it to its position in the entry.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    end: u32,
    factor: u64,
}

impl Span {
    /// The entry's symbols `start..end`, which are `shift` positions later in the hashed word.
    fn new(start: usize, end: usize, shift: isize) -> Self {
        let factor = (if shift < 0 { BASE } else { INVERSE }).wrapping_pow(shift.unsigned_abs() as u32);
        let shift_position = |position: usize| position.wrapping_add_signed(shift) as u32;
        Self { start: shift_position(start), end: shift_position(end), factor }
    }
}

/// The spans that form each signature of a word of one length.
#[derive(Clone, Debug)]
pub(super) struct SignatureTemplate {
    /// `width` spans per signature, padded with empty spans so that the inner loop has a fixed length.
    spans: Vec<Span>,
    width: usize,
    signature_count: usize,
}

impl SignatureTemplate {
    pub fn len(&self) -> usize {
        self.signature_count
    }

    /// Appends the signatures of `word`, which must have the length that the template was built for.
    #[inline]
    pub fn push_signatures(&self, word: &PrefixHashes, salt: u64, signatures: &mut Vec<u64>) {
        let sums = &word.0[..];
        let add = |signature: u64, span: &Span| {
            let symbols = sums[span.end as usize].wrapping_sub(sums[span.start as usize]);
            signature.wrapping_add(symbols.wrapping_mul(span.factor))
        };
        signatures.extend(
            (0..self.signature_count)
                .map(|signature| self.spans[signature * self.width..][..self.width].iter().fold(salt, add)),
        );
    }
}

/// The templates for entries of one length and one segmentation.
#[derive(Clone, Debug)]
pub(super) struct SegmentSignatures {
    pub entry: SignatureTemplate,
    /// One for each query length, from the entry length minus `K` to the entry length plus `K`.
    queries: Vec<SignatureTemplate>,
}

impl SegmentSignatures {
    /// `bounds` ascends from 0 to the entry length, and delimits more than `K` segments. Returns `None` if a
    /// template would have more than `max_signatures` signatures.
    pub fn new(bounds: &[usize], options: Options, max_signatures: usize) -> Option<Self> {
        let (max_distance, segment_count) = (options.distance, bounds.len() - 1);
        let enumerator = SegmentEnumerator {
            bounds,
            segment_count,
            max_distance,
            length_delta: 0,
            metric: None,
            max_signatures,
        };
        let queries = (-(max_distance as isize)..=max_distance as isize).map(|length_delta| {
            SegmentEnumerator { length_delta, metric: Some(options.metric), ..enumerator }.build_template()
        });
        Some(Self { entry: enumerator.build_template()?, queries: queries.collect::<Option<_>>()? })
    }

    /// Returns the template for a query of `query_len` symbols, which must be within `K` of `entry_len`.
    #[inline]
    pub fn get_query_template(&self, query_len: usize, entry_len: usize) -> &SignatureTemplate {
        &self.queries[query_len + self.queries.len() / 2 - entry_len]
    }

    /// Returns the number of signatures that a query looks up, averaged over the query lengths.
    pub fn get_mean_probe_count(&self) -> f64 {
        self.queries.iter().map(SignatureTemplate::len).sum::<usize>() as f64 / self.queries.len() as f64
    }
}

/// Returns the bounds of `segment_count` non-empty segments with about equal sums of `position_variance`.
/// Positions at which all entries are equal add no selectivity.
pub(super) fn choose_segment_bounds(position_variance: &[u32], segment_count: usize) -> Vec<usize> {
    let total: u64 = position_variance.iter().copied().map(u64::from).sum();
    let (mut bounds, mut sum) = (vec![0], 0);
    for (position, &variance) in position_variance.iter().enumerate() {
        // A position belongs to the segment that contains its midpoint.
        let is_boundary =
            (2 * sum + u64::from(variance)) * segment_count as u64 > 2 * total * bounds.len() as u64;
        let remaining_bounds = segment_count - bounds.len();
        if position > 0
            && remaining_bounds > 0
            && (is_boundary || position_variance.len() - position == remaining_bounds)
        {
            bounds.push(position);
        }
        sum += u64::from(variance);
    }
    bounds.push(position_variance.len());
    bounds
}

/// Enumerates the alternations of gaps (deleted segments) and runs (retained segments).
///
/// When edits affect fewer than `K` segments, the earliest others are deleted too, to total `K`. Every
/// deleted segment therefore contains an edit, except in a leading gap. A gap also costs at least as many
/// edits as its change in length.
#[derive(Clone, Copy)]
struct SegmentEnumerator<'a> {
    bounds: &'a [usize],
    segment_count: usize,
    max_distance: usize,
    /// The length of the hashed word minus the length of the entry.
    length_delta: isize,
    /// The metric of a query's edits; `None` for the entry itself.
    metric: Option<Metric>,
    max_signatures: usize,
}

/// The state of the enumeration of one signature.
#[derive(Clone, Copy)]
struct EnumerationState {
    segment: usize,
    shift: isize,
    deletions_left: usize,
    edits_left: usize,
}

impl SegmentEnumerator<'_> {
    fn build_template(&self) -> Option<SignatureTemplate> {
        let start = EnumerationState {
            segment: 0,
            shift: 0,
            deletions_left: self.max_distance,
            edits_left: self.max_distance,
        };
        let mut signatures = Vec::new();
        self.enumerate_gaps(start, &mut Vec::new(), &mut signatures)?;
        let (width, count) = (signatures.iter().map(Vec::len).max().unwrap_or(1), signatures.len());
        let padded = signatures.into_iter().flat_map(|mut signature| {
            signature.resize(width, Span::default());
            signature
        });
        Some(SignatureTemplate { spans: padded.collect(), width, signature_count: count })
    }

    /// Enumerates the gaps that can start at `state`.
    fn enumerate_gaps(
        &self,
        state: EnumerationState,
        signature: &mut Vec<Span>,
        signatures: &mut Vec<Vec<Span>>,
    ) -> Option<()> {
        let is_leading = state.segment == 0;
        let count_symbols_until = |segment| (self.bounds[segment] - self.bounds[state.segment]) as isize;
        if state.segment + state.deletions_left == self.segment_count {
            let shift_delta = self.length_delta - state.shift;
            let cost = state.deletions_left.max(shift_delta.unsigned_abs());
            let is_valid = if state.deletions_left == 0 {
                shift_delta == 0
            } else {
                -shift_delta <= count_symbols_until(self.segment_count)
            };
            if is_valid && cost <= state.edits_left {
                signatures.push(signature.clone());
            }
            return (signatures.len() <= self.max_signatures).then_some(());
        }
        for deletions in usize::from(!is_leading)..=state.deletions_left {
            let segment = state.segment + deletions;
            let has_edits = self.metric.is_some() && deletions > 0;
            let max_shift_delta = if has_edits { state.edits_left as isize } else { 0 };
            for shift_delta in (-max_shift_delta).max(-count_symbols_until(segment))..=max_shift_delta {
                // A transposition across the end of the gap affects only the segment on its left.
                let can_transpose = has_edits
                    && self.metric == Some(Metric::Osa)
                    && count_symbols_until(segment) + shift_delta > 0;
                for transpositions in 0..=usize::from(can_transpose) {
                    let cost = (shift_delta.unsigned_abs() + transpositions).max(if is_leading {
                        0
                    } else {
                        deletions
                    });
                    let (shift, deletions_left) =
                        (state.shift + shift_delta, state.deletions_left - deletions);
                    if cost + deletions_left.max(shift.abs_diff(self.length_delta)) <= state.edits_left {
                        let next = EnumerationState {
                            segment,
                            shift,
                            deletions_left,
                            edits_left: state.edits_left - cost,
                        };
                        self.enumerate_runs(next, transpositions, signature, signatures)?;
                    }
                }
            }
        }
        Some(())
    }

    /// Enumerates the runs that can start at `state`. With a transposition, the first symbol is one position
    /// earlier.
    fn enumerate_runs(
        &self,
        state: EnumerationState,
        transpositions: usize,
        signature: &mut Vec<Span>,
        signatures: &mut Vec<Vec<Span>>,
    ) -> Option<()> {
        let (start, last) = (self.bounds[state.segment], self.segment_count - state.deletions_left);
        let first = if state.deletions_left == 0 { last } else { state.segment + 1 };
        for segment in first..=last {
            let (end, span_count) = (self.bounds[segment], signature.len());
            if end as isize + state.shift > self.bounds[self.segment_count] as isize + self.length_delta {
                break;
            }
            signature.extend((transpositions > 0).then(|| Span::new(start, start + 1, state.shift - 1)));
            signature.push(Span::new(start + transpositions, end, state.shift));
            self.enumerate_gaps(EnumerationState { segment, ..state }, signature, signatures)?;
            signature.truncate(span_count);
        }
        Some(())
    }
}
