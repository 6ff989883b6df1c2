//! Everything that is decided before a row is read.

mod columns;
pub(crate) mod lookup;
mod predicates;
mod renames;
mod types;

use std::sync::atomic::Ordering::Relaxed;

use bagdiff::compare::{CompareOptions, Counts};
use bagdiff::{Error, PerSide, Result, Side};
use bagdiff_read::{LogicalType, Table, TableSchema, TypeSystem, Value};

use crate::encoding::cell::decode::RecordLayout;
use crate::encoding::cell::{ColumnEncoder, Scratch};
use crate::encoding::delimited::DelimitedEncoding;
use crate::encoding::filter::RowFilter;
use crate::encoding::normalize::{FormatInference, Normalization};
use crate::encoding::source::EncodedSource;
use crate::encoding::sparse::SparseEncoding;
use crate::encoding::{EncodedColumn, EncodingSpec};
use crate::options::{DifferenceLimit, Only, Options};
use crate::tolerance::Tolerances;
pub use columns::{ColumnMapping, ColumnPair};
use renames::Renames;
pub use types::TypeChange;

/// How two tables are compared: which columns pair up, which rows count, and how each column is encoded.
///
/// [`Diff`](crate::Diff) creates and runs one. It is public for distributed execution.
pub struct Plan {
    schemas: PerSide<TableSchema>,
    options: Options,
    columns: ColumnMapping,
    encodings: PerSide<EncodingSpec>,
    /// The loose rules of each column of the encodings.
    rules: Vec<Normalization>,
    tolerances: Tolerances,
    type_changes: Vec<TypeChange>,
}

/// A pair of columns whose dates may have the day or the month first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AmbiguousDates {
    /// The index of the pair in each [`EncodingSpec::columns`].
    pub(crate) position: usize,
    /// The sides on which the data does not determine the order.
    is_ambiguous: PerSide<bool>,
}

impl Plan {
    /// Creates the plan for tables that have these `schemas`.
    ///
    /// # Errors
    ///
    /// If `options` name a column that does not exist, or leave no column to compare.
    pub fn new(schemas: PerSide<&TableSchema>, options: &Options) -> Result<Self> {
        let (mut options, mut own_schemas) = (options.clone(), schemas.map(TableSchema::clone));
        let is_empty = schemas.map(|schema| schema.columns.is_empty());
        for side in Side::BOTH.into_iter().filter(|&side| is_empty[side]) {
            // An input with no header has no rows, and takes the columns of the other.
            let name = schemas[side].name.clone();
            own_schemas[side] =
                TableSchema { name, files: Default::default(), ..schemas[side.other()].clone() };
            Renames::apply_names(&mut own_schemas[side], side, &options.rename);
            options.sides[side].filters.clear();
            if !options.sides[side.other()].key.is_empty() {
                options.sides[side].key.clear();
            }
        }
        let schemas = own_schemas;
        let columns = ColumnMapping::new(schemas.each_ref(), &options)?;
        let mut pairs: Vec<_> = columns.compared.iter().map(|pair| pair.map(Some)).collect();
        let filters = predicates::resolve_predicates(&schemas, &options, &columns, &mut pairs)?;
        let rules = resolve_rules(schemas.each_ref(), &options, &columns, &pairs)?;
        let all_rules = rules.iter().copied().map(Normalization::to_cell_rules).collect();
        let mut delimited =
            DelimitedEncoding::choose(&schemas, &columns.compared, columns.key_count, all_rules);
        // A tool that converts the line terminators of a CSV file converts those inside its fields too.
        let is_untyped = schemas
            .iter()
            .flat_map(|schema| &schema.columns)
            .all(|column| column.type_system == TypeSystem::Untyped);
        let fold_breaks = is_untyped && schemas[0].line_terminator != schemas[1].line_terminator;
        let mut encodings = Side::BOTH.map(|side| {
            let create_column = |(pair, &rules): (&PerSide<Option<usize>>, &Normalization)| {
                let [this, other] =
                    [side, side.other()].map(|side| pair[side].map(|index| &schemas[side].columns[index]));
                let untyped = RowFilter::literal_column();
                let mut encoder = ColumnEncoder::new(
                    this.unwrap_or(&untyped),
                    other.unwrap_or(&untyped),
                    rules,
                    fold_breaks,
                );
                encoder.format_inference.decimal_mark = options.sides[side].read.decimal_mark;
                EncodedColumn { index: pair[side].unwrap_or_default(), encoder }
            };
            let mut projection = vec![false; schemas[side].columns.len()];
            pairs.iter().filter_map(|pair| pair[side]).for_each(|index| projection[index] = true);
            EncodingSpec {
                input_name: schemas[side].name.clone(),
                columns: pairs.iter().zip(&rules).map(create_column).collect(),
                key_count: columns.key_count,
                compared_count: columns.compared.len(),
                projection: projection.contains(&false).then_some(projection),
                filter: filters[side].clone(),
                delimited: delimited[side].take(),
                sparse: None,
                fast_paths: !options.disabled_fast_paths,
            }
        });
        let tolerances = resolve_tolerances(schemas.each_ref(), &options, &columns)?;
        if tolerances.is_empty() && schemas.iter().all(|schema| schema.is_sparse) {
            for (spec, schema) in encodings.iter_mut().zip(&schemas) {
                spec.sparse = Some(SparseEncoding::new(spec, schema.columns.len()));
            }
        }
        let type_changes = types::find_type_changes(schemas.each_ref(), &columns.compared);
        let mut plan = Self { schemas, options, columns, encodings, rules, tolerances, type_changes };
        plan.encode_literals();
        Ok(plan)
    }

