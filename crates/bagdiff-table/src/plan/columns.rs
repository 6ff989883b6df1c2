//! Maps the columns of the left input to those of the right.

use std::collections::VecDeque;

use bagdiff::{Error, ErrorHint, PerSide, Result, Side, unicode};
use bagdiff_read::{HeaderMode, TableSchema};
use foldhash::HashMap;

use super::lookup::{describe_columns, find_columns, fold_name, make_unknown_column_error, split_names};
use super::renames::Renames;
use crate::encoding::normalize::Normalization;
use crate::options::Options;

/// A column of the left and a column of the right, as indices into each [`TableSchema::columns`].
pub type ColumnPair = PerSide<usize>;

/// For each side and each of its columns, whether it is in some set.
type ColumnSet = PerSide<Vec<bool>>;

/// How the columns of two inputs correspond.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ColumnMapping {
    /// The pairs that are compared: the key first, then the others in the order of the left.
    pub compared: Vec<ColumnPair>,
    /// How many of `compared` are the key.
    pub key_count: usize,
    /// The pairs that `ignore` or `columns` excludes.
    pub excluded: Vec<ColumnPair>,
    /// The columns that only one side has and that no option excludes.
    pub unshared: PerSide<Vec<usize>>,
    /// The columns that are neither compared nor ignored: `unshared`, and those that `columns` omits.
    pub carried: PerSide<Vec<usize>>,
    /// One side is a plain list, which has no columns that it could have lost.
    has_list: bool,
    pub(super) renames: Renames,
}

impl ColumnMapping {
    /// Returns the pairs of the key.
    pub fn keys(&self) -> &[ColumnPair] {
        &self.compared[..self.key_count]
    }

    /// Returns the compared pairs other than the key.
    pub fn values(&self) -> &[ColumnPair] {
        &self.compared[self.key_count..]
    }

    /// Returns whether an unshared column makes the inputs different.
    pub fn has_unshared_columns(&self) -> bool {
        !self.has_list && self.unshared.iter().any(|columns| !columns.is_empty())
    }

    pub(super) fn new(schemas: PerSide<&TableSchema>, options: &Options) -> Result<Self> {
        if schemas.iter().all(|schema| schema.columns.is_empty()) {
            let named = options.sides.iter().flat_map(|side| &side.key).chain(&options.columns).next();
            let message = |name| format!("there is no column {name:?}, because both inputs are empty");
            return named.map_or(Ok(Self::default()), |name| Err(Error::usage(message(name))));
        }
        let mut renames = Renames::new(schemas, &options.rename)?;
        if options.loose.contains(Normalization::HEADERS)
            && schemas.iter().all(|schema| schema.header_mode == HeaderMode::Named)
        {
            // These pairs are implicit renames, so options may use either name.
            let mut candidates = schemas.map(|schema| vec![true; schema.columns.len()]);
            renames.0.iter().for_each(|&pair| remove_pair(&mut candidates, pair));
            pair_by_name(schemas, &mut candidates);
            renames.0.extend(pair_by_normalized_name(schemas, &mut candidates, &[unicode::fold_identifier]));
        }
        let keys = map_keys(schemas, &renames, options)?;
        let ignored = select_ignored_columns(schemas, &renames, &options.ignore)?;
        if let Some(key) = keys.iter().find(|&&[left, right]| ignored[0][left] || ignored[1][right]) {
            return Err(Error::usage(format!(
                "{:?} is both a key column and ignored",
                schemas[0].columns[key[0]].name
            ))
            .with_hint("remove it from `key` or from `ignore`"));
        }
        let listed = (!options.columns.is_empty())
            .then(|| select_columns(schemas, &renames, split_names(&options.columns, &schemas)))
            .transpose()?;
        let is_listed = |side: Side, column: usize| listed.as_ref().is_none_or(|listed| listed[side][column]);

        // An ignored column must not take the partner of one that is compared.
        let mut unpaired =
            ignored.each_ref().map(|ignored| ignored.iter().map(|is_ignored| !is_ignored).collect());
        let (mut values, mut excluded) = (Vec::new(), Vec::new());
        keys.iter().for_each(|&pair| remove_pair(&mut unpaired, pair));
        let mut unpaired_ignored = ignored.clone();
        for &pair in renames.0.iter().filter(|pair| !keys.contains(pair)) {
            if keys.iter().any(|key| key[0] == pair[0] || key[1] == pair[1]) {
                let [left, right] = Side::BOTH.map(|side| &schemas[side].columns[pair[side]].name);
                let message = format!("pairs {left:?} with {right:?}, but only one of them is in the key");
                return Err(Error::invalid_option("rename", message));
            }
            if ignored[0][pair[0]] { &mut excluded } else { &mut values }.push(pair);
            remove_pair(&mut unpaired, pair);
            remove_pair(&mut unpaired_ignored, pair);
        }
        let header_modes = schemas.map(|schema| schema.header_mode);
        let has_list = header_modes.contains(&HeaderMode::List);
        if header_modes == [HeaderMode::Named; 2] {
            values.extend(pair_by_name(schemas, &mut unpaired));
            excluded.extend(pair_by_name(schemas, &mut unpaired_ignored));
        } else if keys.is_empty() || !has_list {
            check_list_has_one_partner(schemas)?;
            // The key may be anywhere. The other columns pair by position.
            let [left, right] = Side::BOTH.map(|side| {
                let is_paired =
                    |column: usize| keys.iter().chain(&renames.0).any(|pair| pair[side] == column);
                (0..schemas[side].columns.len()).filter(|&column| !is_paired(column)).collect::<Vec<_>>()
            });
            for (left, right) in left.into_iter().zip(right) {
                if unpaired[0][left] && unpaired[1][right] { &mut values } else { &mut excluded }
                    .push([left, right]);
                remove_pair(&mut unpaired, [left, right]);
            }
        }
        values.sort_unstable();
        let is_compared = |pair: &ColumnPair| Side::BOTH.iter().any(|&side| is_listed(side, pair[side]));
        let (values, omitted): (Vec<_>, Vec<_>) = values.into_iter().partition(is_compared);
        if keys.is_empty() && values.is_empty() {
            return Err(make_no_shared_column_error(schemas, &ignored, listed.is_some()));
        }
        let unpaired = unpaired
            .map(|unpaired| (0..unpaired.len()).filter(|&column| unpaired[column]).collect::<Vec<_>>());
        let unshared = Side::BOTH
            .map(|side| unpaired[side].iter().copied().filter(|&column| is_listed(side, column)).collect());
        let carried = Side::BOTH.map(|side| {
            let mut carried: Vec<_> =
                omitted.iter().map(|pair| pair[side]).chain(unpaired[side].clone()).collect();
            carried.sort_unstable();
            carried
        });
        excluded.extend(omitted);
        Ok(Self {
            key_count: keys.len(),
            compared: [keys, values].concat(),
            excluded,
            unshared,
            carried,
            has_list,
            renames,
        })
    }

