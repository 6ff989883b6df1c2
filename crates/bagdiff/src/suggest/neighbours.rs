//! Finds each record's nearest neighbours by blocking, without comparing all pairs.
//!
//! Each shared blocking key adds to the score of a pair. The search ignores the side of a record, so
//! same-side neighbours are unbiased negative samples; see [`train`](super::train).

use super::tokens::{Corpus, hash_symbols, mix_bits};
use crate::near::counting_sort;
use crate::{Resources, Result};

/// The maximum number of neighbours that a record selects.
const MAX_NEIGHBOURS: usize = 8;
/// A neighbour is discarded if the best score is more than this many times its own.
const MAX_SCORE_RATIO: u16 = 8;
/// A blocking key with more records is discarded. A search reads posting lists, shortest first, up to twice
/// this many postings, which keeps the total time linear.
const MAX_POSTING_LIST_LEN: usize = 384;
/// Symbol-level keys use at most this many symbols. Longer records share enough whole tokens.
const MAX_KEY_SYMBOLS: usize = 32;
/// Blocking keys are partitioned by their top bits, to be sorted in cache and in parallel.
const PARTITION_COUNT: usize = 64;

const RECORDS_PER_TASK: usize = 512;

/// Calls `visit` with each blocking key of `record`. The lowest bit marks a strong key.
fn for_each_blocking_key(corpus: &Corpus, record: usize, mut visit: impl FnMut(u32)) {
    let (record, key_count) = (corpus.get_record(record), corpus.key_count);
    let make_weak_key = |hash: u64| (hash >> 32) as u32 & !1;
    record.tokens.iter().for_each(|token| visit(make_weak_key(token.id) | 1));
    let tokens = if key_count == 0 { record.tokens } else { record.split_at(key_count).0.tokens };
    // A combination of frequent tokens, such as a given and a family name, is rare, in any order.
    if tokens.len() <= 4 {
        for (index, first) in tokens.iter().enumerate() {
            tokens[..index]
                .iter()
                .for_each(|second| visit(make_weak_key(mix_bits(first.id.wrapping_add(second.id)))));
        }
    }
    let symbols = &record.symbols[..tokens.last().map_or(0, |token| token.span().end)];
    // In a large corpus, trigrams are too frequent to be selective.
    let gram_len = if corpus.len() < 20_000 { 3 } else { 4 };
    symbols[..symbols.len().min(MAX_KEY_SYMBOLS)]
        .windows(gram_len)
        .for_each(|gram| visit(make_weak_key(hash_symbols(u64::MAX, gram))));
    // Multisets within bag distance 1 have an equal sum of symbol hashes after at most one deletion from
    // each.
    if (1..=MAX_KEY_SYMBOLS).contains(&symbols.len()) {
        let symbol_sum = symbols.iter().fold(0u64, |sum, &c| sum.wrapping_add(mix_bits(c.into())));
        let deletions = symbols.iter().map(|&c| symbol_sum.wrapping_sub(mix_bits(c.into())));
        deletions.chain([symbol_sum]).for_each(|sum| visit(make_weak_key(mix_bits(sum)) | 1));
    }
}

/// Returns an upper bound on the keys that [`for_each_blocking_key`] yields for a record: its tokens, up to
/// six token pairs, its n-grams, and its multiset with each deletion.
pub fn estimate_blocking_key_count(token_count: usize, symbol_count: usize) -> usize {
    token_count + (token_count * token_count / 2).min(6) + 2 * symbol_count.min(MAX_KEY_SYMBOLS) + 1
}

/// The location of the records that have one blocking key.
#[derive(Clone, Copy, Default)]
struct PostingList {
    start: u32,
    len: u16,
    partition: u8,
    is_strong: bool,
}

/// The posting lists of each record's blocking keys.
struct BlockingIndex {
    partitions: Vec<Vec<u32>>,
    posting_lists: Vec<PostingList>,
    /// Record `r` has `posting_lists[bounds[r]..bounds[r + 1]]`.
    bounds: Vec<u32>,
}

impl BlockingIndex {
    fn new(corpus: &Corpus, resources: &Resources) -> Result<Self> {
        let task_count = corpus.len().div_ceil(RECORDS_PER_TASK);
        resources.progress.begin_stage("indexing unmatched rows", (task_count + PARTITION_COUNT) as u64);
        let entries_by_thread = resources.run_tasks(
            task_count,
            || vec![Vec::new(); PARTITION_COUNT],
            |partitions, task| {
                for record in task * RECORDS_PER_TASK..corpus.len().min((task + 1) * RECORDS_PER_TASK) {
                    for_each_blocking_key(corpus, record, |key| {
                        let partition = key >> (u32::BITS - PARTITION_COUNT.ilog2());
                        partitions[partition as usize].push(u64::from(key) << 32 | record as u64);
                    });
                }
                Ok(())
            },
        )?;
        let (mut partitions, mut all_lists) = (Vec::new(), Vec::new());
        resources.map_ordered(
            PARTITION_COUNT,
            Vec::new,
            |entries, partition, emit| {
                entries.clear();
                entries_by_thread
                    .iter()
                    .for_each(|partitions| entries.extend_from_slice(&partitions[partition]));
                emit(build_posting_lists(entries, partition as u8))
            },
            |(records, posting_lists)| {
                partitions.push(records);
                all_lists.extend(posting_lists);
                Ok(())
            },
        )?;
        drop(entries_by_thread);

        let mut index = Self { partitions, posting_lists: Vec::new(), bounds: Vec::new() };
        let mut posting_lists = vec![PostingList::default(); index.partitions.iter().map(Vec::len).sum()];
        let mut bounds = vec![0; corpus.len() + 1];
        let postings = all_lists
            .iter()
            .rev()
            .flat_map(|&list| index.get_records(list).iter().map(move |&record| (record, list)));
        counting_sort(
            postings,
            &mut bounds[1..],
            0,
            |(record, _)| record as usize,
            |slot, (_, list)| posting_lists[slot] = list,
        );
        (index.posting_lists, index.bounds) = (posting_lists, bounds);
        Ok(index)
    }

