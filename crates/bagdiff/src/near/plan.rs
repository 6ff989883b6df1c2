//! Chooses the access path of each length group, by estimating the cost of each scheme on a sample.
//!
//! The plan affects only time and memory, never the result. Costs are in approximate nanoseconds.

use super::deletions::estimate_max_deletions;
use super::dictionary::{Dictionary, LengthGroup};
use super::histogram::SymbolHistogram;
use super::segments::{SegmentSignatures, choose_segment_bounds};
use super::signatures::{SignatureGenerator, SignatureScheme};
use super::sketch::SketchFilter;
use super::tasks::{self, WORDS_PER_TASK};
use super::{Metric, Options};
use crate::{Resources, Result};

const SKETCH_SCAN_COST: f64 = 0.12;
const INSERT_COST: f64 = 14.0;
const PROBE_COST: f64 = 20.0;
const CANDIDATE_COST: f64 = 5.0;
const VERIFY_SYMBOL_COST: f64 = 1.5;

/// Above this distance, or this many signatures per word, a scan is always cheaper.
const MAX_INDEXED_DISTANCE: usize = 24;
const MAX_MEAN_SIGNATURES: f64 = 4096.0;
/// Bounds the signature count of a word that the sample does not represent.
const MAX_WORD_SIGNATURES: f64 = (1 << 17) as f64;

/// A scheme for one length group, with its estimated cost.
#[derive(Clone, Debug)]
pub(super) struct AccessPath {
    pub scheme: SignatureScheme,
    pub signatures_per_word: f64,
    /// The total time of all queries on this group.
    pub search_cost: f64,
}

impl AccessPath {
    pub fn scan() -> Self {
        Self { scheme: SignatureScheme::Scan, signatures_per_word: 0.0, search_cost: 0.0 }
    }

    fn estimate_cost(&self, group: &LengthGroup, cost_per_signature: f64) -> f64 {
        self.search_cost + self.estimate_signature_count(group) * cost_per_signature
    }

    pub fn estimate_signature_count(&self, group: &LengthGroup) -> f64 {
        self.signatures_per_word * group.classes.len() as f64
    }
}

/// Returns the cheapest access path of each length group for `query_count` queries, with at most
/// `max_signatures` signatures in total.
pub(super) fn choose_access_paths(
    dictionary: &Dictionary,
    options: Options,
    query_count: usize,
    max_signatures: usize,
    resources: &Resources,
) -> Result<Vec<AccessPath>> {
    let class_count = dictionary.sketches.len();
    let ranges = tasks::split_range(
        0..dictionary.groups.len(),
        if class_count < WORDS_PER_TASK { class_count } else { 1 },
    );
    let init = || PlanSampler {
        dictionary,
        options,
        generator: SignatureGenerator::default(),
        histogram: SymbolHistogram::new(dictionary.alphabet.size()),
    };
    let paths_by_group = tasks::map(resources, "planning", ranges, init, |sampler, range| {
        let paths = dictionary.groups[range].iter().map(|group| {
            // Assumes that queries have the same length distribution as entries.
            let nearby = &dictionary.groups[dictionary.find_groups_in_range(group.length, options.distance)];
            let query_fraction =
                (nearby[nearby.len() - 1].classes.end - nearby[0].classes.start) as f64 / class_count as f64;
            sampler.list_access_paths(group, query_count as f64 * query_fraction)
        });
        Ok(paths.collect::<Vec<_>>())
    })?;
    let paths_by_group: Vec<Vec<AccessPath>> = paths_by_group.into_iter().flatten().collect();

    // Multiply `cost_per_signature` by 1.5 until the plan has at most `max_signatures` signatures. This
    // terminates because `SignatureScheme::Scan` has none.
    let mut cost_per_signature = INSERT_COST;
    loop {
        let cheapest = paths_by_group.iter().zip(&dictionary.groups).filter_map(|(paths, group)| {
            let get_cost = |path: &AccessPath| path.estimate_cost(group, cost_per_signature);
            paths.iter().min_by(|a, b| get_cost(a).total_cmp(&get_cost(b)))
        });
        let counts = cheapest
            .clone()
            .zip(&dictionary.groups)
            .map(|(path, group)| path.estimate_signature_count(group));
        if counts.sum::<f64>() <= max_signatures as f64 {
            return Ok(cheapest.cloned().collect());
        }
        cost_per_signature *= 1.5;
    }
}

struct PlanSampler<'a> {
    dictionary: &'a Dictionary,
    options: Options,
    generator: SignatureGenerator,
    histogram: SymbolHistogram,
}