    /// Returns the columns that `name` refers to on each side. Fails if there is none.
    pub(super) fn resolve_name(
        &self,
        schemas: PerSide<&TableSchema>,
        name: &str,
    ) -> Result<PerSide<Vec<usize>>> {
        resolve_name(schemas, &self.renames, name)
    }
}

fn remove_pair(columns: &mut ColumnSet, pair: ColumnPair) {
    Side::BOTH.into_iter().for_each(|side| columns[side][pair[side]] = false);
}

/// Pairs and removes the `candidates` that have the same name: exact names first, and duplicates in order.
fn pair_by_name(schemas: PerSide<&TableSchema>, candidates: &mut ColumnSet) -> Vec<ColumnPair> {
    let normalizers: [fn(&str) -> String; 3] =
        [str::to_owned, |name| unicode::normalize_nfc(name.trim()).into_owned(), fold_name];
    pair_by_normalized_name(schemas, candidates, &normalizers)
}

/// Pairs and removes the `candidates` whose names are equal under each of `normalizers` in turn.
fn pair_by_normalized_name(
    schemas: PerSide<&TableSchema>,
    candidates: &mut ColumnSet,
    normalizers: &[fn(&str) -> String],
) -> Vec<ColumnPair> {
    let mut pairs = Vec::new();
    for normalize in normalizers {
        let mut right_columns = HashMap::<String, VecDeque<usize>>::default();
        for (right, column) in
            schemas[1].columns.iter().enumerate().filter(|(right, _)| candidates[1][*right])
        {
            right_columns.entry(normalize(&column.name)).or_default().push_back(right);
        }
        for (left, column) in schemas[0].columns.iter().enumerate() {
            if candidates[0][left]
                && let Some(right) =
                    right_columns.get_mut(&normalize(&column.name)).and_then(VecDeque::pop_front)
            {
                remove_pair(candidates, [left, right]);
                pairs.push([left, right]);
            }
        }
    }
    pairs.sort_unstable();
    pairs
}

