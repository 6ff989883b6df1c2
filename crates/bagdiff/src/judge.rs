//! The two programming-contest problems that bagdiff generalizes, in the input formats of their judges.
//!
//! Any ASCII whitespace separates the words, and there is no limit on their count or length.

use crate::compare::CompareOptions;
use crate::{Difference, Error, Resources, Result, diff_slices, near};

/// How to find the runner who did not finish.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// The engine's hash comparison: O(n).
    #[default]
    Hash,
    /// Sort both lists and merge them: O(n log n).
    Sort,
}

/// Baekjoon 2607: after a count N come N words. How many of the later ones are within bag distance 1
/// of the first?
///
/// ```
/// assert_eq!(bagdiff::judge::similar_words("4 DOG GOD GOOD DOLL")?, 2);
/// # Ok::<(), bagdiff::Error>(())
/// ```
pub fn similar_words(input: &str) -> Result<usize> {
    let (_, words) = parse_words(input, |count| count, "N words")?;
    Ok(words[1..].iter().filter(|word| near::distance(words[0], word) <= 1).count())
}

/// Baekjoon 10546, Programmers 42576: after a count N come N starters and N − 1 finishers. Who did not
/// finish?
///
/// ```
/// use bagdiff::judge::{Method, marathon};
///
/// assert_eq!(marathon("3 leo kiki eden eden kiki", Method::Hash)?, "leo");
/// # Ok::<(), bagdiff::Error>(())
/// ```
pub fn marathon(input: &str, method: Method) -> Result<&str> {
    let (count, names) =
        parse_words(input, |count| count.saturating_mul(2) - 1, "N starters and N − 1 finishers")?;
    let (started, finished) = names.split_at(count);
    let difference = match method {
        Method::Hash => diff_slices(started, finished, CompareOptions::default(), &Resources::default())?,
        Method::Sort => diff_by_sorting(started, finished),
    };
    match difference.only_right.first() {
        Some(&index) => {
            Err(make_input_error(format!("{:?} finished more often than they started", finished[index])))
        }
        None => Ok(started[difference.only_left[0]]),
    }
}

/// Returns the same indices as [`diff_slices`], by sort and merge. The tests use it as the reference.
pub fn diff_by_sorting<T: Ord>(left: &[T], right: &[T]) -> Difference<usize> {
    let [mut left, mut right] = [left, right].map(|list| {
        let mut sorted: Vec<(&T, usize)> = list.iter().zip(0..).collect();
        sorted.sort_unstable();
        sorted.into_iter().peekable()
    });
    let (mut only_left, mut only_right) = (Vec::new(), Vec::new());
    while let (Some(&(a, i)), Some(&(b, j))) = (left.peek(), right.peek()) {
        let order = a.cmp(b);
        if order.is_le() {
            left.next();
        }
        if order.is_ge() {
            right.next();
        }
        only_left.extend(order.is_lt().then_some(i));
        only_right.extend(order.is_gt().then_some(j));
    }
    only_left.extend(left.map(|(_, index)| index));
    only_right.extend(right.map(|(_, index)| index));
    only_left.sort_unstable();
    only_right.sort_unstable();
    Difference { only_left, only_right }
}

fn make_input_error(message: String) -> Error {
    Error::input("the input", message)
}

/// Returns the count N and the `get_word_count(N)` words after it.
fn parse_words<'a>(
    input: &'a str,
    get_word_count: fn(usize) -> usize,
    description: &str,
) -> Result<(usize, Vec<&'a str>)> {
    let mut words = input.split_ascii_whitespace();
    let first = words.next().unwrap_or_default();
    let Some(count) = first.parse().ok().filter(|&count| count > 0) else {
        return Err(make_input_error(format!(
            "expected a count N of at least 1 and then {description}, found {first:?}"
        )));
    };
    let words: Vec<&str> = words.collect();
    if words.len() != get_word_count(count) {
        let (expected_count, actual_count) = (get_word_count(count), words.len());
        return Err(make_input_error(format!(
            "N is {count}, so {description} make {expected_count} after it; found {actual_count}"
        )));
    }
    Ok((count, words))
}