impl PlanSampler<'_> {
    /// Returns the candidate access paths of a `group` that `query_count` queries visit. The first is a scan.
    fn list_access_paths(&mut self, group: &LengthGroup, query_count: f64) -> Vec<AccessPath> {
        let (max_distance, word_count) = (self.options.distance, group.classes.len() as f64);
        // Under the bag metric, most words that pass the sketch filter match, so every scheme verifies them.
        let is_bag = self.options.metric == Metric::Bag;
        let verify_cost = if is_bag { 0.0 } else { VERIFY_SYMBOL_COST * group.length as f64 };
        let scan_cost = word_count * (SKETCH_SCAN_COST + self.estimate_pass_rate(group) * verify_cost);
        let mut paths = vec![AccessPath { search_cost: query_count * scan_cost, ..AccessPath::scan() }];
        if max_distance > MAX_INDEXED_DISTANCE || group.length <= max_distance || scan_cost < 4.0 * PROBE_COST
        {
            return paths;
        }
        let mut best_cost = query_count * scan_cost;
        if is_bag {
            paths.extend(self.estimate_deletion_path(group, query_count, best_cost));
            return paths;
        }
        let (position_variance, mut segment_count) =
            (self.measure_position_variance(group), max_distance + 1);
        while segment_count <= group.length && best_cost > word_count * INSERT_COST * segment_count as f64 {
            let max_signatures =
                (best_cost / query_count / PROBE_COST * 2.0).min(MAX_MEAN_SIGNATURES) as usize;
            let bounds = choose_segment_bounds(&position_variance, segment_count);
            let Some(segments) = SegmentSignatures::new(&bounds, self.options, max_signatures) else {
                break;
            };
            let (signatures_per_word, probes) =
                (segments.entry.len() as f64, segments.get_mean_probe_count());
            if word_count * signatures_per_word * INSERT_COST + query_count * probes * PROBE_COST >= best_cost
            {
                break;
            }
            let scheme = SignatureScheme::Segments(segments);
            let candidates = self.estimate_collisions(group, &scheme) * probes / signatures_per_word;
            let search_cost =
                query_count * (probes * PROBE_COST + candidates * (CANDIDATE_COST + verify_cost / 3.0));
            let path = AccessPath { scheme, signatures_per_word, search_cost };
            best_cost = best_cost.min(path.estimate_cost(group, INSERT_COST));
            paths.push(path);
            segment_count += 1 + segment_count / 8;
        }
        paths
    }

    fn estimate_deletion_path(
        &mut self,
        group: &LengthGroup,
        query_count: f64,
        best_cost: f64,
    ) -> Option<AccessPath> {
        let max_distance = self.options.distance;
        let sample = tasks::sample_range(group.classes.clone(), 16);
        let sample_size = sample.len() as f64;
        let bounds = sample.map(|class| {
            self.histogram.load(self.dictionary.get_word(group, class));
            estimate_max_deletions(self.histogram.entries().len(), max_distance)
        });
        let signatures_per_word = bounds.sum::<f64>() / sample_size;
        let mut path =
            AccessPath { scheme: SignatureScheme::Deletions, signatures_per_word, search_cost: 0.0 };
        path.search_cost = query_count * signatures_per_word * PROBE_COST * 0.6;
        let max_distinct = (group.length + max_distance).min(self.dictionary.alphabet.size());
        if signatures_per_word > MAX_MEAN_SIGNATURES
            || estimate_max_deletions(max_distinct, max_distance) > MAX_WORD_SIGNATURES
            || path.estimate_cost(group, INSERT_COST) >= best_cost
        {
            return None;
        }
        let collision_count = self.estimate_collisions(group, &path.scheme);
        path.search_cost += query_count * collision_count * CANDIDATE_COST / 2.0;
        Some(path)
    }

    /// Returns, for each position, the number of sampled word pairs of `group` that differ there.
    fn measure_position_variance(&self, group: &LengthGroup) -> Vec<u32> {
        let sample = tasks::sample_range(group.classes.clone(), 2 * group.classes.len().isqrt());
        let words = sample.map(|class| self.dictionary.get_word(group, class));
        let mut position_variance = vec![0; group.length];
        for (a, b) in words.clone().zip(words.clone().skip(words.len() / 2)) {
            let width = a.bytes.len() / group.length;
            for ((a, b), differing) in
                a.bytes.chunks(width).zip(b.bytes.chunks(width)).zip(&mut position_variance)
            {
                *differing += u32::from(a != b);
            }
        }
        position_variance
    }

    /// Returns the fraction of the pairs in `group` that pass the sketch filter.
    fn estimate_pass_rate(&self, group: &LengthGroup) -> f64 {
        let sample =
            tasks::sample_range(group.classes.clone(), 48).map(|class| self.dictionary.sketches[class]);
        let (mut pass_count, mut pair_count) = (0, 1);
        for (index, sketch) in sample.clone().enumerate() {
            let filter = SketchFilter::new(sketch, 0, self.options.distance);
            pass_count += sample.clone().take(index).filter(|&other| filter.accepts(other)).count();
            pair_count += index;
        }
        pass_count as f64 / pair_count as f64
    }

    /// Estimates how many other words share a signature with one word. Sampling detects skew, such as a
    /// common prefix. A sample of 2√n words resolves about one collision per word.
    fn estimate_collisions(&mut self, group: &LengthGroup, scheme: &SignatureScheme) -> f64 {
        let sample = tasks::sample_range(group.classes.clone(), 2 * group.classes.len().isqrt());
        let sample_size = sample.len() as f64;
        self.generator.buffer.clear();
        for class in sample {
            self.generator.push_entry_signatures(
                scheme,
                self.dictionary.get_word(group, class),
                self.options.distance,
                &mut self.histogram,
            );
        }
        self.generator.buffer.sort_unstable();
        let collision_count: usize =
            self.generator.buffer.chunk_by(u64::eq).map(|run| run.len() * (run.len() - 1)).sum();
        collision_count as f64 / (sample_size * sample_size) * group.classes.len() as f64
    }
}
