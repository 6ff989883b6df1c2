//! An inverted index from signatures to classes, in five bytes per signature.
//!
//! The top bits of a signature select a bucket. A posting holds the class id, and more signature bits in the
//! bits that the id leaves free. The other signature bits are discarded, so a lookup may return false
//! positives.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::counting_sort;
use super::dictionary::Dictionary;
use super::histogram::SymbolHistogram;
use super::partition::{ItemLayout, PartitionedItems, get_top_bits};
use super::plan::AccessPath;
use super::signatures::SignatureGenerator;
use super::tasks::{self, WORDS_PER_TASK};
use crate::{Resources, Result, prefetch};

/// The peak memory per signature, which is reached during construction.
pub(super) const BYTES_PER_SIGNATURE: usize = 14;
const SIGNATURES_PER_BUCKET: usize = 6;
const SIGNATURES_PER_TASK: usize = 4 * WORDS_PER_TASK;
/// Allows a full vector load at any posting.
pub(super) const PADDING: usize = 16;

#[derive(Debug)]
pub(super) struct InvertedIndex {
    layout: ItemLayout,
    bucket_bits: u32,
    /// Bucket `b` is `postings[bounds[b]..bounds[b + 1]]`.
    bounds: Vec<u32>,
    postings: Vec<u32>,
}

impl InvertedIndex {
    /// Inserts every class according to `plan`. Returns `None` if that takes more than `max_signatures`
    /// signatures.
    pub fn new(
        dictionary: &Dictionary,
        plan: &[AccessPath],
        max_distance: usize,
        max_signatures: usize,
        resources: &Resources,
    ) -> Result<Option<Self>> {
        let expected_count: f64 = plan
            .iter()
            .zip(&dictionary.groups)
            .map(|(path, group)| path.estimate_signature_count(group))
            .sum();
        let layout = ItemLayout::new(expected_count as usize, dictionary.sketches.len());
        let total = AtomicUsize::new(0);
        let init = || (SignatureGenerator::default(), SymbolHistogram::new(dictionary.alphabet.size()));
        let partitioned = tasks::map(
            resources,
            "generating signatures",
            split_tasks(dictionary, plan),
            init,
            |(generator, histogram), range| {
                generator.buffer.clear();
                let available_count = max_signatures.saturating_sub(total.load(Relaxed));
                dictionary.iter_words(range).try_for_each(|(class, group, word)| {
                    let start = generator.buffer.len();
                    generator.push_entry_signatures(&plan[group].scheme, word, max_distance, histogram);
                    generator.buffer[start..]
                        .iter_mut()
                        .for_each(|signature| *signature = layout.pack_item(*signature, class));
                    (generator.buffer.len() <= available_count).then_some(())
                });
                let fits = total.fetch_add(generator.buffer.len(), Relaxed) + generator.buffer.len()
                    <= max_signatures;
                Ok(fits.then(|| PartitionedItems::new(layout, &generator.buffer)))
            },
        )?;
        let partitioned: Option<Vec<PartitionedItems>> = partitioned.into_iter().collect();
        partitioned
            .map(|partitioned| Self::from_partitions(layout, &partitioned, total.into_inner(), resources))
            .transpose()
    }

