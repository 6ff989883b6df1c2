//! Signature schemes, and the generation of signatures under each.

use super::alphabet::{Word, mix_bits};
use super::deletions::DeletionSignatures;
use super::histogram::SymbolHistogram;
use super::segments::{PrefixHashes, SegmentSignatures};

/// How to find the candidates in one length group. No scheme has false negatives.
#[derive(Clone, Debug)]
pub(super) enum SignatureScheme {
    /// Tests every sketch, and has no signatures.
    Scan,
    Deletions,
    Segments(SegmentSignatures),
}

/// Reusable buffers for generating signatures.
#[derive(Debug, Default)]
pub(super) struct SignatureGenerator {
    pub buffer: Vec<u64>,
    pub deletions: DeletionSignatures,
    pub prefixes: PrefixHashes,
}

impl SignatureGenerator {
    /// Appends the signatures under which `word` is inserted into the index.
    #[inline]
    pub fn push_entry_signatures(
        &mut self,
        scheme: &SignatureScheme,
        word: Word<'_>,
        max_distance: usize,
        histogram: &mut SymbolHistogram,
    ) {
        let salt = compute_salt(word.len());
        match scheme {
            SignatureScheme::Scan => {}
            SignatureScheme::Deletions => {
                histogram.load(word);
                self.deletions.load(histogram);
                (0..=max_distance)
                    .for_each(|count| self.deletions.push_signatures(count, salt, &mut self.buffer));
            }
            SignatureScheme::Segments(segments) => {
                self.prefixes.load(word);
                segments.entry.push_signatures(&self.prefixes, salt, &mut self.buffer);
            }
        }
    }

    /// Appends the signatures that the loaded query of `query_len` symbols looks up among entries of
    /// `entry_len`.
    #[inline]
    pub fn push_query_signatures(
        &mut self,
        scheme: &SignatureScheme,
        query_len: usize,
        entry_len: usize,
        max_distance: usize,
    ) {
        let (salt, signatures) = (compute_salt(entry_len), &mut self.buffer);
        match scheme {
            SignatureScheme::Scan => {}
            SignatureScheme::Deletions => self.deletions.push_signatures(
                max_distance - entry_len.saturating_sub(query_len),
                salt,
                signatures,
            ),
            SignatureScheme::Segments(segments) => segments
                .get_query_template(query_len, entry_len)
                .push_signatures(&self.prefixes, salt, signatures),
        }
    }
}

/// Separates the signatures of different length groups, which share one inverted index.
#[inline]
fn compute_salt(entry_len: usize) -> u64 {
    mix_bits(!(entry_len as u64))
}
