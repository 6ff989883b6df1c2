//! Passes the unmatched rows to [`bagdiff::suggest`], and fetches the rows that it pairs.

use bagdiff::suggest::{self, MemoryEstimate, UnmatchedRecords};
use bagdiff::{Error, Result, Side};
use bagdiff_read::{Row, RowCodec};
use foldhash::HashMap;

use super::review::RejectedPairs;
use super::{ComparedTables, DiffKind, OwnedRow};
use crate::plan::ColumnPair;

/// [`has_suggestions`] searches at most this many unmatched rows, with at most this much text in total.
const MAX_PROBE_ROWS: u64 = 200;
const MAX_PROBE_BYTES: usize = 64 << 10;
/// The allocator's header and padding for one string.
const ALLOCATION_OVERHEAD: usize = 24;

/// Two unmatched rows that probably describe the same entity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    /// The left and the right row.
    pub rows: [OwnedRow; 2],
    /// The index of each row among the unmatched rows of its side.
    pub indices: [usize; 2],
    /// The compared columns in which the rows differ.
    pub changed_columns: Vec<ColumnPair>,
    /// The bag distance of the keys, or of the whole records when there is no key, after the loose rules.
    pub distance: usize,
    /// Whether another pair, which is listed too, is about as probable.
    pub ambiguous: bool,
}

/// The sizes of the unmatched rows of both sides.
#[derive(Default)]
struct UnmatchedSizes {
    search: MemoryEstimate,
    /// The text length of the compared cells.
    text_bytes: usize,
    /// The mean size of one [`Suggestion`], with its rows.
    suggestion_bytes: usize,
}

/// Returns the pairs of similar unmatched rows, most probable first; none unless the `suggest` option is set.
pub(crate) fn find_suggestions(compared: &ComparedTables) -> Result<Vec<Suggestion>> {
    if !compared.plan.options().suggest || get_max_pair_count(compared) == 0 {
        return Ok(Vec::new());
    }
    let sizes = measure_unmatched_rows(compared)?;
    let check_budget = |pair_count: usize| {
        sizes.search.check_budget(pair_count * sizes.suggestion_bytes, &compared.resources)
    };
    check_budget(get_max_pair_count(compared))?;
    let pairs = pair_unmatched_rows(compared)?;
    // The alternatives of ties can exceed the one-to-one pair count.
    check_budget(pairs.len())?;
    complete_suggestions(compared, pairs)
}

/// Fetches the rows of `pairs`, and drops the pairs that a person rejected.
fn complete_suggestions(
    compared: &ComparedTables,
    pairs: Vec<suggest::Suggestion>,
) -> Result<Vec<Suggestion>> {
    let mut suggestions = Vec::from_iter(pairs.into_iter().map(|pair| Suggestion {
        rows: Default::default(),
        indices: [pair.left, pair.right],
        changed_columns: Vec::new(),
        distance: pair.distance,
        ambiguous: pair.ambiguous,
    }));
    let [left_rows, right_rows] = Side::BOTH.map(|side| fetch_suggested_rows(compared, side, &suggestions));
    let (serialized_rows, rejected) = ([left_rows?, right_rows?], RejectedPairs::new(compared));
    suggestions.retain_mut(|suggestion| {
        let mut values = [Vec::new(), Vec::new()];
        let [left_values, right_values] = &mut values;
        let rows = [(Side::Left, left_values), (Side::Right, right_values)].map(|(side, values)| {
            let mut serialized = &serialized_rows[side][&suggestion.indices[side]][..];
            RowCodec::read(&mut serialized, compared.plan.schema(side).columns.len(), values)
        });
        suggestion.changed_columns = compared.plan.find_changed_columns(rows.map(|row| row.values));
        suggestion.distance = measure_loose_distance(compared, rows).unwrap_or(suggestion.distance);
        suggestion.rows = rows.map(OwnedRow::from);
        !rejected.contains(rows.map(|row| row.values))
    });
    Ok(suggestions)
}

