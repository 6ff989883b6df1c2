//! Lists or counts the near pairs of one list or two.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::alphabet::EncodedWords;
use super::classes::find_representatives;
use super::hit_sorter::HitSorter;
use super::searcher::{Hit, Searcher};
use super::tasks::{self, WORDS_PER_TASK};
use super::{Index, Options, Words};
use crate::{EmitCallback, Resources, Result};

const STAGE: &str = "searching";
const MAX_BATCH_PAIRS: usize = if cfg!(test) { 50 } else { 1 << 16 };
/// Long enough to amortize the overhead of a task, and short enough that its pairs fit in one batch, so that
/// a thread rarely blocks on the reorder buffer.
const TARGET_TASK_DURATION: Duration = Duration::from_micros(500);

/// The indices of two words within the maximum distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pair {
    /// The query; within one list, the earlier entry.
    pub left: usize,
    /// The entry; within one list, the later entry.
    pub right: usize,
    /// Their distance.
    pub distance: usize,
}

/// The near pairs of one list or two, evaluated lazily. They are ordered by `left` and then by `right`, for
/// any thread count.
///
/// ```
/// use bagdiff::Resources;
/// use bagdiff::near::{Options, Pair, Pairs, Words};
///
/// let (words, resources) = (Words::from_iter(["dog", "cat", "good"]), Resources::default());
/// let pairs = Pairs::within(&words, Options::default(), &resources)?;
/// assert_eq!(pairs.count()?, 1);
/// assert_eq!(pairs.to_vec()?, [Pair { left: 0, right: 2, distance: 1 }]);
/// # Ok::<(), bagdiff::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pairs<'a> {
    pub(super) index: Index,
    pub(super) queries: &'a Words,
    /// Whether `queries` is the indexed list, in which case each pair is reported once.
    pub(super) is_self_join: bool,
    pub(super) resources: &'a Resources,
}

impl<'a> Pairs<'a> {
    /// The pairs within one list, each once.
    pub fn within(words: &'a Words, options: Options, resources: &'a Resources) -> Result<Self> {
        let index = Index::for_query_count(words, words.len().div_ceil(2), options, resources)?;
        Ok(Self { index, queries: words, is_self_join: true, resources })
    }

    /// The pairs of a word from `left` and a word from `right`.
    pub fn across(
        left: &'a Words,
        right: &Words,
        options: Options,
        resources: &'a Resources,
    ) -> Result<Self> {
        Ok(Index::for_query_count(right, left.len(), options, resources)?.search(left, resources))
    }

    /// Collects all pairs.
    pub fn to_vec(&self) -> Result<Vec<Pair>> {
        let mut pairs = Vec::new();
        self.stream(
            |batch, emit| emit(batch.to_vec()),
            |batch| {
                pairs.extend(batch);
                Ok(())
            },
        )?;
        Ok(pairs)
    }

