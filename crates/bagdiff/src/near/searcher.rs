//! Finds the classes within the maximum distance of each query in a batch.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use super::Metric;
use super::alphabet::Word;
use super::batch_ops::retain_branchless;
use super::histogram::SymbolHistogram;
use super::index::IndexData;
use super::inverted_index::PADDING;
use super::pattern::Pattern;
use super::signatures::{SignatureGenerator, SignatureScheme};
use super::sketch::{self, SketchFilter};
use crate::{Progress, Result, prefetch};

/// A batch ends at any of these sizes, which keep its working set in the L1 and L2 caches.
const MAX_BATCH_QUERIES: usize = 64;
const MAX_BATCH_SIGNATURES: usize = 512;
const MAX_BATCH_HITS: usize = 512;

/// A class within the maximum distance of a query.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    pub class: u32,
    pub distance: u32,
}

/// Receives a query's id and its hits, unordered.
pub(super) type HitCallback<'a> = &'a mut dyn FnMut(usize, &[Hit]) -> Result<()>;

struct Query {
    id: usize,
    symbols: Range<usize>,
    is_wide: bool,
    probes: Range<usize>,
    /// Computed on first use.
    sketch: Option<u64>,
    hits: Range<usize>,
}

/// The classes of one length group that a query searches.
struct GroupProbe {
    group: usize,
    classes: Range<usize>,
    signatures: Range<usize>,
    candidates: Range<usize>,
}

/// One thread's buffers for searching an index.
///
/// A query is a chain of dependent cache misses: bucket, postings, sketch, word, members. Each step is
/// therefore a short loop over a batch of queries, in which the misses overlap.
pub(super) struct Searcher<'a> {
    index: &'a IndexData,
    progress: &'a Progress,
    level: Level,
    /// The length groups that a short query visits, indexed by its length.
    groups_by_length: [Range<usize>; 32],
    pattern: Pattern,
    histogram: SymbolHistogram,
    queries: Vec<Query>,
    symbols: Vec<u8>,
    generator: SignatureGenerator,
    probes: Vec<GroupProbe>,
    buckets: Vec<Range<u32>>,
    /// The candidates of each probe, followed by unused capacity.
    candidates: Vec<u32>,
    /// The candidates from the scan of one length group.
    scanned: Vec<u32>,
    /// One bit per class, all clear between uses.
    seen: Vec<u64>,
    hits: Vec<Hit>,
}

impl<'a> Searcher<'a> {
    pub fn new(index: &'a IndexData, progress: &'a Progress) -> Self {
        let indexed_count = if index.inverted_index.is_some() { index.dictionary.sketches.len() } else { 0 };
        Self {
            index,
            progress,
            level: Level::new(),
            groups_by_length: std::array::from_fn(|len| {
                index.dictionary.find_groups_in_range(len, index.options.distance)
            }),
            pattern: Pattern::new(index.options, index.dictionary.alphabet.size()),
            histogram: SymbolHistogram::new(index.dictionary.alphabet.size()),
            queries: Vec::new(),
            symbols: Vec::new(),
            generator: SignatureGenerator::default(),
            probes: Vec::new(),
            buckets: Vec::new(),
            candidates: Vec::new(),
            scanned: Vec::new(),
            seen: vec![0; indexed_count.div_ceil(64)],
            hits: Vec::new(),
        }
    }

    /// Adds a query to the batch, and runs the batch if it is full. In each length group, only the classes
    /// from `get_first_class(group)` on are searched. Queries with hits reach `on_hits` in insertion order.
    #[inline]
    pub fn push_query(
        &mut self,
        id: usize,
        word: Word<'_>,
        mut get_first_class: impl FnMut(usize) -> usize,
        on_hits: HitCallback<'_>,
    ) -> Result<()> {
        let IndexData { options, dictionary, plan, .. } = self.index;
        if options.metric == Metric::Bag {
            self.histogram.load(word);
            self.generator.deletions.load(&self.histogram);
        } else {
            self.generator.prefixes.load(word);
        }
        let (first_probe, first_signature) = (self.probes.len(), self.generator.buffer.len());
        let groups_by_length = self.groups_by_length.get(word.len()).cloned();
        for position in
            groups_by_length.unwrap_or_else(|| dictionary.find_groups_in_range(word.len(), options.distance))
        {
            let group = &dictionary.groups[position];
            let classes = get_first_class(position).max(group.classes.start)..group.classes.end;
            if !classes.is_empty() {
                let start = self.generator.buffer.len();
                self.generator.push_query_signatures(
                    &plan[position].scheme,
                    word.len(),
                    group.length,
                    options.distance,
                );
                self.probes.push(GroupProbe {
                    group: position,
                    classes,
                    signatures: start..self.generator.buffer.len(),
                    candidates: 0..0,
                });
            }
        }
        if let Some(inverted_index) = &self.index.inverted_index {
            inverted_index.prefetch_bounds(&self.generator.buffer[first_signature..]);
        }
        let symbols = self.symbols.len()..self.symbols.len() + word.bytes.len();
        self.symbols.extend_from_slice(word.bytes);
        let probes = first_probe..self.probes.len();
        self.queries.push(Query { id, symbols, is_wide: word.is_wide, probes, sketch: None, hits: 0..0 });
        if self.queries.len() < MAX_BATCH_QUERIES && self.generator.buffer.len() < MAX_BATCH_SIGNATURES {
            return Ok(());
        }
        self.flush_batch(on_hits)
    }

