//! Selects rows by the encodings of their cells, so that cells which compare equal are selected alike.

use bagdiff::{PerSide, Side};
use bagdiff_read::{ArrowBatch, Column, LogicalType, PaddedBytes, TypeSystem, Value};

use super::EncodedColumn;
use super::cell::{ColumnEncoder, Scratch};
use super::normalize::Normalization;

/// The predicates on one column.
#[derive(Clone, Default)]
struct ColumnPredicate {
    /// The index of the column in [`EncodingSpec::columns`](super::EncodingSpec::columns).
    position: usize,
    /// The column on each side that has it.
    pair: PerSide<Option<Column>>,
    /// Each value as the user wrote it, and whether its predicate is negated.
    literals: Vec<(String, bool)>,
    included_cells: Vec<Vec<u8>>,
    excluded_cells: Vec<Vec<u8>>,
}

/// The predicates of one side.
#[derive(Clone, Default)]
pub(crate) struct RowFilter(Vec<ColumnPredicate>);

impl RowFilter {
    /// Returns the column that a value in an option belongs to: untyped text, like a CSV field.
    pub fn literal_column() -> Column {
        Column::new("", LogicalType::Text, TypeSystem::Untyped)
    }

    /// Adds a predicate on the column at `position`. It takes effect with the next `encode_literals`.
    pub fn add_predicate(
        &mut self,
        position: usize,
        pair: PerSide<Option<&Column>>,
        literal: &str,
        is_negated: bool,
    ) {
        let index = self.0.iter().position(|predicate| predicate.position == position).unwrap_or_else(|| {
            self.0.push(ColumnPredicate {
                position,
                pair: pair.map(Option::<&_>::cloned),
                ..Default::default()
            });
            self.0.len() - 1
        });
        self.0[index].literals.push((literal.into(), is_negated));
    }

    /// Computes the cells that each literal stands for, given the `columns` of both sides and their `rules`.
    pub fn encode_literals(&mut self, columns: PerSide<&[EncodedColumn]>, rules: &[Normalization]) {
        for predicate in &mut self.0 {
            let rules = rules[predicate.position];
            let (mut included_cells, mut excluded_cells) = (Vec::new(), Vec::new());
            for (literal, is_negated) in &predicate.literals {
                let cells = if *is_negated { &mut excluded_cells } else { &mut included_cells };
                for side in Side::BOTH {
                    let encoder = &columns[side][predicate.position].encoder;
                    cells.extend(
                        predicate.pair[side]
                            .iter()
                            .flat_map(|column| encode_literal(literal, column, encoder, rules)),
                    );
                }
            }
            for cells in [&mut included_cells, &mut excluded_cells] {
                cells.sort_unstable();
                cells.dedup();
            }
            (predicate.included_cells, predicate.excluded_cells) = (included_cells, excluded_cells);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether the row whose values `get_value` returns, by column index, satisfies every predicate.
    #[inline(always)]
    pub fn accepts<'v>(
        &self,
        columns: &[EncodedColumn],
        get_value: impl Fn(usize) -> Value<'v>,
        is_nfc: bool,
        scratch: &mut Scratch,
    ) -> bool {
        self.0.iter().all(|predicate| {
            let column = &columns[predicate.position];
            predicate.accepts(column.encoder.encode_to_scratch(&get_value(column.index), is_nfc, scratch))
        })
    }

    /// Removes from `row_indices` the rows of `batch` that do not satisfy every predicate.
    pub fn retain_rows(
        &self,
        columns: &[EncodedColumn],
        batch: &ArrowBatch<'_>,
        row_indices: &mut Vec<usize>,
        scratch: &mut Scratch,
    ) {
        for predicate in &self.0 {
            let (column, mut accepted) =
                (&columns[predicate.position], Vec::with_capacity(row_indices.len()));
            batch.visit_column(column.index, row_indices, |offset, value| {
                let cell = column.encoder.encode_to_scratch(&value, false, scratch);
                accepted.extend(predicate.accepts(cell).then_some(row_indices[offset]));
            });
            *row_indices = accepted;
        }
    }
}

impl ColumnPredicate {
    fn accepts(&self, cell: &[u8]) -> bool {
        let is_in = |cells: &[Vec<u8>]| cells.iter().any(|candidate| candidate == cell);
        (self.included_cells.is_empty() || is_in(&self.included_cells)) && !is_in(&self.excluded_cells)
    }
}

/// Returns the cells that `encoder` gives to the values of `column` which `literal` spells.
fn encode_literal(
    literal: &str,
    column: &Column,
    encoder: &ColumnEncoder,
    rules: Normalization,
) -> Vec<Vec<u8>> {
    let encode =
        |encoder: &ColumnEncoder, value| Scratch::default().encode_reference(encoder, &value, false).to_vec();
    let mut cells = vec![encode(encoder, Value::text(literal))];
    cells.extend(literal.is_empty().then(|| encode(encoder, Value::Null)));
    let data_types = match column.data_type {
        LogicalType::Text => Vec::new(),
        LogicalType::Mixed => vec![LogicalType::Number, LogicalType::Bool, LogicalType::Temporal],
        data_type => vec![data_type],
    };
    for data_type in data_types {
        let typed_column = Column { data_type, ..column.clone() };
        let parser = ColumnEncoder::new(&RowFilter::literal_column(), &typed_column, rules, false);
        cells.push(encode(&parser, Value::text(literal)));
    }
    let bytes = Value::Bytes(PaddedBytes::new(literal.as_bytes()));
    cells.extend((column.data_type == LogicalType::Bytes).then(|| encode(encoder, bytes)));
    cells
}