    /// Sorts the signatures of each partition into that partition's range of buckets.
    fn from_partitions(
        layout: ItemLayout,
        partitioned: &[PartitionedItems],
        total: usize,
        resources: &Resources,
    ) -> Result<Self> {
        let bucket_bits =
            (total / SIGNATURES_PER_BUCKET).next_power_of_two().ilog2().max(layout.partition_bits);
        let buckets_per_partition = 1 << (bucket_bits - layout.partition_bits);
        let (mut bounds, mut postings) = (vec![0; (1 << bucket_bits) + 1], vec![0; total + PADDING]);
        let (mut remaining_postings, mut posting_count) = (&mut postings[..], 0);
        let ranges = bounds[1..].chunks_mut(buckets_per_partition).enumerate().map(|(partition, ends)| {
            let size = partitioned.iter().map(|task_items| task_items.get_partition(partition).len()).sum();
            posting_count += size;
            (
                partition,
                ends,
                (posting_count - size) as u32,
                remaining_postings.split_off_mut(..size).expect("`total` counts every signature"),
            )
        });
        tasks::map(
            resources,
            "indexing",
            ranges,
            Vec::new,
            |items, (partition, ends, first_posting, postings)| {
                PartitionedItems::gather_partition(partitioned, partition, items);
                let get_bucket = |item| get_top_bits(item, bucket_bits) & (buckets_per_partition - 1);
                counting_sort(items.iter().copied(), ends, first_posting, get_bucket, |slot, item| {
                    postings[slot] = item as u32
                });
                Ok(())
            },
        )?;
        Ok(Self { layout, bucket_bits, bounds, postings })
    }

    /// Starts to load the bounds that [`locate_buckets`](Self::locate_buckets) reads for `signatures`.
    #[inline]
    pub fn prefetch_bounds(&self, signatures: &[u64]) {
        signatures
            .iter()
            .for_each(|&signature| prefetch(&self.bounds, get_top_bits(signature, self.bucket_bits)));
    }

    /// Sets `buckets` to the posting range of each signature, and prefetches it.
    #[inline(always)]
    pub fn locate_buckets(&self, signatures: &[u64], buckets: &mut Vec<Range<u32>>) {
        buckets.clear();
        buckets.extend(signatures.iter().map(|&signature| {
            let bucket = get_top_bits(signature, self.bucket_bits);
            let start = self.bounds[bucket];
            // A vector load often spans two cache lines.
            prefetch(&self.postings, start as usize);
            prefetch(&self.postings, start as usize + 8);
            start..self.bounds[bucket + 1]
        }));
    }

    /// Writes the `classes` that may be indexed under `signature` to the start of `candidates`, and returns
    /// their count. `candidates` must have at least `bucket.len()` + [`PADDING`] elements.
    #[inline(always)]
    pub fn find_candidates<S: Simd>(
        &self,
        simd: S,
        signature: u64,
        bucket: &Range<u32>,
        classes: &Range<usize>,
        candidates: &mut [u32],
    ) -> usize {
        // One unsigned comparison tests both the signature bits and the class range.
        let min_posting = self.layout.pack_item(signature, classes.start) as u32;
        let (mut index, end, mut count) = (bucket.start as usize, bucket.end as usize, 0);
        loop {
            let offsets =
                S::u32s::from_slice(simd, &self.postings[index..index + S::u32s::LEN]) - min_posting;
            let lane_mask = (1 << (end - index).min(S::u32s::LEN)) - 1;
            let match_mask = offsets.simd_lt(classes.len() as u32).to_bitmask() & lane_mask;
            let packed =
                (offsets + classes.start as u32).compress(S::mask32s::from_bitmask(simd, match_mask));
            packed.store_slice(&mut candidates[count..count + S::u32s::LEN]);
            (index, count) = (index + S::u32s::LEN, count + match_mask.count_ones() as usize);
            if index >= end {
                return count;
            }
        }
    }
}

/// Splits the classes into tasks with about equal signature counts.
fn split_tasks(dictionary: &Dictionary, plan: &[AccessPath]) -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut signatures) = (Vec::new(), 0, 0.0);
    for (group, path) in dictionary.groups.iter().zip(plan).filter(|(_, path)| path.signatures_per_word > 0.0)
    {
        for chunk in tasks::split_range(
            group.classes.clone(),
            SIGNATURES_PER_TASK / 8 / path.signatures_per_word.ceil() as usize,
        ) {
            if signatures == 0.0 {
                start = chunk.start;
                ranges.push(chunk.clone());
            }
            signatures += chunk.len() as f64 * path.signatures_per_word;
            ranges.last_mut().into_iter().for_each(|range| *range = start..chunk.end);
            if signatures >= SIGNATURES_PER_TASK as f64 {
                signatures = 0.0;
            }
        }
    }
    ranges
}
