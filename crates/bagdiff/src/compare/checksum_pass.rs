//! The first pass: computes the bucket checksums on all threads, and caches the bucket of each row.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};
use foldhash::HashSet;

use super::alignment::Alignment;
use super::change_sample::ChangeSample;
use super::checksum::{BucketChecksums, MultisetHash};
use super::cost_model::CostModel;
use super::hash::{BatchHashes, Hasher};
use super::lockstep::{PairVisitor, scan_in_lockstep};
use super::scan::{SplitReader, SplitVisitor, scan_remaining_splits};
use crate::{Batch, Error, MemoryShare, PerSide, RecordSource, RecordSpan, Resources, Result, Side, lock};

/// The number of top bits of `bucket_hash` that a [`RowBucketIndex`] always stores.
const PREFIX_BITS: u32 = 16;
/// Up to this many records, a third byte for each row takes little memory.
const MAX_24_BIT_RECORDS: u64 = 12_000_000;
/// The index only avoids a second parse, which does not justify memory that grows with the input.
const MAX_INDEX_BYTES: usize = 96 << 20;
/// The limit of `ChecksumPass::few_prefixes`.
const MAX_SEARCHED_PREFIXES: usize = 16;
/// The limit of `ChecksumWorker::hashed_prefixes`.
const MAX_HASHED_PREFIXES: usize = 32 << 10;
/// Above this fraction of candidate rows, reading whole splits is faster than selecting rows.
const MAX_SELECTED_FRACTION: f64 = 0.6;

/// A bitmap of buckets, indexed by the top bits of `bucket_hash`.
pub(super) struct BucketSet {
    shift: u32,
    words: Vec<u64>,
}

impl BucketSet {
    fn new(bucket_bits: u32) -> Self {
        Self { shift: 32 - bucket_bits, words: vec![0; 1 << (bucket_bits - 6)] }
    }

    fn insert(&mut self, bucket_hash: u32) {
        let bucket = (bucket_hash >> self.shift) as usize;
        self.words[bucket / 64] |= 1 << (bucket % 64);
    }

    #[inline]
    pub fn contains(&self, bucket_hash: u32) -> bool {
        let bucket = (bucket_hash >> self.shift) as usize;
        self.words[bucket / 64] >> (bucket % 64) & 1 == 1
    }

    /// Returns the fraction of all buckets that are in the set.
    pub fn compute_density(&self) -> f64 {
        let bucket_count: u32 = self.words.iter().map(|word| word.count_ones()).sum();
        f64::from(bucket_count) / (64 * self.words.len()) as f64
    }

    /// Returns a mask whose bit `i` is set if the set has item `i` of at most 64 `bucket_hashes`.
    #[inline(always)]
    fn test_hashes(&self, bucket_hashes: impl DoubleEndedIterator<Item = u32>) -> u64 {
        // The number of words is a power of two, and masking with it replaces a bounds check.
        let (words, shift, mut mask) = (&self.words[..], self.shift, 0u64);
        let last_index = words.len().checked_sub(1).expect("a set has at least one word");
        for bucket_hash in bucket_hashes.rev() {
            let bucket = (bucket_hash >> shift) as usize;
            mask = 2 * mask + (words[(bucket / 64) & last_index] >> (bucket % 64) & 1);
        }
        mask
    }
}

/// The result of the first pass.
pub(super) struct ChecksumPass {
    pub input_hash: MultisetHash,
    pub split_counts: PerSide<usize>,
    pub mismatched_buckets: BucketSet,
    /// If nearly all records were aligned, the top 24 bits of the `bucket_hash` of the others.
    hashed_prefixes: Option<HashSet<u32>>,
    /// `mismatched_buckets`, reduced to `PREFIX_BITS`.
    mismatched_prefixes: BucketSet,
    /// The mismatched prefixes, if they are so few that a vectorized search for each is faster than the set.
    few_prefixes: Option<Vec<u16>>,
    /// The index of each split that fitted in the budget.
    row_indexes: PerSide<Vec<Option<RowBucketIndex>>>,
    slabs: Vec<Vec<u8>>,
    /// For each right split that has one in place of an index: the index of a left split, and their alignment.
    alignments: Vec<Option<(usize, Alignment)>>,
}

/// The byte range in `slabs[slab_index]` of the buckets of one split: `row_count` `u16` values (bits 31..16 of
/// `bucket_hash`) and then, if `use_24_bits`, `row_count` `u8` values (bits 15..8).
#[derive(Clone)]
struct RowBucketIndex {
    slab_index: usize,
    byte_range: Range<usize>,
    row_count: usize,
}