    /// Creates an equivalent plan, with the formats that this one has inferred.
    pub(crate) fn replicate(&self) -> Result<Self> {
        let mut plan = Self::new(self.schemas.each_ref(), &self.options)?;
        plan.import_formats(&self.export_formats());
        Ok(plan)
    }

    /// Returns the schema of `side`. An input with no header has the columns of the other.
    pub fn schema(&self, side: Side) -> &TableSchema {
        &self.schemas[side]
    }

    /// Returns the options.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Returns how the columns correspond.
    pub fn columns(&self) -> &ColumnMapping {
        &self.columns
    }

    pub(crate) fn encoding(&self, side: Side) -> &EncodingSpec {
        &self.encodings[side]
    }

    /// Returns an encoding of `side` that has only the compared `pairs`, and no key, filter or loose rule.
    pub(crate) fn create_partial_encoding(&self, side: Side, pairs: &[ColumnPair]) -> EncodingSpec {
        let mut projection = vec![false; self.schemas[side].columns.len()];
        let columns = pairs.iter().map(|pair| {
            let [this, other] = [side, side.other()].map(|side| &self.schemas[side].columns[pair[side]]);
            projection[pair[side]] = true;
            EncodedColumn {
                index: pair[side],
                encoder: ColumnEncoder::new(this, other, Normalization::NONE, false),
            }
        });
        EncodingSpec {
            input_name: self.schemas[side].name.clone(),
            columns: columns.collect(),
            key_count: 0,
            compared_count: pairs.len(),
            projection: Some(projection),
            filter: RowFilter::default(),
            delimited: None,
            sparse: None,
            fast_paths: self.encodings[side].fast_paths,
        }
    }

    pub(crate) fn tolerances(&self) -> &Tolerances {
        &self.tolerances
    }

    /// Returns whether a predicate of either side uses the column at `position` of the encodings.
    pub(crate) fn has_predicate(&self, position: usize) -> bool {
        Side::BOTH.into_iter().any(|side| {
            self.options.sides[side].filters.iter().any(|predicate| {
                let column =
                    self.columns.renames.find_column(self.schemas.each_ref(), side, &predicate.column);
                column.is_ok_and(|column| column == self.encodings[side].columns[position].index)
            })
        })
    }

    /// Returns how the records of both sides are divided into cells.
    pub(crate) fn get_record_layout(&self) -> RecordLayout {
        let delimited = self.encodings[Side::Left].delimited.as_ref();
        delimited.map_or(RecordLayout::Tagged, |encoding| RecordLayout::Delimited(encoding.delimiter))
    }

    /// Returns the records of `table`, which must have the schema of `side`.
    pub fn encode_table<'a>(&'a self, side: Side, table: &'a dyn Table) -> EncodedSource<'a> {
        EncodedSource::from_spec(&self.encodings[side], table)
    }

    /// Returns the compared columns whose types differ, if both inputs are typed.
    pub fn type_changes(&self) -> &[TypeChange] {
        &self.type_changes
    }

    /// Returns whether the schemas make the inputs different, whatever their rows.
    pub fn has_schema_difference(&self) -> bool {
        self.columns.has_unshared_columns() || self.options.strict_types && !self.type_changes.is_empty()
    }

    /// Returns whether the schemas correspond and `counts` has no more differences than `limit`, by default none.
    pub fn accepts_counts(&self, counts: Counts, limit: Option<DifferenceLimit>) -> bool {
        limit.unwrap_or(DifferenceLimit::Rows(0)).allows(counts) && !self.has_schema_difference()
    }