    /// Streams the pairs in order, in memory that is independent of their count.
    ///
    /// `render` runs on the worker threads. It converts a non-empty batch of pairs into any number of chunks,
    /// which `sink` receives in order. An error from either ends the search.
    ///
    /// ```
    /// # use bagdiff::{Resources, near::{Options, Pair, Pairs, Words}};
    /// let (words, resources) = (Words::from_iter(["dog", "god", "good"]), Resources::default());
    /// let line = |pair: &Pair| format!("{} {}\n", &words[pair.left], &words[pair.right]);
    /// let mut text = String::new();
    /// Pairs::within(&words, Options::default(), &resources)?.stream(
    ///     |batch, emit| emit(batch.iter().map(line).collect::<String>()),
    ///     |lines| Ok(text.push_str(&lines)),
    /// )?;
    /// assert_eq!(text, "dog god\ndog good\ngod good\n");
    /// # Ok::<(), bagdiff::Error>(())
    /// ```
    pub fn stream<T: Send>(
        &self,
        render: impl Fn(&[Pair], EmitCallback<'_, T>) -> Result<()> + Sync,
        sink: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        self.queries.check_size()?;
        let (query_count, task_size) = (self.queries.len(), self.calibrate_task_size()?);
        self.resources.progress.begin_stage(STAGE, query_count.div_ceil(task_size) as u64);
        let work = |enumerator: &mut PairEnumerator<'_>, task: usize, emit: EmitCallback<'_, T>| {
            enumerator
                .enumerate_pairs(task * task_size..query_count.min((task + 1) * task_size), &mut |batch| {
                    render(batch, emit)
                })
        };
        self.resources.map_ordered(query_count.div_ceil(task_size), || PairEnumerator::new(self), work, sink)
    }

    /// Returns the number of pairs. Each equivalence class is searched once and multiplied by its size, so
    /// duplicates add no search time.
    pub fn count(&self) -> Result<u64> {
        let (index, resources) = (&*self.index.0, self.resources);
        let get_class_size = |class: usize| index.dictionary.members.get_members(class).len() as u64;
        let count_entries =
            |hits: &[Hit]| hits.iter().map(|hit| get_class_size(hit.class as usize)).sum::<u64>();
        let init = || (Searcher::new(index, &resources.progress), Vec::new());
        let task_size = self.calibrate_task_size()?;
        let counts = if self.is_self_join {
            let ranges = tasks::split_range(0..index.dictionary.sketches.len(), task_size);
            tasks::map(resources, STAGE, ranges, init, |(searcher, _), range| {
                let mut count: u64 =
                    range.clone().map(|class| get_class_size(class) * (get_class_size(class) - 1) / 2).sum();
                let on_hits = &mut |class, hits: &[Hit]| {
                    count += get_class_size(class) * count_entries(hits);
                    Ok(())
                };
                for (class, _, word) in index.dictionary.iter_words(range) {
                    searcher.push_query(class, word, |_| class + 1, on_hits)?;
                }
                searcher.flush_batch(on_hits).map(|()| count)
            })?
        } else {
            let (class_sizes, alphabet) = (self.count_query_classes()?, &index.dictionary.alphabet);
            let ranges = tasks::split_range(0..class_sizes.len(), task_size);
            tasks::map(resources, STAGE, ranges, init, |(searcher, encode_buffer), range| {
                let mut count = 0;
                let on_hits = &mut |query: usize, hits: &[Hit]| {
                    count += u64::from(class_sizes[query]) * count_entries(hits);
                    Ok(())
                };
                for query in range.filter(|&query| class_sizes[query] > 0) {
                    let word = alphabet.encode_word(self.queries[query].as_bytes(), encode_buffer);
                    searcher.push_query(query, word, |_| 0, on_hits)?;
                }
                searcher.flush_batch(on_hits).map(|()| count)
            })?
        };
        Ok(counts.iter().sum())
    }

    /// Returns the class size for the first query of each class, and 0 for the other queries.
    fn count_query_classes(&self) -> Result<Vec<u32>> {
        let Options { metric, unit, .. } = self.index.options();
        let mut sizes = vec![0; self.queries.len()];
        let queries = EncodedWords::new(self.queries, unit, self.resources)?;
        for representative in find_representatives(&queries, metric, self.resources)? {
            sizes[representative as usize] += 1;
        }
        Ok(sizes)
    }

    /// Returns the number of queries per task. It times a sample, since a query takes from nanoseconds to
    /// seconds.
    fn calibrate_task_size(&self) -> Result<usize> {
        let query_count = self.queries.len();
        if query_count < 64 {
            return Ok((16 * WORDS_PER_TASK / self.index.len().max(1)).max(1));
        }
        let (mut enumerator, calibration_start, mut timed_count, mut durations) =
            (PairEnumerator::new(self), Instant::now(), 0, Vec::new());
        // The first queries run with cold caches, so `run_length` doubles: 1, 1, 2, 4 and so on.
        for query in tasks::sample_range(0..query_count, 8) {
            let (run_length, start) = (timed_count.clamp(1, query_count / 64), Instant::now());
            enumerator.enumerate_pairs(query..query + run_length, &mut |_| Ok(()))?;
            durations.push(start.elapsed() / run_length as u32);
            timed_count += run_length;
            if durations.len() >= 3 && calibration_start.elapsed() > 4 * TARGET_TASK_DURATION {
                break;
            }
        }
        // The median, since one preemption of the thread would reduce every task to a single query.
        durations.sort_unstable();
        let task_size = TARGET_TASK_DURATION.as_nanos() / durations[durations.len() / 2].as_nanos().max(1);
        Ok(task_size.clamp(1, WORDS_PER_TASK as u128) as usize)
    }
}

/// One thread's buffers for enumerating pairs. Queries must arrive in ascending order.
struct PairEnumerator<'a> {
    pairs: &'a Pairs<'a>,
    searcher: Searcher<'a>,
    sorter: HitSorter,
    encode_buffer: Vec<u8>,
    /// In a self-join: for each length group, the first class that has a member after the last query.
    first_later_class: Vec<usize>,
    batch: Vec<Pair>,
}

impl<'a> PairEnumerator<'a> {
    fn new(pairs: &'a Pairs<'a>) -> Self {
        let groups = &pairs.index.0.dictionary.groups;
        Self {
            pairs,
            searcher: Searcher::new(&pairs.index.0, &pairs.resources.progress),
            sorter: HitSorter::default(),
            encode_buffer: Vec::new(),
            first_later_class: groups.iter().map(|group| group.classes.start).collect(),
            batch: Vec::new(),
        }
    }

    fn enumerate_pairs(
        &mut self,
        queries: Range<usize>,
        flush: &mut dyn FnMut(&[Pair]) -> Result<()>,
    ) -> Result<()> {
        let (dictionary, is_self_join) = (&self.pairs.index.0.dictionary, self.pairs.is_self_join);
        let get_min_right = |left: usize| if is_self_join { left as u32 + 1 } else { 0 };
        self.batch.clear();
        let on_hits = &mut |left, hits: &[Hit]| {
            for (right, distance) in self.sorter.sort_members(hits, &dictionary.members, get_min_right(left))
            {
                self.batch.push(Pair { left, right, distance });
                if self.batch.len() == MAX_BATCH_PAIRS {
                    flush(&self.batch)?;
                    self.batch.clear();
                }
            }
            Ok(())
        };
        for left in queries {
            let word =
                dictionary.alphabet.encode_word(self.pairs.queries[left].as_bytes(), &mut self.encode_buffer);
            let get_first_class = |group: usize| {
                let (class, end) = (&mut self.first_later_class[group], dictionary.groups[group].classes.end);
                let is_exhausted = |class| {
                    class < end && dictionary.members.get_members(class).last() < Some(&get_min_right(left))
                };
                // Exponential search, since other threads may have taken many queries since the last one.
                while is_self_join && is_exhausted(*class) {
                    let mut step = 1;
                    while is_exhausted(*class + 2 * step - 1) {
                        step *= 2;
                    }
                    *class += step;
                }
                *class
            };
            self.searcher.push_query(left, word, get_first_class, on_hits)?;
        }
        self.searcher.flush_batch(on_hits)?;
        if self.batch.is_empty() { Ok(()) } else { flush(&self.batch) }
    }
}
