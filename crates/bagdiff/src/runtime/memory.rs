//! The division of the memory limit among its consumers.

/// A consumer of memory. [`Resources::get_budget`](crate::Resources::get_budget) returns its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryShare {
    /// The working memory of the decoders on all threads.
    Decoders,
    /// The blocks of one input that cannot be read twice.
    InputSpool,
    /// The decoded batches of one input, cached for the second pass.
    DecodedBatches,
    /// The candidate rows of one input, cached for output.
    CachedRows,
    /// The copies that threads hold of their current record.
    CurrentRecords,
    /// The bucket checksums of all threads.
    BucketChecksums,
    /// The bucket index of every row.
    RowBucketIndex,
    /// The pages of the hash partitions.
    Partitions,
    /// The open partition pages of all threads.
    PartitionWriters,
    /// The heavy hitters of all threads.
    HeavyHitters,
    /// The hash tables of all matcher threads.
    MatcherTables,
    /// The pages of the row differences.
    RowDiffs,
    /// The buffers that sort the row differences of one side.
    RowDiffSort,
    /// The right rows of changed pairs.
    ChangedRows,
    /// The buffers that sort those rows.
    ChangedRowSort,
    /// The unmatched rows that are analyzed together after the comparison, as for suggestions.
    UnmatchedRows,
}

/// The data memory is divided into this many units.
const TOTAL_UNITS: usize = 96;
/// The units that readers size when they are opened, before decoders are reserved. An input is either spooled or
/// decoded, so each needs only the larger of those shares.
const READER_UNITS: usize =
    2 * MemoryShare::DecodedBatches.get_units() + MemoryShare::CurrentRecords.get_units();
/// The memory of the program itself, which is not available for data.
const PROGRAM_BYTES: usize = 12 << 20;

impl MemoryShare {
    const fn get_units(self) -> usize {
        match self {
            Self::Decoders => 48,
            Self::UnmatchedRows => 40,
            Self::Partitions => 24,
            Self::DecodedBatches
            | Self::BucketChecksums
            | Self::RowBucketIndex
            | Self::PartitionWriters
            | Self::ChangedRows
            | Self::ChangedRowSort => 12,
            Self::CurrentRecords | Self::MatcherTables => 8,
            Self::InputSpool | Self::RowDiffs => 6,
            Self::RowDiffSort => 4,
            Self::CachedRows | Self::HeavyHitters => 3,
        }
    }
}

/// The memory that is available for data. The shares that are live in one stage of a job add up to at most this.
#[derive(Clone, Copy)]
pub(super) struct MemoryBudget {
    pub data_bytes: usize,
}

impl MemoryBudget {
    pub fn new(memory_limit: usize) -> Self {
        Self { data_bytes: memory_limit.saturating_sub(PROGRAM_BYTES).max(memory_limit / 2) }
    }

    /// The inverse of [`new`](Self::new).
    pub fn to_memory_limit(self) -> usize {
        self.data_bytes + PROGRAM_BYTES.min(self.data_bytes)
    }

    pub fn get_bytes(self, share: MemoryShare) -> usize {
        self.data_bytes / TOTAL_UNITS * share.get_units()
    }

    /// Returns the budget for the stages of a job whose decoders use `decoder_bytes`. The shares of the open
    /// readers cannot shrink, so all others shrink by more than their proportion.
    pub fn reserve_decoders(self, decoder_bytes: usize) -> Self {
        let decoder_bytes = decoder_bytes.min(self.get_bytes(MemoryShare::Decoders));
        Self {
            data_bytes: self
                .data_bytes
                .saturating_sub(decoder_bytes.div_ceil(TOTAL_UNITS - READER_UNITS) * TOTAL_UNITS),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MemoryShare::*;
    use super::*;
    use crate::Resources;

    /// The shares that are live in each stage. A matcher may hold a repartitioned copy as large as its tables.
    const STAGES: [&[MemoryShare]; 5] = [
        &[BucketChecksums, RowBucketIndex],
        &[RowBucketIndex, Partitions, PartitionWriters, HeavyHitters],
        &[Partitions, HeavyHitters, MatcherTables, MatcherTables, RowDiffs, RowDiffSort, RowDiffSort],
        &[RowDiffs, ChangedRows, ChangedRowSort],
        &[RowDiffs, ChangedRows, UnmatchedRows],
    ];

    #[test]
    fn the_live_shares_never_exceed_the_memory_limit() {
        for memory in [Resources::MIN_MEMORY, 50_000_001, 128 << 20, 1 << 30] {
            let opened = Resources { memory, threads: 8, ..Resources::default() };
            let input_bytes = opened.get_budget(InputSpool).max(opened.get_budget(DecodedBatches));
            let reader_bytes = 2 * input_bytes + opened.get_budget(CurrentRecords);
            for decoder_bytes in [0, 1, 1 << 20, opened.get_budget(Decoders) / 3, opened.get_budget(Decoders)]
            {
                let running = opened.reserve_per_thread(decoder_bytes);
                for stage in STAGES {
                    let shares = stage.iter().chain(&[CachedRows, CachedRows]);
                    let stage_bytes: usize = shares.map(|&share| running.get_budget(share)).sum();
                    let total = PROGRAM_BYTES + reader_bytes + running.threads * decoder_bytes + stage_bytes;
                    assert!(
                        total <= memory,
                        "{stage:?} with {decoder_bytes} for decoders: {total} > {memory}"
                    );
                }
            }
            assert_eq!(opened.reserve_per_thread(0).memory, memory);
        }
    }
}