    /// Returns the options for the engine.
    pub fn compare_options(&self) -> CompareOptions {
        CompareOptions {
            keyed: self.columns.key_count > 0,
            key_only: self.columns.values().is_empty(),
            unique: self.options.sides.each_ref().map(|side| side.unique),
            mark_duplicates: self.options.only == Some(Only::Both),
            verify: self.options.verify,
        }
    }

    /// Returns whether null and the empty string are different values in some compared column.
    pub fn distinguishes_null(&self) -> bool {
        let has_nulls =
            |pair: &ColumnPair, side: Side| self.schemas[side].columns[pair[side]].distinguishes_null;
        self.columns.compared.iter().any(|pair| has_nulls(pair, Side::Left) && has_nulls(pair, Side::Right))
    }

    /// Returns whether typed text is compared with values of another type, which it may resemble but never equals.
    pub fn has_mixed_types(&self) -> bool {
        self.columns.compared.iter().any(|pair| {
            let columns = Side::BOTH.map(|side| &self.schemas[side].columns[pair[side]]);
            columns.iter().all(|column| column.type_system != TypeSystem::Untyped)
                && columns[0].data_type.unify(columns[1].data_type) == LogicalType::Mixed
                && columns
                    .iter()
                    .any(|column| matches!(column.data_type, LogicalType::Text | LogicalType::Mixed))
        })
    }

    /// Returns the columns of `side` that do not distinguish null from the empty string, but are compared with
    /// a text column that does.
    pub(crate) fn find_null_candidates(&self, side: Side) -> Vec<usize> {
        let is_candidate = |pair: &&ColumnPair| {
            let [this, other] = [side, side.other()].map(|side| &self.schemas[side].columns[pair[side]]);
            let may_be_text = matches!(
                other.data_type,
                LogicalType::Null | LogicalType::Text | LogicalType::Bytes | LogicalType::Mixed
            );
            this.type_system == TypeSystem::Untyped
                && !this.distinguishes_null
                && other.distinguishes_null
                && may_be_text
        };
        self.columns.compared.iter().filter(is_candidate).map(|pair| pair[side]).collect()
    }

    /// Returns the compared columns in which a left and a right row differ by more than the tolerance.
    pub fn find_changed_columns<'a>(&self, rows: PerSide<&'a [Value<'a>]>) -> Vec<ColumnPair> {
        self.iter_changed_positions(rows, &mut Default::default())
            .map(|position| self.columns().compared[position])
            .collect()
    }

