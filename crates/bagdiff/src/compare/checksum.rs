//! Additive checksums of multisets. They do not depend on the order or the grouping of the records, so threads
//! and processes that use the same [`Hasher`] can compute them separately and merge them.

use super::hash::{BatchHashes, Hasher, RecordHash};
use crate::{Error, PerSide, RecordSource, Result, Side};

/// The number of records and the sum of their 128-bit hashes, for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MultisetHash {
    /// The number of records on each side.
    pub record_counts: PerSide<u64>,
    hash_sums: PerSide<u128>,
}

impl MultisetHash {
    pub(super) fn add_records(&mut self, side: Side, record_count: u64, hash_sum: u128) {
        self.record_counts[side] += record_count;
        self.hash_sums[side] = self.hash_sums[side].wrapping_add(hash_sum);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for side in Side::BOTH {
            self.add_records(side, other.record_counts[side], other.hash_sums[side]);
        }
    }

    /// Returns the left count and sum minus the right ones. Matched records do not change it.
    pub(super) fn compute_difference(&self) -> (u64, u128) {
        let Self { record_counts: counts, hash_sums: sums } = self;
        (counts[0].wrapping_sub(counts[1]), sums[0].wrapping_sub(sums[1]))
    }
}

/// A 32-bit checksum for each bucket, to which left records add and from which right records subtract.
///
/// The buckets only filter: 32 bits keep a million of them in cache. The proof that the other records match is
/// the [`MultisetHash`]; see [`run_checksum_protocol`](super::run_checksum_protocol).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BucketChecksums {
    multiset_hash: MultisetHash,
    buckets: Vec<u32>,
}

/// Maps `bucket_hash` to `0..bucket_count`. For a power of two, this is its top bits.
#[inline(always)]
fn get_bucket_index(bucket_hash: u32, bucket_count: usize) -> usize {
    ((u64::from(bucket_hash) * bucket_count as u64) >> u32::BITS) as usize
}

impl BucketChecksums {
    /// Creates the checksums of no records, with at least one bucket.
    pub fn new(bucket_count: usize) -> Self {
        Self { multiset_hash: MultisetHash::default(), buckets: vec![0; bucket_count.max(1)] }
    }

    /// Adds the records of one batch.
    #[inline(never)]
    pub fn add_batch(&mut self, side: Side, hashes: &BatchHashes) {
        let (buckets, sign, mut hash_sum) = (&mut self.buckets[..], [1, u32::MAX][side], 0u128);
        for RecordHash { hash, bucket_hash, .. } in hashes.iter() {
            hash_sum = hash_sum.wrapping_add(hash);
            // The term is odd, so that fewer than 2^32 copies of one record never sum to zero.
            let bucket = &mut buckets[get_bucket_index(bucket_hash, buckets.len())];
            *bucket = bucket.wrapping_add((hash as u32 | 1).wrapping_mul(sign));
        }
        self.multiset_hash.add_records(side, hashes.iter().len() as u64, hash_sum);
    }

    /// Starts to load the bucket of `bucket_hash`, so that the cache miss overlaps with hashing the next records.
    #[inline(always)]
    pub(super) fn prefetch_bucket(&self, bucket_hash: u32) {
        crate::prefetch(&self.buckets, get_bucket_index(bucket_hash, self.buckets.len()));
    }

    /// Counts `record_count` records on each side that are known to be equal, and so need no hash.
    pub(super) fn add_equal_records(&mut self, record_count: u64) {
        Side::BOTH.into_iter().for_each(|side| self.multiset_hash.add_records(side, record_count, 0));
    }

    /// Adds the records of `other`. Fails if it has a different number of buckets.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let (expected, actual) = (self.buckets.len(), other.buckets.len());
        if expected != actual {
            return Err(Error::usage(format!(
                "cannot merge checksums: expected {expected} buckets, got {actual}"
            )));
        }
        self.multiset_hash.merge(&other.multiset_hash);
        self.buckets.iter_mut().zip(&other.buckets).for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
        Ok(())
    }

    /// Returns the hash of all the records that were added.
    pub fn get_multiset_hash(&self) -> MultisetHash {
        self.multiset_hash
    }

    /// Returns whether the bucket of `bucket_hash` is nonzero, so that its records must be compared by bytes.
    pub fn is_mismatched(&self, bucket_hash: u32) -> bool {
        self.buckets[get_bucket_index(bucket_hash, self.buckets.len())] != 0
    }

    /// Iterates over the indices of the nonzero buckets.
    pub(super) fn iter_mismatched_buckets(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.buckets).filter_map(|(index, &sum)| (sum != 0).then_some(index))
    }

    /// Returns the fraction of nonzero buckets, which estimates the fraction of records that are candidates.
    pub fn compute_mismatched_fraction(&self) -> f64 {
        self.iter_mismatched_buckets().count() as f64 / self.buckets.len() as f64
    }

    /// Serializes the checksums in a format that does not depend on the platform.
    pub fn to_bytes(&self) -> Vec<u8> {
        let MultisetHash { record_counts, hash_sums } = self.multiset_hash;
        let header =
            [record_counts.map(u128::from), hash_sums].into_iter().flatten().flat_map(u128::to_le_bytes);
        header.chain(self.buckets.iter().flat_map(|sum| sum.to_le_bytes())).collect()
    }

    /// Deserializes the output of [`to_bytes`](Self::to_bytes). Fails if `bytes` has an impossible length.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Some((header, (buckets @ [_, ..], []))) =
            bytes.split_first_chunk::<64>().map(|(header, body)| (header.as_chunks().0, body.as_chunks()))
        else {
            let len = bytes.len();
            return Err(Error::usage(format!(
                "invalid checksums: expected 64 bytes and 4 a bucket, got {len}"
            )));
        };
        let [left_count, right_count, hash_sums @ ..] =
            [0, 1, 2, 3].map(|index| u128::from_le_bytes(header[index]));
        Ok(Self {
            multiset_hash: MultisetHash { record_counts: [left_count as u64, right_count as u64], hash_sums },
            buckets: buckets.iter().copied().map(u32::from_le_bytes).collect(),
        })
    }
}

/// Hashes every record of `source` on the calling thread, and passes the hashes to `on_batch` in order.
pub fn hash_source(
    source: &dyn RecordSource,
    hasher: &Hasher,
    mut on_batch: impl FnMut(&BatchHashes),
) -> Result<()> {
    let (mut reader, mut hashes, mut split_index) = (source.open_reader(), BatchHashes::default(), 0);
    while reader.read(split_index, None, &mut |batch| {
        hasher.hash_batch(batch, &mut hashes);
        on_batch(&hashes);
        Ok(())
    })? {
        split_index += 1;
    }
    Ok(())
}
