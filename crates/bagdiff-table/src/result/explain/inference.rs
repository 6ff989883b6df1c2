//! Infers the causes of one column's changes from a sample of them.
//!
//! The kind of cause that explains most of the sample is accepted first, and the rest of the sample is then
//! searched again. Each kind has its own test against chance.

use std::cmp::Reverse;

use bagdiff::Side;
use foldhash::{HashMap, HashSet};

use super::causes::{Amount, CauseKind, CellPair, Rule};
use super::statistics::{LN_SIGNIFICANCE_LEVEL, ln_binomial_tail};
use crate::result::scalar::{NANOS_PER_SECOND, Number, iter_roundings, shorten_number};

/// Inference uses this many pairs, and takes the parameters to try from the first `MAX_SEED_PAIRS` of them.
pub(super) const MAX_INFERENCE_PAIRS: usize = 256;
const MAX_SEED_PAIRS: usize = 48;
/// The parameter of a cause explains this many times more pairs than the best parameter that is rejected.
const MIN_DOMINANCE: usize = 4;
const MAX_REPLACEMENTS: usize = 8;
const MAX_DECIMALS: i32 = 12;
const TIME_UNITS: [i128; 6] = [
    1_000,
    1_000_000,
    NANOS_PER_SECOND,
    60 * NANOS_PER_SECOND,
    3_600 * NANOS_PER_SECOND,
    86_400 * NANOS_PER_SECOND,
];