    /// Returns the positions in [`ColumnMapping::compared`] at which a left and a right row differ by more than
    /// the tolerance.
    pub(crate) fn iter_changed_positions<'a>(
        &'a self,
        rows: PerSide<&'a [Value<'a>]>,
        scratch: &'a mut PerSide<Scratch>,
    ) -> impl Iterator<Item = usize> + 'a {
        let [left, right] = self.encodings.each_ref().map(EncodingSpec::compared);
        left.iter().zip(right).enumerate().filter_map(move |(position, (left, right))| {
            let (left_value, right_value) = (&rows[0][left.index], &rows[1][right.index]);
            if left_value.is_identical_to(right_value) && left.encoder.has_same_encoding(&right.encoder) {
                return None;
            }
            let [left_scratch, right_scratch] = &mut *scratch;
            let left_cell = left.encoder.encode_to_scratch(left_value, false, left_scratch);
            let right_cell = right.encoder.encode_to_scratch(right_value, false, right_scratch);
            (left_cell != right_cell && !self.tolerances.matches(position, [left_cell, right_cell]))
                .then_some(position)
        })
    }

    fn iter_inferences(&self) -> impl Iterator<Item = &FormatInference> {
        self.encodings.iter().flat_map(|spec| &spec.columns).map(|column| &column.encoder.format_inference)
    }

    /// Returns what the rows encoded so far show about each column's date order and decimal separator.
    /// The evidence of several processes combines by bitwise or.
    pub fn collect_format_evidence(&self) -> Vec<u8> {
        self.iter_inferences().flat_map(|inference| inference.evidence.load(Relaxed).to_le_bytes()).collect()
    }

    /// Adds `evidence`, and infers each column's date order and decimal separator from all that is known.
    ///
    /// Returns whether an inference changed, so that the rows must be encoded again, and the columns whose date
    /// order is still ambiguous. Those are read day first until [`set_month_first`](Self::set_month_first).
    pub fn resolve_formats(&mut self, evidence: &[u8]) -> (bool, Vec<AmbiguousDates>) {
        for (inference, &flags) in self.iter_inferences().zip(evidence.as_chunks().0) {
            inference.evidence.fetch_or(u64::from_le_bytes(flags), Relaxed);
        }
        let ([left, right], mut has_changed, mut ambiguities) = (&mut self.encodings, false, Vec::new());
        for (position, (left, right)) in left.columns.iter_mut().zip(&mut right.columns).enumerate() {
            let inferences = [left, right].map(|column| &mut column.encoder.format_inference);
            let (is_changed, is_ambiguous) = FormatInference::resolve_pair(inferences);
            has_changed |= is_changed;
            ambiguities
                .extend(is_ambiguous.contains(&true).then_some(AmbiguousDates { position, is_ambiguous }));
        }
        self.encode_literals();
        (has_changed, ambiguities)
    }

    /// Sets the date order of the columns in `ambiguities`.
    pub fn set_month_first(&mut self, ambiguities: &[AmbiguousDates], month_first: bool) {
        for AmbiguousDates { position, is_ambiguous } in ambiguities {
            for side in Side::BOTH.into_iter().filter(|&side| is_ambiguous[side]) {
                self.encodings[side].columns[*position].encoder.format_inference.month_first = month_first;
            }
        }
        self.encode_literals();
    }

    /// Serializes the state of format inference: for each column, its evidence, and then for each whether the month is first.
    pub(crate) fn export_formats(&self) -> Vec<u8> {
        let orders = self.iter_inferences().map(|inference| u8::from(inference.month_first));
        self.collect_format_evidence().into_iter().chain(orders).collect()
    }

    /// Restores what [`export_formats`](Self::export_formats) returned for a plan with the same arguments.
    pub(crate) fn import_formats(&mut self, formats: &[u8]) {
        let (evidence, orders) = formats.split_at(formats.len() / (size_of::<u64>() + 1) * size_of::<u64>());
        self.resolve_formats(evidence);
        for (column, month_first) in self.encodings.iter_mut().flat_map(|spec| &mut spec.columns).zip(orders)
        {
            column.encoder.format_inference.month_first = *month_first != 0;
        }
        self.encode_literals();
    }

    /// Creates the error for a column whose date order must be known, for the given `reason`.
    pub(crate) fn make_ambiguity_error(&self, ambiguity: AmbiguousDates, reason: &str) -> Error {
        let side = if ambiguity.is_ambiguous[Side::Left] { Side::Left } else { Side::Right };
        let name = &self.schemas[side].columns[self.encodings[side].columns[ambiguity.position].index].name;
        let message =
            format!("the dates in the column {name:?} may have the day or the month first, and {reason}");
        Error::input(&self.schemas[side].name, message)
            .with_hint("write them as 2024-03-09, or remove dates from `loose`")
    }

    /// Encodes the values of the predicates, under the formats that are inferred at present.
    fn encode_literals(&mut self) {
        let evidence = self.collect_format_evidence();
        for side in Side::BOTH {
            let mut filter = std::mem::take(&mut self.encodings[side].filter);
            filter.encode_literals(self.encodings.each_ref().map(|spec| &spec.columns[..]), &self.rules);
            self.encodings[side].filter = filter;
        }
        // How the user wrote a value is no evidence of how a column is written.
        self.iter_inferences()
            .zip(evidence.as_chunks().0)
            .for_each(|(inference, &flags)| inference.evidence.store(u64::from_le_bytes(flags), Relaxed));
    }
}

/// Returns the loose rules of each of `pairs`.
fn resolve_rules(
    schemas: PerSide<&TableSchema>,
    options: &Options,
    columns: &ColumnMapping,
    pairs: &[PerSide<Option<usize>>],
) -> Result<Vec<Normalization>> {
    let mut rules = vec![options.loose; pairs.len()];
    for (name, column_rules) in options.column_loose.iter().filter(|_| !pairs.is_empty()) {
        let named = columns.resolve_name(schemas, name)?;
        for (pair, rules) in pairs.iter().zip(&mut rules) {
            if Side::BOTH.iter().any(|&side| pair[side].is_some_and(|column| named[side].contains(&column))) {
                *rules |= *column_rules;
            }
        }
    }
    Ok(rules)
}

fn resolve_tolerances(
    schemas: PerSide<&TableSchema>,
    options: &Options,
    columns: &ColumnMapping,
) -> Result<Tolerances> {
    let get_columns = |pair: &ColumnPair| Side::BOTH.map(|side| &schemas[side].columns[pair[side]]);
    let compared: Vec<_> = columns.compared.iter().map(get_columns).collect();
    Tolerances::new(options, &compared, columns.key_count, |name| {
        let named = columns.resolve_name(schemas, name)?;
        let is_named = |&position: &usize| {
            Side::BOTH.iter().any(|&side| named[side].contains(&columns.compared[position][side]))
        };
        Ok((0..compared.len()).filter(is_named).collect())
    })
}