impl ChecksumPass {
    /// Returns whether the records with this `bucket_hash`, of which only the top 24 bits count, must be compared.
    #[inline]
    pub fn is_candidate(&self, bucket_hash: u32) -> bool {
        self.mismatched_buckets.contains(bucket_hash)
            && self.hashed_prefixes.as_ref().is_none_or(|prefixes| prefixes.contains(&(bucket_hash >> 8)))
    }

    /// Returns the rows of a split that may be in mismatched buckets, or `None` if the split has no index.
    pub fn find_candidate_rows<'a>(
        &self,
        side: Side,
        split_index: usize,
        buffer: &'a mut Vec<u32>,
    ) -> Option<&'a [u32]> {
        if side == Side::Right
            && let Some(Some((left_index, alignment))) = self.alignments.get(split_index)
        {
            *buffer =
                alignment.select_right_rows(self.find_candidate_rows(Side::Left, *left_index, buffer)?);
            return Some(buffer);
        }
        let index = self.row_indexes[side].get(split_index)?.as_ref()?;
        let (prefixes, suffixes) =
            self.slabs[index.slab_index][index.byte_range.clone()].split_at(2 * index.row_count);
        buffer.clear();
        dispatch!(Level::new(), _ => for (chunk_index, prefixes) in prefixes.as_chunks().0.chunks(64).enumerate() {
            let prefixes = prefixes.iter().map(|&bytes| u16::from_ne_bytes(bytes));
            if let Some(few_prefixes) = &self.few_prefixes {
                let mut has_candidate = false;
                for &expected in few_prefixes {
                    for prefix in prefixes.clone() {
                        has_candidate |= prefix == expected;
                    }
                }
                if !has_candidate {
                    continue;
                }
            }
            let (first_row, prefixes) = (64 * chunk_index, prefixes.map(|prefix| u32::from(prefix) << 16));
            let mut mask = if suffixes.is_empty() {
                self.mismatched_prefixes.test_hashes(prefixes)
            } else {
                let parts = prefixes.zip(&suffixes[first_row..]);
                self.mismatched_buckets.test_hashes(parts.map(|(prefix, &suffix)| prefix | u32::from(suffix) << 8))
            };
            while mask != 0 {
                buffer.push(first_row as u32 + mask.trailing_zeros());
                mask &= mask - 1;
            }
        });
        if self.hashed_prefixes.is_some() && !suffixes.is_empty() {
            buffer.retain(|&row| {
                let prefix = u16::from_ne_bytes(prefixes.as_chunks().0[row as usize]);
                self.is_candidate(u32::from(prefix) << 16 | u32::from(suffixes[row as usize]) << 8)
            });
        }
        Some(buffer)
    }
}

struct ChecksumWorker<'a> {
    hasher: &'a Hasher,
    sample: &'a ChangeSample,
    hashes: BatchHashes,
    checksums: BucketChecksums,
    /// The `bucket_hash` of each row of the current split.
    bucket_hashes: Vec<u32>,
    /// The top 24 bits of the `bucket_hash` of each record in `checksums`, unless there are too many.
    hashed_prefixes: Option<Vec<u32>>,
    use_24_bits: bool,
    row_indexes: Vec<(Side, usize, RowBucketIndex)>,
    /// The split indices of each aligned pair.
    alignments: Vec<(PerSide<usize>, Alignment)>,
    /// The indexes are stored in a few large blocks, for which an allocator can use huge pages.
    slabs: Vec<Vec<u8>>,
    slab_bytes: usize,
    available_index_bytes: &'a AtomicUsize,
}