/// Returns the rules that `sample` supports, in the order in which to test them.
pub(super) fn infer_rules<'a>(sample: impl Iterator<Item = CellPair<'a>>) -> Vec<Rule> {
    // A single pair is proof of these.
    let mojibake =
        [false, true].map(|is_lossy| Side::BOTH.map(|side| CauseKind::Mojibake { side, is_lossy }));
    let kinds = [CauseKind::ToNull, CauseKind::FromNull].into_iter().chain(mojibake.into_iter().flatten());
    let mut rules: Vec<_> = kinds.map(Rule::from).collect();
    let mut pairs: Vec<_> =
        sample.filter(|pair| !matches_any(&rules, pair)).take(MAX_INFERENCE_PAIRS).collect();
    type RuleFinder = fn(&[CellPair<'_>]) -> Vec<Rule>;
    // The first of several kinds that explain equally many pairs is the simplest.
    let mut finders: Vec<RuleFinder> =
        vec![find_noise, find_rounding, find_offsets, find_scales, find_truncation, find_replacements];
    while !pairs.is_empty() {
        let mut best = (0, 0, Vec::new());
        for (index, find_rules) in finders.iter().enumerate() {
            let found = find_rules(&pairs);
            let match_count = pairs.iter().filter(|pair| matches_any(&found, pair)).count();
            if match_count > best.0 {
                best = (match_count, index, found);
            }
            if match_count == pairs.len() {
                break;
            }
        }
        let (1.., index, found) = best else { break };
        finders.remove(index);
        pairs.retain(|pair| !matches_any(&found, pair));
        rules.extend(found);
    }
    // Two samples that support the same rules must give equal lists.
    rules.sort_by_cached_key(|rule| (rule.get_rank(), format!("{:?}", rule.kind)));
    rules
}

fn matches_any(rules: &[Rule], pair: &CellPair<'_>) -> bool {
    rules.iter().any(|rule| rule.matches(pair))
}

fn count_matches(rule: &Rule, pairs: &[CellPair<'_>]) -> usize {
    pairs.iter().filter(|pair| rule.matches(pair)).count()
}

/// Returns the first of the `candidates` that match most `pairs`.
fn select_best(candidates: impl Iterator<Item = Rule>, pairs: &[CellPair<'_>]) -> Option<Rule> {
    candidates.min_by_key(|rule| Reverse(count_matches(rule, pairs)))
}

/// Returns whether `rule` holds for three different values on each side. Fewer are better described as
/// replacements.
fn is_general(rule: &Rule, pairs: &[CellPair<'_>]) -> bool {
    Side::BOTH.into_iter().all(|side| {
        let (mut values, mut matches) = (HashSet::default(), pairs.iter().filter(|pair| rule.matches(pair)));
        let is_constant = side == Side::Right && matches!(rule.kind, CauseKind::Replaced { .. });
        is_constant || matches.any(|pair| values.insert(pair.texts[side]) && values.len() == 3)
    })
}

/// Returns up to `max_count` successive results of `fit_rule` if they stand out from the next one, which
/// measures how many pairs share a parameter by chance.
fn find_dominant_rules(
    pairs: &[CellPair<'_>],
    max_count: usize,
    fit_rule: impl Fn(&[CellPair<'_>]) -> Option<Rule>,
) -> Vec<Rule> {
    let (mut remaining, mut rules, mut counts) = (pairs.to_vec(), Vec::new(), vec![0; max_count + 1]);
    for count in &mut counts {
        let Some(rule) = fit_rule(&remaining) else { break };
        *count = count_matches(&rule, &remaining);
        remaining.retain(|pair| !rule.matches(pair));
        rules.push(rule);
    }
    let is_dominant = |&rule_count: &usize| {
        let (count, rival_count) = (counts[rule_count - 1], counts[rule_count]);
        let probability = (rival_count + 1) as f64 / pairs.len() as f64;
        let candidate_count = rule_count + remaining.len();
        count >= (MIN_DOMINANCE * rival_count).max(1)
            && ln_binomial_tail(count, pairs.len(), probability) + (candidate_count as f64).ln()
                < LN_SIGNIFICANCE_LEVEL
    };
    rules.truncate((1..=max_count).rev().find(is_dominant).unwrap_or(0));
    rules.retain(|rule| is_general(rule, pairs));
    rules
}

fn find_noise(_: &[CellPair<'_>]) -> Vec<Rule> {
    vec![CauseKind::Noise.into()]
}

fn find_rounding(pairs: &[CellPair<'_>]) -> Vec<Rule> {
    let candidates = Side::BOTH.into_iter().flat_map(|side| {
        let numbers = (-3..=MAX_DECIMALS).map(move |digits| CauseKind::Rounded { side, digits });
        numbers.chain(TIME_UNITS.map(|unit_nanos| CauseKind::RoundedTime { side, unit_nanos }))
    });
    let is_significant = |rule: &Rule| {
        let count = count_matches(rule, pairs);
        // A small random change ends at a multiple of the unit once in ten, and starts at one as often.
        let near_count = pairs.iter().filter(|pair| pair.test_rounding(&rule.kind).is_some()).count();
        // If all values are close together, unrelated ones match too.
        let unrelated = pairs.iter().zip(pairs.iter().cycle().skip(1));
        let unrelated_count = unrelated
            .filter(|(left, right)| {
                rule.matches(&CellPair { scalars: [left.scalars[0], right.scalars[1]], ..**left })
            })
            .count();
        3 * count >= 2 * near_count
            && (count >= MIN_DOMINANCE * unrelated_count || 10 * count >= 9 * pairs.len())
            && ln_binomial_tail(count, near_count, 0.2) < LN_SIGNIFICANCE_LEVEL
            && 20 * count >= pairs.len()
            && is_general(rule, pairs)
    };
    select_best(candidates.map(Rule::from), pairs).filter(is_significant).into_iter().collect()
}

/// Finds one offset, or the two of a time zone with daylight saving.
fn find_offsets(pairs: &[CellPair<'_>]) -> Vec<Rule> {
    let get_offset = |pair: &CellPair<'_>| match (pair.get_numbers(), pair.get_times()) {
        (Some([left, right]), _) => {
            let (difference, error) = right.subtract(left);
            (difference.abs() > 100.0 * error)
                .then(|| Amount::Number(shorten_number(difference, error / 2.0)))
        }
        (_, Some([left, right])) => (left != right).then_some(Amount::Duration(right - left)),
        _ => None,
    };
    let rules = find_dominant_rules(pairs, 2, |pairs| {
        let offsets = pairs.iter().filter_map(get_offset).take(MAX_SEED_PAIRS);
        select_best(offsets.map(|offset| CauseKind::Offset(offset).into()), pairs)
    });
    // One step up or down is what a small random change looks like.
    let is_symmetric = match rules.iter().map(|rule| &rule.kind).collect::<Vec<_>>()[..] {
        [CauseKind::Offset(Amount::Number(first)), CauseKind::Offset(Amount::Number(second))] => {
            *first == -second
        }
        [CauseKind::Offset(Amount::Duration(first)), CauseKind::Offset(Amount::Duration(second))] => {
            *first == -second
        }
        _ => false,
    };
    if is_symmetric { Vec::new() } else { rules }
}

fn find_scales(pairs: &[CellPair<'_>]) -> Vec<Rule> {
    let has_ratio = |pair: &&CellPair<'_>| {
        pair.get_numbers().is_some_and(|[left, right]| {
            let ratio = right.value / left.value;
            ratio.is_normal() && (ratio - 1.0).abs() > 1e-6
        })
    };
    let mut pairs: Vec<_> = pairs.iter().filter(has_ratio).copied().collect();
    let rounding_errors = Side::BOTH.map(|side| {
        let count_decimals = |numbers: [Number; 2]| {
            (0..MAX_DECIMALS).find(|&digits| numbers[side].has_decimals(digits)).unwrap_or(MAX_DECIMALS)
        };
        let mut digits: Vec<_> = pairs.iter().filter_map(CellPair::get_numbers).map(count_decimals).collect();
        digits.sort_unstable();
        // Most values show all the column's digits. Left integers are taken to be exact.
        match digits.get(digits.len() * 3 / 4) {
            None | Some(&MAX_DECIMALS) => 0.0,
            Some(0) if side == Side::Left => 0.0,
            Some(&digits) => 0.5 * 10f64.powi(-digits),
        }
    });
    // A change of a few units in the last digit fits too many factors to be evidence for one.
    pairs.retain(|pair| {
        pair.get_numbers()
            .is_some_and(|[left, right]| right.subtract(left).0.abs() > 20.0 * rounding_errors[1])
    });
    let create_rule = |factor: f64| Rule { kind: CauseKind::Scale(factor), rounding_errors };
    find_dominant_rules(&pairs, 3, |pairs| {
        let numbers = || pairs.iter().filter_map(CellPair::get_numbers);
        let ratios =
            numbers().take(MAX_SEED_PAIRS).map(|[left, right]| create_rule(right.value / left.value));
        let seed = select_best(ratios, pairs)?;
        let CauseKind::Scale(ratio) = seed.kind else { return None };
        // The rounding errors of the pairs near the seed cancel in their sums.
        let near = numbers().filter(|&numbers| {
            let [left, right] = numbers;
            (right.value - ratio * left.value).abs() <= 3.0 * seed.get_scale_error(ratio, numbers)
        });
        let [left_sum, right_sum] = near
            .fold([0.0; 2], |sums, numbers| Side::BOTH.map(|side| sums[side] + numbers[side].value.abs()));
        let factors = iter_roundings((right_sum / left_sum).copysign(ratio)).chain(iter_roundings(ratio));
        select_best(factors.map(create_rule), pairs)
    })
}

fn find_truncation(pairs: &[CellPair<'_>]) -> Vec<Rule> {
    find_dominant_rules(pairs, 1, |pairs| {
        let prefixes = pairs.iter().filter_map(|pair| {
            let is_prefix = |&side: &Side| pair.texts[side.other()].starts_with(pair.texts[side]);
            let side = Side::BOTH.into_iter().find(is_prefix)?;
            Some((side, str::from_utf8(pair.texts[side]).ok().filter(|text| !text.is_empty())?))
        });
        let prefixes: Vec<_> = prefixes.take(MAX_SEED_PAIRS).collect();
        let candidates = [false, true].into_iter().flat_map(|counts_bytes| {
            prefixes.iter().map(move |&(side, text)| {
                let length = if counts_bytes { text.len() } else { text.chars().count() };
                CauseKind::Truncated { side, length, counts_bytes }.into()
            })
        });
        select_best(candidates, pairs)
    })
}

/// Finds the left values that nearly always became one right value, or one right value that replaced many.
fn find_replacements(pairs: &[CellPair<'_>]) -> Vec<Rule> {
    let (mut change_counts, mut value_counts) =
        (HashMap::<_, usize>::default(), [(); 2].map(|()| HashMap::default()));
    for pair in pairs {
        *change_counts.entry(pair.texts).or_default() += 1;
        Side::BOTH.into_iter().for_each(|side| *value_counts[side].entry(pair.texts[side]).or_insert(0) += 1);
    }
    let create_rule = |from: Option<&[u8]>, to: &[u8]| {
        let decode = |text| String::from_utf8_lossy(text).into_owned();
        Rule::from(CauseKind::Replaced { from: from.map(decode), to: decode(to) })
    };
    let constants = find_dominant_rules(pairs, 1, |pairs| {
        select_best(pairs.iter().take(MAX_SEED_PAIRS).map(|pair| create_rule(None, pair.texts[1])), pairs)
    });
    // Random values of a skewed column are often its most frequent one, which then occurs on the left too.
    let is_new_value = |rule: &Rule| matches!(&rule.kind, CauseKind::Replaced { to, .. } if !value_counts[0].contains_key(to.as_bytes()));
    let mut rules: Vec<_> = constants.into_iter().filter(is_new_value).collect();
    let is_significant = |&(&[from, to], &count): &(&[&[u8]; 2], &usize)| {
        let (from_count, to_count): (usize, usize) = (value_counts[0][from], value_counts[1][to]);
        let probability = ((to_count - count) as f64 + 0.2) / (pairs.len() - from_count + 1) as f64;
        // Every change in a column of two values is one of two opposite replacements.
        let reverse_count = change_counts.get(&[to, from]).copied().unwrap_or(0);
        from != to
            && 10 * count >= 9 * from_count
            && count > MIN_DOMINANCE * reverse_count
            && count >= 5
            && ln_binomial_tail(count - 1, from_count - 1, probability.max(0.15))
                + (value_counts[0].len() as f64).ln()
                < LN_SIGNIFICANCE_LEVEL
    };
    let mut changes: Vec<_> = change_counts.iter().filter(is_significant).collect();
    changes.sort_unstable_by_key(|&(texts, count)| (Reverse(count), texts));
    let is_covered = |to: &[u8]| rules.contains(&create_rule(None, to));
    changes.retain(|([_, to], _)| !is_covered(to));
    rules.extend(changes.iter().take(MAX_REPLACEMENTS).map(|([from, to], _)| create_rule(Some(from), to)));
    rules
}
