//! Matches the groups that have exactly one record on each side, before the exact comparison.
//!
//! No other record can match either of them, so the result is the same as without the join. It saves the
//! checksum pass, which finds nothing if most records are only within tolerance.

use foldhash::HashMap;

use super::groups::{GroupedRecord, GroupedRecords, hash_key};
use super::remainder::{JoinOutput, JoinWriter, Joined};
use super::{Job, merge};
use crate::{Error, PerSide, Result, RowId, Side};

/// Below this many records on either side, a sample costs more than it can save.
const MIN_RECORDS: u64 = 2_000;
/// Samples of this many times the square root of the records share about its square in groups, in any order.
const SAMPLE_FACTOR: u64 = 5;
const MAX_SAMPLE_BYTES: usize = 4 << 20;
/// The join runs if at least one in this many sampled pairs is within tolerance but not equal.
const PAIRS_PER_INEXACT_PAIR: usize = 16;

impl Job<'_> {
    /// Returns the hash of a group that contains every record that can match or pair with `record`.
    #[inline]
    pub(super) fn hash_join_group(&self, record: &[u8], key_len: u32) -> u64 {
        match key_len {
            1.. if self.is_keyed => hash_key(&record[..key_len as usize]),
            _ => self.matcher.hash_group(record),
        }
    }
}

/// The first records of one side, each with its key length.
type Sample = Vec<(Vec<u8>, u32)>;

fn read_sample(job: Job<'_>, side: Side, record_count: usize) -> Result<Sample> {
    let (mut sample, mut byte_count, mut reader) = (Sample::new(), 0, job.sources[side].open_reader());
    let mut is_complete = false;
    for split_index in 0.. {
        let result = reader.read(split_index, None, &mut |batch| {
            for span in batch.spans {
                sample.push((batch.bytes[span.range()].to_vec(), span.key_len));
                byte_count += span.range().len();
                is_complete = sample.len() >= record_count || byte_count >= MAX_SAMPLE_BYTES;
                if is_complete {
                    return Err(Error::Cancelled);
                }
            }
            Ok(())
        });
        if is_complete || !result? {
            break;
        }
    }
    Ok(sample)
}

/// What the groups of the samples show.
#[derive(Default)]
struct SampleCounts {
    /// The groups that are on both sides.
    shared: usize,
    /// Those of them with one record on each side, within tolerance but not equal.
    inexact: usize,
    /// Those of them whose right record follows the one of the previous group.
    consecutive: usize,
    has_repeated_group: bool,
}

fn count_sample_groups(job: Job<'_>, samples: &PerSide<Sample>) -> SampleCounts {
    let hashes = loop {
        let hash_sample = |sample: &Sample| {
            sample.iter().map(|(record, key_len)| job.hash_join_group(record, *key_len)).collect()
        };
        let hashes: PerSide<Vec<u64>> = samples.each_ref().map(hash_sample);
        if !job.matcher.update_groups() {
            break hashes;
        }
    };
    // For each group, its number of records on each side and the index of its last right record.
    let mut groups = HashMap::<u64, (PerSide<usize>, usize)>::default();
    for side in Side::BOTH {
        for (index, &hash) in hashes[side].iter().enumerate() {
            let (sizes, last_index) = groups.entry(hash).or_default();
            (sizes[side], *last_index) = (sizes[side] + 1, index);
        }
    }
    let (mut counts, mut next_right_index) = (SampleCounts::default(), 0);
    for ((left, _), hash) in samples[0].iter().zip(&hashes[0]) {
        let (sizes, right_index) = groups[hash];
        counts.has_repeated_group |= sizes[0].max(sizes[1]) > 1;
        counts.shared += usize::from(sizes[1] > 0);
        if sizes == [1, 1] {
            let right = &samples[1][right_index].0;
            counts.inexact += usize::from(left != right && job.matcher.is_within_tolerance([left, right]));
            counts.consecutive +=
                usize::from(std::mem::replace(&mut next_right_index, right_index + 1) == right_index);
        }
    }
    counts
}

/// Returns `None` if the exact comparison is likely to match most records.
pub(super) fn match_unique_pairs(job: Job<'_>) -> Result<Option<Joined>> {
    if !job.matcher.has_tolerance() {
        return Ok(None);
    }
    let [Some(left), Some(right)] = job.sources.map(|source| source.estimate_size()) else { return Ok(None) };
    if left.record_count.min(right.record_count) < MIN_RECORDS {
        return Ok(None);
    }
    let record_count = left.record_count + right.record_count;
    let sample_size = (SAMPLE_FACTOR * (record_count / 2).isqrt()) as usize;
    let samples = [read_sample(job, Side::Left, sample_size)?, read_sample(job, Side::Right, sample_size)?];
    let counts = count_sample_groups(job, &samples);
    if counts.inexact * PAIRS_PER_INEXACT_PAIR <= counts.shared {
        return Ok(None);
    }
    let resources = &job.resources.with_max_threads(usize::MAX);
    let job = Job { resources, ..job };
    let is_same_order = !counts.has_repeated_group && counts.consecutive * 10 >= samples[0].len() * 8;
    let record_bytes = samples[0].iter().map(|(record, _)| record.len()).sum::<usize>() / samples[0].len();
    drop(samples);
    if is_same_order && let Some(joined) = merge::join_in_order(job, [left, right], record_bytes)? {
        return Ok(Some(joined));
    }
    join_partitions(job, record_count).map(Some)
}

fn join_partitions(job: Job<'_>, record_count: u64) -> Result<Joined> {
    let records = loop {
        job.resources.progress.begin_stage("reading", 0);
        let (records, _) = GroupedRecords::collect(
            job,
            record_count,
            || (),
            |(), mut split, groups| {
                let split_index = split.split_index;
                split.read_rows(None, |batch| {
                    batch.spans.iter().try_for_each(|span| {
                        let (bytes, key_len) = (&batch.bytes[span.range()], span.key_len);
                        let (row_id, group_hash) =
                            (RowId::new(split_index, span.row_index), job.hash_join_group(bytes, key_len));
                        groups.push(GroupedRecord {
                            row_id,
                            group_hash,
                            multiplicity: [0; 2],
                            key_len,
                            bytes,
                        })
                    })
                })
            },
        )?;
        if !job.matcher.update_groups() {
            break records;
        }
    };
    let output = JoinOutput::new(job, records.split_counts);
    let writers = records.visit_groups(
        job.resources,
        || output.open_writer(),
        |writer, group| {
            if group.count_records() == [1, 1]
                && group.load(|records| Ok(writer.try_match(records.map(|side| side[0].bytes))))?
            {
                return Ok(());
            }
            Side::BOTH.into_iter().try_for_each(|side| {
                group.visit_side(side, |record| {
                    writer.write_remaining(side, record.row_id, record.key_len, record.bytes)
                })
            })
        },
    )?;
    let counts = JoinWriter::close_all(writers)?;
    output.finish(counts)
}