    /// Runs the pending queries.
    pub fn flush_batch(&mut self, on_hits: HitCallback<'_>) -> Result<()> {
        dispatch!(self.level, simd => self.find_candidates(simd));
        self.filter_candidates();
        let mut reported_count = 0;
        for position in 0..self.queries.len() {
            self.progress.check_cancelled()?;
            dispatch!(self.level, simd => self.verify_candidates(simd, position))?;
            if self.hits.len() >= MAX_BATCH_HITS || position + 1 == self.queries.len() {
                let members = &self.index.dictionary.members;
                for hit in self.hits.iter().take(2 * MAX_BATCH_HITS) {
                    prefetch(members.get_members(hit.class as usize), 0);
                }
                for query in
                    self.queries[reported_count..=position].iter().filter(|query| !query.hits.is_empty())
                {
                    on_hits(query.id, &self.hits[query.hits.clone()])?;
                }
                self.hits.clear();
                reported_count = position + 1;
            }
        }
        self.queries.clear();
        self.symbols.clear();
        self.probes.clear();
        self.generator.buffer.clear();
        Ok(())
    }

    /// Collects the classes that are indexed under each probe's signatures.
    #[inline(always)]
    fn find_candidates<S: Simd>(&mut self, simd: S) {
        let Some(inverted_index) = &self.index.inverted_index else { return };
        inverted_index.locate_buckets(&self.generator.buffer, &mut self.buckets);
        let (candidates, mut count) = (&mut self.candidates, 0);
        for probe in &mut self.probes {
            let (signatures, buckets) =
                (&self.generator.buffer[probe.signatures.clone()], &self.buckets[probe.signatures.clone()]);
            let start = count;
            for (&signature, bucket) in signatures.iter().zip(buckets) {
                if candidates.len() < count + bucket.len() + PADDING {
                    candidates.resize(count + bucket.len() + PADDING, 0);
                }
                count += inverted_index.find_candidates(
                    simd,
                    signature,
                    bucket,
                    &probe.classes,
                    &mut candidates[count..],
                );
            }
            probe.candidates = start..count;
        }
    }

    /// Removes duplicate candidates, and those that fail the sketch filter.
    fn filter_candidates(&mut self) {
        let IndexData { options, dictionary, .. } = self.index;
        let candidates = &self.candidates[..self.probes.last().map_or(0, |probe| probe.candidates.end)];
        candidates.iter().for_each(|&class| prefetch(&dictionary.sketches, class as usize));
        for query in &mut self.queries {
            let word = Word { bytes: &self.symbols[query.symbols.clone()], is_wide: query.is_wide };
            for probe in self.probes[query.probes.clone()].iter_mut().filter(|v| !v.candidates.is_empty()) {
                let sketch = query.compute_sketch(word, self.index, &mut self.histogram);
                let filter = SketchFilter::new(
                    sketch,
                    dictionary.groups[probe.group].length.abs_diff(word.len()),
                    options.distance,
                );
                let candidates = &mut self.candidates[probe.candidates.clone()];
                let candidates =
                    retain_branchless(candidates, |class| filter.accepts(dictionary.sketches[class]));
                let candidates = retain_branchless(candidates, |class| {
                    let (word, bit) = (&mut self.seen[class / 64], 1 << (class % 64));
                    std::mem::replace(word, *word | bit) & bit == 0
                });
                for class in candidates.iter().map(|&class| class as usize) {
                    self.seen[class / 64] = 0;
                    dictionary.members.prefetch_bounds(class);
                    if options.metric != Metric::Bag {
                        dictionary.get_word(&dictionary.groups[probe.group], class).prefetch();
                    }
                }
                probe.candidates.end = probe.candidates.start + candidates.len();
            }
        }
    }

    /// Scans the length groups that have no signatures, and verifies every candidate of one query.
    #[inline(always)]
    fn verify_candidates<S: Simd>(&mut self, simd: S, query: usize) -> Result<()> {
        let IndexData { options, dictionary, plan, .. } = self.index;
        let query = &mut self.queries[query];
        let word = Word { bytes: &self.symbols[query.symbols.clone()], is_wide: query.is_wide };
        let (start, mut is_loaded) = (self.hits.len(), false);
        for probe in &self.probes[query.probes.clone()] {
            let (group, is_scanned) =
                (&dictionary.groups[probe.group], matches!(plan[probe.group].scheme, SignatureScheme::Scan));
            let mut candidates = &self.candidates[probe.candidates.clone()];
            if candidates.is_empty() && !is_scanned {
                continue;
            }
            let sketch = query.compute_sketch(word, self.index, &mut self.histogram);
            if is_scanned {
                let filter = SketchFilter::new(sketch, group.length.abs_diff(word.len()), options.distance);
                self.scanned.clear();
                filter.scan(
                    simd,
                    &dictionary.sketches[probe.classes.clone()],
                    probe.classes.start as u32,
                    &mut self.scanned,
                );
                candidates = &self.scanned;
            }
            let max_len = group.length.max(word.len());
            for &class in candidates {
                let count_by_sketch = || sketch::count_common(sketch, dictionary.sketches[class as usize]);
                let distance = match (options.metric == Metric::Bag).then(count_by_sketch).flatten() {
                    Some(common_count) => {
                        Some(max_len - common_count).filter(|&distance| distance <= options.distance)
                    }
                    None => {
                        self.progress.check_cancelled()?;
                        if !std::mem::replace(&mut is_loaded, true) {
                            self.pattern.load(word);
                        }
                        self.pattern.distance(dictionary.get_word(group, class as usize))
                    }
                };
                self.hits.extend(distance.map(|distance| Hit { class, distance: distance as u32 }));
            }
        }
        query.hits = start..self.hits.len();
        Ok(())
    }
}

impl Query {
    #[inline]
    fn compute_sketch(&mut self, word: Word<'_>, index: &IndexData, histogram: &mut SymbolHistogram) -> u64 {
        *self.sketch.get_or_insert_with(|| index.dictionary.sketcher.compute_sketch(word, histogram))
    }
}