impl ChecksumWorker<'_> {
    fn try_reserve_index_bytes(&self, size: usize) -> bool {
        self.available_index_bytes.try_update(Relaxed, Relaxed, |bytes| bytes.checked_sub(size)).is_ok()
    }

    fn add_batch(&mut self, side: Side, batch: Batch<'_>) {
        self.hasher.hash_batch(batch, &mut self.hashes);
        self.add_hashes(side);
    }

    fn add_hashes(&mut self, side: Side) {
        self.checksums.add_batch(side, &self.hashes);
        if let Some(prefixes) = &mut self.hashed_prefixes {
            prefixes.extend(self.hashes.iter().map(|record| record.bucket_hash >> 8));
        }
        self.hashed_prefixes.take_if(|prefixes| prefixes.len() > MAX_HASHED_PREFIXES);
    }

    /// Stores the buckets of the current split, if they fit in the budget.
    fn store_row_index(&mut self, side: Side, split_index: usize) {
        let row_count = self.bucket_hashes.len();
        let suffixed = if self.use_24_bits { &self.bucket_hashes[..] } else { &[] };
        let size = 2 * row_count + suffixed.len();
        if !self.try_reserve_index_bytes(size) {
            return;
        }
        if self.slabs.last().is_none_or(|slab| slab.capacity() - slab.len() < size) {
            self.slabs.push(Vec::with_capacity(self.slab_bytes.max(size)));
        }
        let slab_index = self.slabs.len() - 1;
        let slab = &mut self.slabs[slab_index];
        slab.extend(self.bucket_hashes.iter().flat_map(|hash| ((hash >> 16) as u16).to_ne_bytes()));
        slab.extend(suffixed.iter().map(|hash| (hash >> 8) as u8));
        let byte_range = slab.len() - size..slab.len();
        self.row_indexes.push((side, split_index, RowBucketIndex { slab_index, byte_range, row_count }));
    }
}

impl SplitVisitor for ChecksumWorker<'_> {
    fn visit_split(&mut self, mut split: SplitReader<'_>) -> Result<bool> {
        if self.sample.is_mostly_changed() {
            return Ok(false);
        }
        let side = split.side;
        self.bucket_hashes.clear();
        let split_exists = split.read_rows(None, |batch| {
            let row_count =
                batch.spans.last().map_or(self.bucket_hashes.len(), |span| span.row_index as usize + 1);
            self.bucket_hashes.resize(row_count, 0);
            let (bucket_hashes, checksums) = (&mut self.bucket_hashes[..], &self.checksums);
            self.hasher.digest_batch_with(
                batch,
                &mut self.hashes,
                #[inline(always)]
                move |row_index, bucket_hash| {
                    checksums.prefetch_bucket(bucket_hash);
                    bucket_hashes[row_index as usize] = bucket_hash;
                },
            );
            self.hasher.encrypt_digests(&mut self.hashes);
            self.add_hashes(side);
            self.sample.add_batch(side, &self.hashes);
            Ok(())
        })?;
        if split_exists {
            self.store_row_index(side, split.split_index);
        }
        Ok(split_exists)
    }
}

impl PairVisitor for ChecksumWorker<'_> {
    /// An aligned left row still needs its bucket, because it may share its key or bytes with an unmatched row.
    fn visit_pair(
        &mut self,
        [mut left, mut right]: PerSide<SplitReader<'_>>,
        alignment: Alignment,
    ) -> Result<()> {
        self.sample.close();
        let [left_rows, right_rows] = Side::BOTH.map(|side| alignment.list_unaligned_rows(side));
        let (mut left_rows, mut equal_count, mut spans) = (&left_rows[..], 0, Vec::<RecordSpan>::new());
        let row_count = alignment.row_counts[Side::Left];
        self.bucket_hashes.clear();
        self.bucket_hashes.resize(row_count as usize, 0);
        left.read_rows(None, |batch| {
            let Some(last) = batch.spans.last() else { return Ok(()) };
            if last.row_index >= row_count {
                return Err(Error::InputChanged);
            }
            self.hasher.hash_buckets(batch, &mut self.bucket_hashes);
            let rows;
            (rows, left_rows) = left_rows.split_at(left_rows.partition_point(|&row| row <= last.row_index));
            let find_span = |row| batch.spans.binary_search_by_key(row, |span| span.row_index).ok();
            spans.clear();
            spans.extend(rows.iter().filter_map(find_span).map(|index| batch.spans[index]));
            if !spans.is_empty() {
                self.add_batch(Side::Left, Batch { spans: &spans, ..batch });
            }
            equal_count += batch.spans.len() - spans.len();
            Ok(())
        })?;
        let mut right_count = equal_count;
        if !right_rows.is_empty() {
            right.read_rows(Some(&right_rows), |batch| {
                right_count += batch.spans.len();
                self.add_batch(Side::Right, batch);
                Ok(())
            })?;
        }
        // A source counts the rows that are not records, such as blank lines, only in a read of all rows.
        if right_count < alignment.row_counts[Side::Right] as usize {
            right.read_rows(None, |_| Ok(()))?;
        }
        self.checksums.add_equal_records(equal_count as u64);
        self.store_row_index(Side::Left, left.split_index);
        if self.try_reserve_index_bytes(alignment.estimate_memory()) {
            self.alignments.push(([left.split_index, right.split_index], alignment));
        }
        Ok(())
    }
}