    fn get_records(&self, list: PostingList) -> &[u32] {
        &self.partitions[usize::from(list.partition)][list.start as usize..][..usize::from(list.len)]
    }
}

/// Groups a partition by blocking key, omitting keys with one record or more than `MAX_POSTING_LIST_LEN`.
fn build_posting_lists(entries: &mut Vec<u64>, partition: u8) -> (Vec<u32>, Vec<PostingList>) {
    entries.sort_unstable();
    entries.dedup();
    let (mut records, mut posting_lists) = (Vec::new(), Vec::new());
    for run in entries
        .chunk_by(|a, b| a >> 32 == b >> 32)
        .filter(|run| (2..=MAX_POSTING_LIST_LEN).contains(&run.len()))
    {
        let is_strong = run[0] >> 32 & 1 == 1;
        posting_lists.push(PostingList {
            start: records.len() as u32,
            len: run.len() as u16,
            partition,
            is_strong,
        });
        records.extend(run.iter().map(|&entry| entry as u32));
    }
    (records, posting_lists)
}

/// One thread's buffers and result pairs.
#[derive(Default)]
struct NeighbourSearch {
    /// All zero between searches.
    scores: Vec<u16>,
    posting_lists: Vec<PostingList>,
    pairs: Vec<(u32, u32)>,
}

impl NeighbourSearch {
    fn find_neighbours(&mut self, index: &BlockingIndex, record: usize) {
        self.posting_lists.clear();
        self.posting_lists.extend_from_slice(
            &index.posting_lists[index.bounds[record] as usize..index.bounds[record + 1] as usize],
        );
        self.posting_lists.sort_by_key(|list| list.len);
        let mut posting_count = 0;
        self.posting_lists.retain(|list| {
            posting_count += usize::from(list.len);
            posting_count <= 2 * MAX_POSTING_LIST_LEN
        });
        for &list in &self.posting_lists {
            let rarity = (4 * MAX_POSTING_LIST_LEN as u16 / list.len).ilog2() as u16;
            let weight = if list.is_strong { 4 * rarity } else { rarity };
            index.get_records(list).iter().for_each(|&other| self.scores[other as usize] += weight);
        }
        self.scores[record] = 0;
        // Break ties by a hash of the pair, because the index would favour one side.
        let mut best = [(0u16, 0u32, 0u32); MAX_NEIGHBOURS];
        for &list in &self.posting_lists {
            for &other in index.get_records(list) {
                let score = std::mem::take(&mut self.scores[other as usize]);
                if score >= best[MAX_NEIGHBOURS - 1].0.max(best[0].0 / MAX_SCORE_RATIO).max(1) {
                    let entry = (score, mix_bits(u64::from(other) << 32 | record as u64) as u32, other);
                    if let Some(rank) = best.iter().position(|neighbour| entry > *neighbour) {
                        best.copy_within(rank..MAX_NEIGHBOURS - 1, rank + 1);
                        best[rank] = entry;
                    }
                }
            }
        }
        let (record, min_score) = (record as u32, (best[0].0 / MAX_SCORE_RATIO).max(1));
        let selected = best.iter().filter(|entry| entry.0 >= min_score);
        self.pairs.extend(selected.map(|&(_, _, other)| (record.min(other), record.max(other))));
    }
}

/// Returns each record paired with its nearest neighbours: each pair once, lower index first, sorted.
pub fn find_neighbour_pairs(corpus: &Corpus, resources: &Resources) -> Result<Vec<(u32, u32)>> {
    let index = BlockingIndex::new(corpus, resources)?;
    let task_count = corpus.len().div_ceil(RECORDS_PER_TASK);
    resources.progress.begin_stage("finding similar rows", task_count as u64);
    let searches = resources.run_tasks(
        task_count,
        || NeighbourSearch { scores: vec![0; corpus.len()], ..NeighbourSearch::default() },
        |search, task| {
            (task * RECORDS_PER_TASK..corpus.len().min((task + 1) * RECORDS_PER_TASK))
                .for_each(|record| search.find_neighbours(&index, record));
            Ok(())
        },
    )?;
    drop(index);
    let mut pairs: Vec<_> = searches.into_iter().flat_map(|search| search.pairs).collect();
    pairs.sort_unstable_by_key(|&(a, b)| u64::from(a) << 32 | u64::from(b));
    pairs.dedup();
    Ok(pairs)
}