fn make_no_shared_column_error(
    schemas: PerSide<&TableSchema>,
    ignored: &ColumnSet,
    has_column_list: bool,
) -> Error {
    if has_column_list {
        return Error::invalid_option("columns", "names no column that both inputs have");
    } else if ignored.iter().any(|ignored| !ignored.contains(&false)) {
        return Error::invalid_option("ignore", "leaves no column to compare");
    }
    let [left, right] = schemas.map(|schema| format!("{} has {}", schema.name, describe_columns(schema)));
    Error::usage(format!("the inputs share no column: {left}, and {right}")).with_hint(
        "if their first rows are data, set `no_header=true`; if a column has two names, set `rename`, or `left_key` and `right_key`",
    )
}

/// Fails if a list is compared with a table and no key selects the table's column.
fn check_list_has_one_partner(schemas: PerSide<&TableSchema>) -> Result<()> {
    for [list, table] in [schemas, [schemas[1], schemas[0]]] {
        if list.header_mode == HeaderMode::List
            && (table.header_mode == HeaderMode::Named || table.columns.len() > 1)
        {
            let message = format!(
                "{} is a list and {} is a table with {}",
                list.name,
                table.name,
                describe_columns(table)
            );
            return Err(Error::usage(message).with_hint(
                "name the column to compare with `key` or, if the table is one column with no header, set `no_header=true`",
            ));
        }
    }
    Ok(())
}

fn map_keys(schemas: PerSide<&TableSchema>, renames: &Renames, options: &Options) -> Result<Vec<ColumnPair>> {
    let [left, right] = Side::BOTH.map(|side| {
        let (schema, other_schema) = (schemas[side], schemas[side.other()]);
        let (own_names, other_names) = (&options.sides[side].key, &options.sides[side.other()].key);
        let names = if own_names.is_empty() { other_names } else { own_names };
        if schema.header_mode == HeaderMode::List
            && other_schema.header_mode != HeaderMode::List
            && !names.is_empty()
        {
            return Ok(vec![0]);
        }
        let columns: Result<Vec<_>> =
            split_names(names, &schemas).map(|name| renames.find_column(schemas, side, name)).collect();
        columns.map_err(|error| {
            match other_names.iter().any(|name| !find_columns(other_schema, name).is_empty()) {
                true if schema.header_mode != HeaderMode::List => error
                    .with_hint(ErrorHint::new("if it has another name there, set `{}_key`", [side.name()])),
                _ => error,
            }
        })
    });
    let (left, right) = (left?, right?);
    if left.len() != right.len() {
        let counts = format!("{} on the left and {} on the right", left.len(), right.len());
        return Err(Error::invalid_option(
            "key",
            format!("must have as many columns on each side, got {counts}"),
        ));
    }
    Ok(left.into_iter().zip(right).map(Into::into).collect())
}

fn resolve_name(
    schemas: PerSide<&TableSchema>,
    renames: &Renames,
    name: &str,
) -> Result<PerSide<Vec<usize>>> {
    let found = match renames.find_pair(schemas, name) {
        Some(pair) => pair.map(|column| vec![column]),
        None => schemas.map(|schema| find_columns(schema, name)),
    };
    if found.iter().all(Vec::is_empty) {
        return Err(make_unknown_column_error(schemas[0], name, Some(schemas[1])));
    }
    Ok(found)
}

/// Returns the columns that have these `names`. Each name must be on at least one side.
fn select_columns<'a>(
    schemas: PerSide<&TableSchema>,
    renames: &Renames,
    names: impl Iterator<Item = &'a str>,
) -> Result<ColumnSet> {
    let mut selected = schemas.map(|schema| vec![false; schema.columns.len()]);
    for name in names {
        for (selected, columns) in selected.iter_mut().zip(resolve_name(schemas, renames, name)?) {
            columns.into_iter().for_each(|column| selected[column] = true);
        }
    }
    Ok(selected)
}

/// Like [`select_columns`], but a name that both a renamed pair and another column have selects only the latter.
fn select_ignored_columns(
    schemas: PerSide<&TableSchema>,
    renames: &Renames,
    entries: &[String],
) -> Result<ColumnSet> {
    let find_unrenamed = |name| {
        Side::BOTH.into_iter().flat_map(move |side| {
            let columns = find_columns(schemas[side], name).into_iter();
            columns.filter(move |&column| !renames.contains(side, column)).map(move |column| (side, column))
        })
    };
    let (unrenamed_names, other_names): (Vec<_>, Vec<_>) =
        split_names(entries, &schemas).partition(|&name| find_unrenamed(name).next().is_some());
    let mut selected = select_columns(schemas, renames, other_names.into_iter())?;
    unrenamed_names
        .into_iter()
        .flat_map(find_unrenamed)
        .for_each(|(side, column)| selected[side][column] = true);
    Ok(selected)
}
