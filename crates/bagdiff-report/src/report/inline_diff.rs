//! Finds the graphemes in which two values differ.

use std::ops::Range;

use bagdiff::Side;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

/// With more graphemes than this between the common prefix and suffix, all of them are marked.
const MAX_GRAPHEMES: usize = 200;

/// Splits the value of `side` into segments, each with whether the other value lacks it.
pub fn split_segments(values: [&str; 2], side: Side) -> Vec<(&str, bool)> {
    let [left, right] = values.map(|value| value.graphemes(true).collect::<Vec<_>>());
    let start = left.iter().zip(&right).take_while(|(a, b)| a == b).count();
    let end = left[start..].iter().rev().zip(right[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let middles = [&left, &right].map(|graphemes| &graphemes[start..graphemes.len() - end]);

    let (value, own_graphemes) = (values[side], [&left, &right][side]);
    let mut segments = Vec::new();
    let (mut graphemes, mut bytes) = (0, 0);
    let mut split_at = |stop: usize, differs: bool| {
        let length: usize = own_graphemes[graphemes..stop].iter().map(|grapheme| grapheme.len()).sum();
        segments.extend((length > 0).then(|| (&value[bytes..bytes + length], differs)));
        (graphemes, bytes) = (stop, bytes + length);
    };
    split_at(start, false);
    for run in find_common_runs(middles, side) {
        split_at(start + run.start, true);
        split_at(start + run.end, false);
    }
    split_at(own_graphemes.len() - end, true);
    split_at(own_graphemes.len(), false);
    segments
}

/// Returns the common runs as index ranges on `side`, or none if they are short enough to be coincidence.
fn find_common_runs([left, right]: [&[&str]; 2], side: Side) -> Vec<Range<usize>> {
    let longer = left.len().max(right.len());
    if longer > MAX_GRAPHEMES {
        return Vec::new();
    }
    let operations = capture_diff_slices(Algorithm::Myers, left, right);
    let equal = operations.iter().filter(|operation| operation.tag() == DiffTag::Equal);
    let runs: Vec<_> = equal
        .map(|operation| if side == Side::Left { operation.old_range() } else { operation.new_range() })
        .collect();
    let common: usize = runs.iter().map(ExactSizeIterator::len).sum();
    if 5 * common >= 2 * longer && common > 1 { runs } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark_changes(left: &str, right: &str) -> [String; 2] {
        let mark =
            |(text, differs): (&str, bool)| if differs { format!("[{text}]") } else { text.to_owned() };
        Side::BOTH.map(|side| split_segments([left, right], side).into_iter().map(mark).collect())
    }

    #[test]
    fn only_the_differing_graphemes_are_marked() {
        assert_eq!(mark_changes("Li Wei", "Li Wey"), ["Li We[i]", "Li We[y]"]);
        assert_eq!(mark_changes("Jon Smith", "John Smyth"), ["Jon Sm[i]th", "Jo[h]n Sm[y]th"]);
        assert_eq!(mark_changes("김민수", "김민서"), ["김민[수]", "김민[서]"]);
        assert_eq!(mark_changes("aa", "aaa"), ["aa", "aa[a]"]);
        assert_eq!(mark_changes("", "x"), ["", "[x]"]);
    }

    #[test]
    fn a_grapheme_keeps_its_accents() {
        assert_eq!(mark_changes("q\u{301}a", "qa"), ["[q\u{301}]a", "[q]a"]);
    }

    #[test]
    fn coincidental_matches_are_not_unmarked() {
        assert_eq!(mark_changes("Harbour", "Lakeside"), ["[Harbour]", "[Lakeside]"]);
    }

    #[test]
    fn long_values_are_marked_between_their_common_ends() {
        let middle = "m".repeat(1000);
        assert_eq!(
            mark_changes(&format!("<a{middle}b>"), &format!("<c{middle}d>"))[0],
            format!("<[a{middle}b]>")
        );
    }
}
