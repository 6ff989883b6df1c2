//! One word, preprocessed for exact comparison with many others. Every match is verified here or by an exact
//! [sketch](super::sketch).

use super::alphabet::Word;
use super::distance::{compute_edit_distance, compute_myers_distance};
use super::histogram::SymbolHistogram;
use super::{Metric, Options};

/// A word with the tables for computing its distance from other words.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    metric: Metric,
    max_distance: usize,
    symbols: Vec<u32>,
    histogram: SymbolHistogram,
    /// For each symbol, the bit mask of its positions in the word. Set only for a word of at most 64 symbols.
    match_masks: Vec<u64>,
    text_symbols: Vec<u32>,
    furthest_rows: Vec<isize>,
}

impl Pattern {
    /// Creates an empty pattern for symbol ids below `alphabet_size`.
    pub fn new(options: Options, alphabet_size: usize) -> Self {
        Self {
            metric: options.metric,
            max_distance: options.distance,
            symbols: Vec::new(),
            histogram: SymbolHistogram::new(alphabet_size),
            match_masks: vec![0; alphabet_size],
            text_symbols: Vec::new(),
            furthest_rows: Vec::new(),
        }
    }

    /// Replaces the pattern with `word`.
    #[inline]
    pub fn load(&mut self, word: Word<'_>) {
        for &symbol in self.symbols.iter().take(64) {
            self.match_masks[symbol as usize] = 0;
        }
        copy_symbols(word, &mut self.symbols);
        if self.metric == Metric::Bag || word.len() > 64 {
            return self.histogram.load(word);
        }
        for (position, &symbol) in self.symbols.iter().enumerate() {
            self.match_masks[symbol as usize] |= 1 << position;
        }
    }

    pub fn len(&self) -> usize {
        self.symbols.len()
    }

    /// Returns the distance from `word`, if it is at most `max_distance`.
    #[inline]
    pub fn distance(&mut self, word: Word<'_>) -> Option<usize> {
        let distance = match (self.metric, self.len()) {
            (_, 0) => word.len(),
            (Metric::Bag, _) => self.compute_bag_distance(word),
            (Metric::Levenshtein, ..=64) => {
                compute_myers_distance::<false>(&self.match_masks, self.len(), word)
            }
            (Metric::Osa, ..=64) => compute_myers_distance::<true>(&self.match_masks, self.len(), word),
            _ => self.compute_long_distance(word)?,
        };
        (distance <= self.max_distance).then_some(distance)
    }

    #[inline]
    fn compute_bag_distance(&mut self, word: Word<'_>) -> usize {
        self.len().max(word.len()) - self.histogram.count_common(word)
    }

    fn compute_long_distance(&mut self, word: Word<'_>) -> Option<usize> {
        if self.compute_bag_distance(word) > self.max_distance {
            return None;
        }
        copy_symbols(word, &mut self.text_symbols);
        let (a, b, transpositions) = (&self.symbols[..], &self.text_symbols[..], self.metric == Metric::Osa);
        // Up to this distance, Ukkonen's algorithm is faster than the bit-parallel one.
        let ukkonen_limit = self.max_distance.min(a.len() / 8);
        compute_ukkonen_distance(a, b, ukkonen_limit, transpositions, &mut self.furthest_rows)
            .or_else(|| (ukkonen_limit < self.max_distance).then(|| compute_edit_distance(self.metric, a, b)))
    }
}

/// Returns the edit distance of `a` and `b` if it is at most `max_distance`, by Ukkonen's algorithm: for each
/// edit count, the furthest row that each diagonal of the matrix reaches. The time is nearly independent of
/// the word lengths.
fn compute_ukkonen_distance(
    a: &[u32],
    b: &[u32],
    max_distance: usize,
    transpositions: bool,
    furthest_rows: &mut Vec<isize>,
) -> Option<usize> {
    const UNREACHED: isize = isize::MIN / 2;
    let (rows, columns, max_distance) = (a.len() as isize, b.len() as isize, max_distance as isize);
    let (target_diagonal, get_slot) =
        (columns - rows, |diagonal: isize| (diagonal + max_distance + 1) as usize);
    furthest_rows.clear();
    furthest_rows.resize(get_slot(max_distance) + 2, UNREACHED);
    furthest_rows[get_slot(0)] = -1;
    for edits in 0..=max_distance {
        // Only the diagonals that exist, have been reached, and can still reach `target_diagonal`.
        let min_diagonal = (-edits).max(-rows).max(target_diagonal - (max_distance - edits));
        let max_diagonal = edits.min(columns).min(target_diagonal + (max_distance - edits));
        if min_diagonal > max_diagonal {
            return None;
        }
        let mut lower_diagonal_row = furthest_rows[get_slot(min_diagonal - 1)];
        for diagonal in min_diagonal..=max_diagonal {
            let previous_row = furthest_rows[get_slot(diagonal)];
            let get_suffixes =
                |row: isize| Some((a.get(row as usize..)?, b.get((row + diagonal) as usize..)?));
            let is_transposed = transpositions
                && matches!(get_suffixes(previous_row), Some(([w, x, ..], [y, z, ..])) if w == z && x == y);
            let row = (previous_row + 1 + isize::from(is_transposed))
                .max(lower_diagonal_row)
                .max(furthest_rows[get_slot(diagonal + 1)] + 1);
            let row = row.min(rows).min(columns - diagonal);
            let prefix_len =
                get_suffixes(row).map_or(0, |(a, b)| a.iter().zip(b).take_while(|(a, b)| a == b).count());
            (lower_diagonal_row, furthest_rows[get_slot(diagonal)]) =
                (previous_row, row + prefix_len as isize);
            if diagonal == target_diagonal && row + prefix_len as isize == rows {
                return Some(edits as usize);
            }
        }
    }
    None
}

fn copy_symbols(word: Word<'_>, symbols: &mut Vec<u32>) {
    symbols.clear();
    word.for_each(|symbol| symbols.push(symbol as u32));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ukkonen_distance_equals_full_matrix_distance() {
        // Every word of up to five symbols from three, as the digits of a number in bijective base 3.
        let make_word = |number: u32| {
            let numbers = std::iter::successors(Some(number), |&value| Some(value.checked_sub(1)? / 3));
            Vec::from_iter(numbers.take_while(|&value| value > 0).map(|value| value % 3))
        };
        let (words, mut furthest_rows) = (Vec::from_iter((0..364).map(make_word)), Vec::new());
        for (a, b) in words.iter().step_by(3).flat_map(|a| words.iter().map(move |b| (a, b))) {
            for metric in [Metric::Levenshtein, Metric::Osa] {
                let distance = compute_edit_distance(metric, a, b);
                for max_distance in [distance.saturating_sub(1), distance, 7] {
                    let actual = compute_ukkonen_distance(
                        a,
                        b,
                        max_distance,
                        metric == Metric::Osa,
                        &mut furthest_rows,
                    );
                    assert_eq!(
                        actual,
                        (distance <= max_distance).then_some(distance),
                        "{a:?} {b:?} {metric:?}"
                    );
                }
            }
        }
    }
}
