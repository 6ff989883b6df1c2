//! Parses `abs_tol` and `rel_tol`, and assigns each compared column its tolerance.

use bagdiff::{Error, ErrorHint, PerSide, RecordSource, Result, Side};
use bagdiff_read::{Column, LogicalType, SourceType, TypeSystem};

use super::bound::{Bound, Exact};
use super::column::{ColumnTolerance, get_kind, visit_tokens};
use crate::encoding::cell::decode::{RecordLayout, TextKinds};
use crate::encoding::normalize::Decimal;
use crate::options::{Assignment, Options};

/// The suffixes of a duration, with their seconds as units and an exponent. Longer suffixes come first.
const DURATION_UNITS: [(&str, i64, i64); 10] = [
    ("min", 60, 0),
    ("ns", 1, -9),
    ("us", 1, -6),
    ("µs", 1, -6),
    ("ms", 1, -3),
    ("s", 1, 0),
    ("m", 60, 0),
    ("h", 3600, 0),
    ("d", 86_400, 0),
    ("w", 604_800, 0),
];

/// The tolerances that the options give to one column, or to all.
#[derive(Clone, Default)]
struct Amounts {
    abs: Option<Exact>,
    rel: Option<Exact>,
    seconds: Option<Exact>,
}

/// A tolerance that names a column, which must therefore have values of its kind.
#[derive(Clone)]
struct Requirement {
    option: &'static str,
    assignment: Assignment,
    position: usize,
    is_duration: bool,
}

impl Requirement {
    fn make_error(&self, actual: &str) -> Error {
        let expected = if self.is_duration { "dates or times" } else { "numbers" };
        Error::invalid_option(
            self.option,
            format!("{} needs a column of {expected}, but {actual}", self.assignment),
        )
    }

    fn get_unit_hint(&self) -> ErrorHint {
        match self.is_duration {
            true => "for numbers, omit the unit",
            false => "for dates and times, give `abs_tol` a duration such as 500ms, 2h or 3d",
        }
        .into()
    }
}

/// The tolerance of each compared column.
#[derive(Default)]
pub(crate) struct Tolerances {
    /// By position among the compared columns. Empty if no column has a tolerance.
    pub(super) columns: Vec<ColumnTolerance>,
    /// Those that the types alone do not confirm.
    unconfirmed: Vec<Requirement>,
}

/// Returns the amount in `text`, and whether it is a duration, which is converted to seconds.
fn parse_amount(option: &str, text: &str) -> Result<(Exact, bool)> {
    let (trimmed, allows_duration) = (text.trim(), option == "abs_tol");
    let strip_unit = |&(suffix, units, exponent)| {
        Some((trimmed.strip_suffix(suffix)?.trim_end(), Some(Exact::new(units, exponent))))
    };
    let (number, unit) =
        DURATION_UNITS.iter().filter(|_| allows_duration).find_map(strip_unit).unwrap_or((trimmed, None));
    let amount = Decimal::parse_unsigned(false, number.as_bytes()).map(|number| Exact::from(&number));
    let amount = amount.map(|amount| unit.as_ref().map_or(amount.clone(), |unit| amount.multiply(unit)));
    amount.filter(|amount| amount.to_f64().is_finite()).map(|amount| (amount, unit.is_some())).ok_or_else(
        || {
            let duration = if allows_duration { ", or a duration such as 500ms, 2h or 3d" } else { "" };
            Error::invalid_option(option, format!("must be a number of at least 0{duration}, got {text}"))
        },
    )
}

/// Returns whether `column` has times (or else numbers), or `None` if its type does not determine that.
fn has_kind(column: &Column, is_time: bool) -> Option<bool> {
    use LogicalType::*;
    match column.data_type {
        Number | Float16 | Float32 | Float64 => Some(!is_time),
        Temporal | Time | Duration => Some(is_time),
        Bool | Uuid => Some(false),
        Null | Text | Bytes | Interval | Nested | Mixed => None,
    }
}

