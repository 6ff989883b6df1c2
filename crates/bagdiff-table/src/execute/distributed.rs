//! A comparison that runs in several processes. The driver calls [`run_on_cluster`], and each task of the
//! [`Cluster`] uses a [`WorkerPlan`].

use std::num::NonZeroU32;

use bagdiff::compare::{
    BatchHashes, BucketChecksums, Counts, Hasher, MultisetHash, RecordSelection, run_checksum_protocol,
};
use bagdiff::{Error, PerSide, RecordSource, RecordSpan, Result, Side};
use bagdiff_read::{Table, TableSchema};

use super::{AmbiguityPolicy, Executor, run_with_format_inference};
use crate::options::Options;
use crate::plan::Plan;

/// Runs passes over two partitioned tables. Each task creates its [`WorkerPlan`] from the given `formats`.
pub trait Cluster {
    /// A handle to the unmatched and changed rows that one pass found.
    type Differences;
    /// The error of a pass.
    type Error: From<Error>;

    /// Returns the merged checksums of all rows, and the merged [evidence](Plan::collect_format_evidence).
    fn compute_checksums(&mut self, formats: &[u8]) -> Result<(BucketChecksums, Vec<u8>), Self::Error>;

    /// Shuffles and compares the rows of the mismatched buckets of `filter`, or all rows without one.
    fn compare_rows(
        &mut self,
        formats: &[u8],
        filter: Option<&BucketChecksums>,
    ) -> Result<ComparedRows<Self::Differences>, Self::Error>;

    /// Returns the hash of the unmatched rows of `differences`, and that of its changed rows.
    fn hash_differences(
        &mut self,
        formats: &[u8],
        differences: &Self::Differences,
    ) -> Result<[MultisetHash; 2], Self::Error>;
}

/// The result of [`Cluster::compare_rows`].
pub struct ComparedRows<D> {
    /// The unmatched and changed rows.
    pub differences: D,
    /// The number of changed pairs.
    pub changed_count: u64,
    /// The number of pairs that match only within a tolerance.
    pub within_tolerance_count: u64,
    /// The number of unmatched rows on each side.
    pub unmatched_counts: PerSide<u64>,
    /// The hash of all the rows that were compared, computed after the shuffle.
    pub hash: MultisetHash,
}

/// Compares the tables of `cluster`. The differences are `None` if the checksums prove that all rows match.
///
/// # Errors
///
/// If a pass fails, if the result depends on an ambiguous date order, or with [`Error::InputChanged`] if two
/// passes read different rows.
pub fn run_on_cluster<C: Cluster>(
    mut plan: Plan,
    cluster: &mut C,
) -> Result<(Counts, Option<C::Differences>), C::Error> {
    // The formats are resolved before any shuffle, because under wrong ones most rows would be candidates.
    let (checksums, evidence) = cluster.compute_checksums(&plan.export_formats())?;
    let (has_changed, _) = plan.resolve_formats(&evidence);
    let mut executor = ClusterExecutor { cluster, first_checksums: (!has_changed).then_some(checksums) };
    run_with_format_inference(&mut plan, &mut executor, AmbiguityPolicy::Fail)
}

struct ClusterExecutor<'a, C> {
    cluster: &'a mut C,
    /// The checksums for the first run, if they are already known.
    first_checksums: Option<BucketChecksums>,
}

impl<C: Cluster> Executor for ClusterExecutor<'_, C> {
    type Output = (Counts, Option<C::Differences>);
    type Error = C::Error;

    fn run(&mut self, plan: &Plan) -> Result<Self::Output, C::Error> {
        let formats = plan.export_formats();
        let checksums = match self.first_checksums.take() {
            Some(checksums) => checksums,
            None => self.cluster.compute_checksums(&formats)?.0,
        };
        let (input_hash, has_mismatched_buckets) =
            (checksums.get_multiset_hash(), checksums.compute_mismatched_fraction() > 0.0);
        let compared =
            run_checksum_protocol(input_hash, has_mismatched_buckets, plan.options().verify, |selection| {
                let filter = (selection == RecordSelection::Candidates).then_some(&checksums);
                self.cluster.compare_rows(&formats, filter).map(|rows| {
                    let hash = rows.hash;
                    (rows, hash)
                })
            })?;
        let (changed, [only_left, only_right]) =
            compared.as_ref().map_or((0, [0; 2]), |rows| (rows.changed_count, rows.unmatched_counts));
        let within_tolerance = compared.as_ref().map_or(0, |rows| rows.within_tolerance_count);
        let [left, right] = input_hash.record_counts;
        let matched = left.checked_sub(changed + only_left).ok_or(Error::InputChanged)?;
        Ok((
            Counts { left, right, matched, within_tolerance, changed, only_left, only_right },
            compared.map(|rows| rows.differences),
        ))
    }

    fn count_matches((counts, _): &Self::Output) -> u64 {
        counts.matched
    }

    fn is_same_result(&mut self, plan: &Plan, [first, second]: [&Self::Output; 2]) -> Result<bool, C::Error> {
        match (&first.1, &second.1) {
            (Some(first_rows), Some(second_rows)) if first.0 == second.0 => {
                let formats = plan.export_formats();
                Ok(self.cluster.hash_differences(&formats, first_rows)?
                    == self.cluster.hash_differences(&formats, second_rows)?)
            }
            _ => Ok(first.0 == second.0),
        }
    }
}