/// Returns `None` if the pass was abandoned, because most of the `keyed` records have changed.
pub(super) fn run_checksum_pass(
    sources: PerSide<&dyn RecordSource>,
    hasher: &Hasher,
    keyed: bool,
    cost_model: &CostModel,
    resources: &Resources,
) -> Result<Option<ChecksumPass>> {
    let (record_count, thread_count) = (cost_model.record_count, resources.threads);
    let max_buckets =
        (resources.get_budget(MemoryShare::BucketChecksums) / thread_count / size_of::<u32>()) as u64;
    let bucket_bits = (record_count / 4).min(max_buckets).clamp(1 << 8, 1 << 20).ilog2();
    let use_24_bits = bucket_bits > PREFIX_BITS
        && (record_count <= MAX_24_BIT_RECORDS || cost_model.expects_many_differences());
    let available_index_bytes = resources.get_budget(MemoryShare::RowBucketIndex).min(MAX_INDEX_BYTES).into();
    let sample = &ChangeSample::new(record_count);
    if !keyed {
        sample.close();
    }
    let create_worker = || ChecksumWorker {
        hasher,
        sample,
        hashes: BatchHashes::default(),
        checksums: BucketChecksums::new(1 << bucket_bits),
        bucket_hashes: Vec::new(),
        hashed_prefixes: Some(Vec::new()),
        use_24_bits,
        row_indexes: Vec::new(),
        alignments: Vec::new(),
        slabs: Vec::new(),
        slab_bytes: (4 * record_count / thread_count as u64).min(max_buckets).min(4 << 20) as usize,
        available_index_bytes: &available_index_bytes,
    };
    let (workers, first_splits) =
        scan_in_lockstep(sources, cost_model.split_count, resources, create_worker)?;
    let idle_workers = Mutex::new(workers);
    let take_worker = || {
        let idle_worker = lock(&idle_workers).pop();
        idle_worker.unwrap_or_else(create_worker)
    };
    let (mut workers, split_counts) = scan_remaining_splits(sources, first_splits, resources, take_worker)?;
    if sample.is_mostly_changed() {
        return Ok(None);
    }
    workers.append(&mut lock(&idle_workers));
    let mut pass = ChecksumPass {
        input_hash: MultisetHash::default(),
        split_counts,
        mismatched_buckets: BucketSet::new(bucket_bits),
        hashed_prefixes: (first_splits[Side::Left] > 0).then(HashSet::default),
        mismatched_prefixes: BucketSet::new(bucket_bits.min(PREFIX_BITS)),
        few_prefixes: (bucket_bits >= PREFIX_BITS).then(Vec::new),
        row_indexes: split_counts.map(|split_count| vec![None; split_count]),
        slabs: Vec::new(),
        alignments: vec![None; first_splits[Side::Right]],
    };
    let mut merged: Option<BucketChecksums> = None;
    for worker in workers {
        for (side, split_index, index) in worker.row_indexes {
            let slab_index = pass.slabs.len() + index.slab_index;
            pass.row_indexes[side][split_index] = Some(RowBucketIndex { slab_index, ..index });
        }
        pass.slabs.extend(worker.slabs);
        match (&mut pass.hashed_prefixes, worker.hashed_prefixes) {
            (Some(prefixes), Some(worker_prefixes)) => prefixes.extend(worker_prefixes),
            (prefixes, _) => *prefixes = None,
        }
        for ([left_index, right_index], alignment) in worker.alignments {
            pass.alignments[right_index] = Some((left_index, alignment));
        }
        match &mut merged {
            Some(merged) => merged.merge(&worker.checksums)?,
            None => merged = Some(worker.checksums),
        }
    }
    let checksums = merged.expect("a scan has at least one worker");
    pass.input_hash = checksums.get_multiset_hash();
    for bucket in checksums.iter_mismatched_buckets() {
        pass.mismatched_buckets.insert(bucket << (32 - bucket_bits));
        pass.mismatched_prefixes.insert(bucket << (32 - bucket_bits));
        pass.few_prefixes.take_if(|prefixes| prefixes.len() == MAX_SEARCHED_PREFIXES);
        if let Some(prefixes) = &mut pass.few_prefixes {
            prefixes.push((bucket >> (bucket_bits - PREFIX_BITS)) as u16);
        }
    }
    let row_filter = if use_24_bits { &pass.mismatched_buckets } else { &pass.mismatched_prefixes };
    if row_filter.compute_density() > MAX_SELECTED_FRACTION {
        (pass.row_indexes, pass.slabs, pass.alignments) = Default::default();
    }
    Ok(Some(pass))
}