impl Tolerances {
    /// `compared` has the compared columns, of which the first `key_count` are the key, and `find_positions`
    /// returns those that have a name.
    ///
    /// Fails if an amount is malformed, or is for a key column or for a column of another type.
    pub fn new(
        options: &Options,
        compared: &[PerSide<&Column>],
        key_count: usize,
        find_positions: impl Fn(&str) -> Result<Vec<usize>>,
    ) -> Result<Self> {
        let assignments = [("abs_tol", &options.abs_tol), ("rel_tol", &options.rel_tol)];
        if assignments.iter().all(|(_, assignments)| assignments.is_empty()) {
            return Ok(Self::default());
        } else if options.sides.iter().any(|side| side.read.raw_terminator.is_some()) {
            return Err(Error::usage("raw records have no numbers")
                .with_hint("`bytes` and `zero_terminated` cannot be used with `abs_tol` or `rel_tol`"));
        }
        let (mut shared, mut named, mut unconfirmed) =
            (Amounts::default(), vec![Amounts::default(); compared.len()], Vec::new());
        for (option, assignment) in
            assignments.into_iter().flat_map(|(option, list)| list.iter().map(move |entry| (option, entry)))
        {
            let (amount, is_duration) = parse_amount(option, &assignment.value)?;
            let assign = |amounts: &mut Amounts| match option {
                _ if is_duration => amounts.seconds = Some(amount.clone()),
                "abs_tol" => amounts.abs = Some(amount.clone()),
                _ => amounts.rel = Some(amount.clone()),
            };
            let Some(name) = &assignment.name else {
                assign(&mut shared);
                continue;
            };
            for position in find_positions(name)? {
                if position < key_count {
                    return Err(Error::invalid_option(
                        option,
                        format!("names the key column {name:?}, and keys must be equal"),
                    )
                    .with_hint("remove it from `key`: rows match within a tolerance without one"));
                }
                let requirement =
                    Requirement { option, assignment: assignment.clone(), position, is_duration };
                let kinds = compared[position].map(|column| has_kind(column, is_duration));
                if let Some(side) = kinds.iter().position(|&kind| kind == Some(false)) {
                    let actual = format!("its type is {}", compared[position][side].format_type());
                    return Err(requirement.make_error(&actual).with_hint(requirement.get_unit_hint()));
                }
                unconfirmed.extend((kinds == [None; 2]).then_some(requirement));
                assign(&mut named[position]);
            }
        }
        let mut columns: Vec<_> =
            compared.iter().zip(&named).map(|(&pair, named)| combine_amounts(pair, named, &shared)).collect();
        columns[..key_count].fill(ColumnTolerance::default());
        if columns.iter().all(ColumnTolerance::is_exact) {
            columns.clear();
        }
        Ok(Self { columns, unconfirmed })
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Returns whether the column at `position` has a tolerance for dates and times.
    pub fn has_duration(&self, position: usize) -> bool {
        self.columns.get(position).is_some_and(|column| column.times.is_some())
    }

    /// Returns whether two tagged `cells` of the column at `position`, which are not equal, match.
    #[inline]
    pub fn matches(&self, position: usize, cells: PerSide<&[u8]>) -> bool {
        self.columns
            .get(position)
            .is_some_and(|column| !column.is_exact() && column.matches(RecordLayout::Tagged, cells))
    }

    /// Fails if a tolerance names a column that has values, but none of its kind. It reads `sources` only up to
    /// the first value of that kind.
    pub fn check_named_columns(
        &self,
        sources: PerSide<&dyn RecordSource>,
        layout: RecordLayout,
    ) -> Result<()> {
        // Each requirement, and whether its column has a value that is not empty.
        let mut pending: Vec<_> = self.unconfirmed.iter().map(|requirement| (requirement, false)).collect();
        for side in Side::BOTH.into_iter().filter(|_| !self.unconfirmed.is_empty()) {
            let (mut reader, mut split_index) = (sources[side].open_reader(), 0);
            while !pending.is_empty()
                && reader.read(split_index, None, &mut |batch| {
                    for span in batch.spans {
                        pending.retain_mut(|(requirement, has_value)| {
                            let cell =
                                layout.iter_cells(&batch.bytes[span.range()]).nth(requirement.position);
                            !cell.is_some_and(|cell| {
                                find_kind(layout, cell, requirement.is_duration, has_value)
                            })
                        });
                    }
                    Ok(())
                })?
            {
                split_index += 1;
            }
        }
        let Some((requirement, _)) = pending.into_iter().find(|&(_, has_value)| has_value) else {
            return Ok(());
        };
        Err(requirement.make_error("it has none").with_hint(match requirement.is_duration {
            true => "for numbers, omit the unit; for dates that are not in ISO 8601 format, add `loose=dates`",
            false => "for dates and times, give a duration such as 500ms, 2h or 3d; for formats such as 1.234,5, add `loose=numbers`",
        }))
    }
}

/// Returns whether `cell` contains a time (or else a number). Sets `has_value` if it has a value that is not empty.
fn find_kind(layout: RecordLayout, cell: &[u8], is_time: bool, has_value: &mut bool) -> bool {
    let (kinds, mut is_found) = (TextKinds { numbers: !is_time, times: is_time }, false);
    visit_tokens(layout, cell, |token, is_value| {
        if is_value && !layout.is_empty(token) {
            *has_value = true;
            is_found |= layout
                .decode_quantity(token, kinds)
                .is_some_and(|quantity| (get_kind(&quantity) != 0) == is_time);
        }
    });
    is_found
}

/// Each amount that is `named` for a column replaces the `shared` one of its kind.
fn combine_amounts(columns: PerSide<&Column>, named: &Amounts, shared: &Amounts) -> ColumnTolerance {
    let may_have = |is_time| {
        columns
            .iter()
            .all(|column| column.type_system != TypeSystem::Typed || has_kind(column, is_time) != Some(false))
    };
    let integers = Bound::new(named.abs.as_ref(), named.rel.as_ref());
    let numbers =
        Bound::new(named.abs.as_ref().or(shared.abs.as_ref()), named.rel.as_ref().or(shared.rel.as_ref()));
    let times =
        Bound::new(named.seconds.as_ref().or(shared.seconds.as_ref()), None).filter(|_| may_have(true));
    let types = columns.map(|column| column.source_type.as_ref());
    let (integers, numbers) = match types {
        _ if !may_have(false) => (None, None),
        [Some(SourceType::Integer { .. }), Some(SourceType::Integer { .. })] => (integers.clone(), integers),
        // A whole value of a type with a fraction is not an integer, but its encoding is the same.
        [Some(SourceType::Decimal { scale: 1.., .. }), _]
        | [_, Some(SourceType::Decimal { scale: 1.., .. })] => (numbers.clone(), numbers),
        _ => (integers, numbers),
    };
    ColumnTolerance { integers, numbers, times }
}