/// Encodes and hashes rows. All that are created from the same arguments agree, in any process.
pub struct WorkerPlan {
    plan: Plan,
    hasher: Hasher,
}

impl WorkerPlan {
    /// Creates the plan for the `formats` that a [`Cluster`] was given, or for the default ones if that is empty.
    ///
    /// # Errors
    ///
    /// As for [`Plan::new`], or if `options` has one that needs all rows in one process.
    pub fn new(
        schemas: PerSide<&TableSchema>,
        options: &Options,
        formats: &[u8],
        seed: [u8; Hasher::SEED_LEN],
    ) -> Result<Self> {
        let mut plan = Plan::new(schemas, options)?;
        check_options(&plan)?;
        plan.import_formats(formats);
        Ok(Self { plan, hasher: Hasher::from_seed(seed) })
    }

    /// Returns the plan that encodes the rows, and so collects their format evidence.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Creates an equivalent plan, for [`run_on_cluster`] or [`Diff::from_plan`](crate::Diff::from_plan).
    pub fn create_plan(&self) -> Result<Plan> {
        self.plan.replicate()
    }

    /// Adds the rows of `table` to `checksums`.
    ///
    /// # Errors
    ///
    /// If `table` cannot be read, or does not have the column types of `side`.
    pub fn add_checksums(
        &self,
        side: Side,
        table: &dyn Table,
        checksums: &mut BucketChecksums,
    ) -> Result<()> {
        self.hash_table(side, table, |_, hashes| checksums.add_batch(side, hashes))
    }

    /// Returns the indices of the rows of `table` that are in mismatched buckets of `filter` (all rows without
    /// one), and the shuffle partition of each. Rows that can match or share a key have the same partition.
    ///
    /// # Errors
    ///
    /// As for [`add_checksums`](Self::add_checksums).
    pub fn select_candidates(
        &self,
        side: Side,
        table: &dyn Table,
        filter: Option<&BucketChecksums>,
        partition_count: NonZeroU32,
    ) -> Result<(Vec<u32>, Vec<u32>)> {
        let (mut row_indices, mut partitions, mut row_index) = (Vec::new(), Vec::new(), 0);
        let has_tolerance = !self.plan.tolerances().is_empty();
        self.hash_table(side, table, |spans, hashes| {
            for (span, record) in spans.iter().zip(hashes.iter()) {
                if filter.is_none_or(|filter| filter.is_mismatched(record.bucket_hash)) {
                    row_indices.push(row_index);
                    // The bucket of a row with an empty key depends on all its values.
                    let is_unkeyed = has_tolerance && span.key_len == 0;
                    partitions.push(if is_unkeyed { 0 } else { record.bucket_hash % partition_count });
                }
                row_index += 1;
            }
        })?;
        Ok((row_indices, partitions))
    }

    fn hash_table(
        &self,
        side: Side,
        table: &dyn Table,
        mut on_batch: impl FnMut(&[RecordSpan], &BatchHashes),
    ) -> Result<()> {
        let [expected, actual] = [self.plan.schema(side), table.schema()]
            .map(|schema| schema.columns.iter().map(|column| &column.data_type).collect::<Vec<_>>());
        if expected != actual {
            return Err(Error::input(
                side.name(),
                format!("expected a batch with the column types {expected:?}, got {actual:?}"),
            ));
        }
        let source = self.plan.encode_table(side, table);
        let (mut reader, mut hashes, mut split_index) = (source.open_reader(), BatchHashes::default(), 0);
        while reader.read(split_index, None, &mut |batch| {
            self.hasher.hash_batch(batch, &mut hashes);
            on_batch(batch.spans, &hashes);
            Ok(())
        })? {
            split_index += 1;
        }
        Ok(())
    }
}

/// Fails if the result would depend on how the rows are partitioned.
fn check_options(plan: &Plan) -> Result<()> {
    let options = plan.options();
    let (option, message) = if options.sides.iter().any(|side| !side.filters.is_empty()) {
        ("where", "is not supported on a cluster; filter the inputs first")
    } else if options.sides.iter().any(|side| side.unique) {
        ("unique", "is not supported on a cluster, where no row is the first; remove the duplicates first")
    } else if !plan.tolerances().is_empty() && plan.columns().key_count == 0 {
        (if options.abs_tol.is_empty() { "rel_tol" } else { "abs_tol" }, "needs a key on a cluster")
    } else {
        return Ok(());
    };
    Err(Error::invalid_option(option, message))
}