/// Returns the bag distance of the keys or whole records of `rows` after the loose rules, if there are any.
/// A column in which the rows are equal, such as two spellings of one date, adds nothing.
fn measure_loose_distance(compared: &ComparedTables, rows: [Row<'_>; 2]) -> Option<usize> {
    let (plan, options) = (&compared.plan, compared.plan.options());
    if options.loose.is_empty() && options.column_loose.is_empty() {
        return None;
    }
    let (columns, mut texts) = (plan.columns(), [String::new(), String::new()]);
    let is_measured = |&position: &usize| columns.key_count == 0 || position < columns.key_count;
    for position in
        plan.iter_changed_positions(rows.map(|row| row.values), &mut Default::default()).filter(is_measured)
    {
        let pair = columns.compared[position];
        let get_rules = |side: Side| options.get_column_rules(&plan.schema(side).columns[pair[side]].name);
        let rules = get_rules(Side::Left) | get_rules(Side::Right);
        for side in Side::BOTH {
            texts[side] += &rules.normalize(&rows[side].values[pair[side]].to_str().unwrap_or_default());
        }
    }
    Some(bagdiff::distance(&texts[0], &texts[1]))
}

/// Returns whether there are few unmatched rows, and the `suggest` option would pair some of them.
pub(super) fn has_suggestions(compared: &ComparedTables) -> Result<bool> {
    let counts = compared.result.counts;
    if get_max_pair_count(compared) == 0 || counts.only_left + counts.only_right > MAX_PROBE_ROWS {
        return Ok(false);
    }
    let sizes = measure_unmatched_rows(compared)?;
    Ok(sizes.text_bytes <= MAX_PROBE_BYTES
        && sizes.search.check_budget(0, &compared.resources).is_ok()
        && !complete_suggestions(compared, pair_unmatched_rows(compared)?)?.is_empty())
}

fn get_max_pair_count(compared: &ComparedTables) -> usize {
    compared.result.counts.only_left.min(compared.result.counts.only_right) as usize
}

/// Reads the unmatched rows without storing them. Both sides must have at least one.
fn measure_unmatched_rows(compared: &ComparedTables) -> Result<UnmatchedSizes> {
    let mut sizes = UnmatchedSizes { suggestion_bytes: size_of::<Suggestion>(), ..Default::default() };
    for side in Side::BOTH {
        let mut row_bytes = 0;
        compared.visit_rows(DiffKind::Only(side), u64::MAX, |entry| {
            let cells = iter_compared_cells(compared, side, &entry.row);
            sizes.search.add_record(cells.inspect(|cell| sizes.text_bytes += cell.len()));
            let strings = entry.row.values.iter().filter_map(|value| value.to_str());
            row_bytes += entry.row.values.len() * size_of::<Option<String>>()
                + strings
                    .filter(|text| !text.is_empty())
                    .map(|text| text.len() + ALLOCATION_OVERHEAD)
                    .sum::<usize>();
            Ok(())
        })?;
        sizes.suggestion_bytes += row_bytes.div_ceil(compared.count_rows(DiffKind::Only(side)) as usize);
    }
    Ok(sizes)
}

fn pair_unmatched_rows(compared: &ComparedTables) -> Result<Vec<suggest::Suggestion>> {
    let columns = compared.plan.columns();
    let [left, right] = Side::BOTH.map(|side| {
        let mut records =
            UnmatchedRecords::new(columns.key_count, columns.compared.len() - columns.key_count);
        compared.visit_rows(DiffKind::Only(side), u64::MAX, |entry| {
            records.push(iter_compared_cells(compared, side, &entry.row));
            Ok(())
        })?;
        Ok::<_, Error>(records)
    });
    suggest::suggest(&left?, &right?, &compared.resources)
}

/// Iterates over the text of the compared cells of `row`, key cells first. A null is empty.
fn iter_compared_cells<'a>(
    compared: &'a ComparedTables,
    side: Side,
    row: &'a Row<'_>,
) -> impl Iterator<Item = std::borrow::Cow<'a, str>> {
    compared
        .plan
        .columns()
        .compared
        .iter()
        .map(move |pair| row.values[pair[side]].to_str().unwrap_or_default())
}

/// Returns the serialized rows of `side` that are in `suggestions`, by index among its unmatched rows.
fn fetch_suggested_rows(
    compared: &ComparedTables,
    side: Side,
    suggestions: &[Suggestion],
) -> Result<HashMap<usize, Vec<u8>>> {
    let mut rows: HashMap<_, _> =
        suggestions.iter().map(|suggestion| (suggestion.indices[side], Vec::new())).collect();
    let (row_count, mut row_index) = (rows.keys().max().map_or(0, |&last| last as u64 + 1), 0);
    compared.visit_rows(DiffKind::Only(side), row_count, |entry| {
        rows.get_mut(&row_index).into_iter().for_each(|serialized| RowCodec::write(&entry.row, serialized));
        row_index += 1;
        Ok(())
    })?;
    Ok(rows)
}
