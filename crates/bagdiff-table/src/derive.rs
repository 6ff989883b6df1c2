//! Computed columns: a [`Table`] that replaces some columns of another with a function of them.

use std::io::Write;
use std::ops::Range;

use bagdiff::{Error, ErrorHint, Resources, Result, Side, SizeEstimate};
use bagdiff_read::{
    Column, LogicalType, PaddedBytes, Row, Table, TableReader, TableSchema, Value, ValueBatch,
    ValueBatchCallback,
};

use crate::encoding::normalize::Normalization;
use crate::fixed_point::{FixedPoint, NumberReader, make_row_error};
use crate::options::{Assignment, Options};
use crate::plan::lookup::{find_column, find_columns};

enum Expression {
    /// The columns, joined by one space.
    Concat(Vec<usize>),
    /// The first column, or else zero, minus the second.
    Subtract(Option<NumberReader>, NumberReader),
}

struct DerivedTable {
    source: Box<dyn Table>,
    name: String,
    expression: Expression,
    /// Some operand has a currency symbol, so the results are text that keeps it.
    has_currency: bool,
    schema: TableSchema,
    /// The source column of each column, or `None` for the derived one.
    source_columns: Vec<Option<usize>>,
}

/// Returns `table` with the columns that the `derive` option of `side` defines, in order.
///
/// # Errors
///
/// If an expression is malformed or names an unknown column, or if its name is that of another column.
pub(crate) fn derive_columns(
    mut table: Box<dyn Table>,
    options: &Options,
    side: Side,
    resources: &Resources,
) -> Result<Box<dyn Table>> {
    for assignment in &options.sides[side].derive {
        let Assignment { name: Some(name), value } = assignment else {
            return Err(make_syntax_error(assignment));
        };
        if table.schema().columns.is_empty() {
            continue;
        }
        let (rules, decimal_mark) = (options.get_column_rules(name), options.sides[side].read.decimal_mark);
        let mut expression = parse_expression(table.schema(), assignment, value.trim(), rules, decimal_mark);
        // An operand may be a JSON field that first occurs late in its file.
        if expression.is_err() && table.infer_full_schema(resources)? {
            expression = parse_expression(table.schema(), assignment, value.trim(), rules, decimal_mark);
        }
        let expression =
            expression.map_err(|error| match options.sides[side.other()].derive.contains(assignment) {
                true if matches!(error, Error::Input { .. }) => error.with_hint(ErrorHint::new(
                    "to derive it on the other side alone, use `{}_derive`",
                    [side.other().name()],
                )),
                _ => error,
            })?;
        let (schema, name) = (table.schema().clone(), name.trim().to_owned());
        let mut derived = DerivedTable {
            source: table,
            name,
            expression,
            has_currency: false,
            schema,
            source_columns: Vec::new(),
        };
        match derived.infer_number_formats(resources) {
            Err(Error::SchemaMismatch { .. }) if derived.source.infer_full_schema(resources)? => {
                derived.infer_number_formats(resources)
            }
            result => result,
        }?;
        derived.update_schema()?;
        table = Box::new(derived);
    }
    Ok(table)
}

fn make_syntax_error(assignment: &Assignment) -> Error {
    let message =
        format!("must be NAME=concat(A,B,…), NAME=A-B or NAME=-A, got {:?}", assignment.to_string());
    Error::invalid_option("derive", message)
}

fn parse_expression(
    schema: &TableSchema,
    assignment: &Assignment,
    text: &str,
    rules: Normalization,
    decimal_mark: Option<char>,
) -> Result<Expression> {
    let open_reader = |name: &str| {
        Ok::<_, Error>(NumberReader::new(schema, find_column(schema, name.trim())?, rules, decimal_mark))
    };
    if let Some(arguments) = text.strip_prefix("concat(").and_then(|rest| rest.strip_suffix(')')) {
        let columns = arguments.split(',').map(|name| find_column(schema, name.trim()));
        return columns.collect::<Result<_>>().map(Expression::Concat);
    }
    // A name may contain a hyphen, so the operator is the one that has a column on both sides.
    let operand_pairs = text.match_indices('-').map(|(index, _)| (text[..index].trim(), &text[index + 1..]));
    let expressions = operand_pairs.map(|(left, right)| {
        Ok(Expression::Subtract(
            (!left.is_empty()).then(|| open_reader(left)).transpose()?,
            open_reader(right)?,
        ))
    });
    let (mut valid, mut invalid): (Vec<Result<_>>, Vec<_>) = expressions.partition(Result::is_ok);
    match valid.len() {
        0 => invalid.pop().unwrap_or_else(|| Err(make_syntax_error(assignment))),
        1 => valid.remove(0),
        count => {
            Err(Error::invalid_option("derive", format!("{text:?} names {count} different pairs of columns")))
        }
    }
}

impl DerivedTable {
    /// Reads the operands once if their decimal marks or currency symbols must be inferred.
    fn infer_number_formats(&mut self, resources: &Resources) -> Result<()> {
        let Expression::Subtract(left, right) = &mut self.expression else { return Ok(()) };
        if !right.needs_inference() {
            return Ok(());
        }
        let (schema, mut reader, mut split_index) = (self.source.schema(), self.source.open_reader(), 0);
        let mut on_batch = |batch: &ValueBatch<'_>| {
            for row in batch.iter() {
                for operand in left.iter().chain([&*right]) {
                    let amount = operand.read(schema, &row, "a derived column")?;
                    self.has_currency |= amount.is_some_and(|(_, currency)| !currency.is_empty());
                }
            }
            resources.progress.check_cancelled()
        };
        while reader.read(split_index, None, &mut on_batch)? {
            split_index += 1;
        }
        NumberReader::resolve_formats([left.as_mut(), Some(right)]);
        Ok(())
    }

    /// Sets `schema` and `source_columns` from the schema of the source. The derived column takes the position of
    /// the first operand.
    fn update_schema(&mut self) -> Result<()> {
        let source = self.source.schema();
        let (operands, data_type) = match &self.expression {
            Expression::Concat(columns) => (columns.clone(), LogicalType::Text),
            Expression::Subtract(left, right) => (
                left.iter().chain([right]).map(|reader| reader.column_index).collect(),
                if self.has_currency { LogicalType::Text } else { LogicalType::Number },
            ),
        };
        if find_columns(source, &self.name).iter().any(|index| !operands.contains(index)) {
            let message = format!("the derived column {:?} has the name of another column", self.name);
            return Err(Error::input(&source.name, message).with_hint("choose another name in `derive`"));
        }
        let first_operand = operands.iter().min().copied().unwrap_or_default();
        let derived = Column {
            distinguishes_null: false,
            ..Column::new(&*self.name, data_type, source.columns[first_operand].type_system)
        };
        let kept =
            (0..source.columns.len()).filter(|index| *index == first_operand || !operands.contains(index));
        self.source_columns = kept.map(|index| (index != first_operand).then_some(index)).collect();
        let get_column =
            |index: &Option<usize>| index.map_or(&derived, |index| &source.columns[index]).clone();
        let columns = self.source_columns.iter().map(get_column).collect();
        self.schema = TableSchema { columns, delimiter: None, ..source.clone() };
        Ok(())
    }

    /// Appends the text of the derived value of `row`, which is empty for null.
    fn write_value(&self, row: &Row<'_>, out: &mut Vec<u8>) -> Result<()> {
        let (schema, start) = (self.source.schema(), out.len());
        match &self.expression {
            Expression::Concat(columns) => {
                for value in columns.iter().map(|&index| &row.values[index]).filter(|value| !value.is_blank())
                {
                    out.extend((out.len() > start).then_some(b' '));
                    value.write_text(out);
                }
            }
            Expression::Subtract(left, right) => {
                let read = |reader: &NumberReader| reader.read(schema, row, "a derived column");
                let (minuend, subtrahend) = (left.as_ref().map(read).transpose()?, read(right)?);
                if minuend.is_none() && subtrahend.is_none() {
                    return Ok(());
                }
                let [(minuend, first), (subtrahend, second)] =
                    [minuend.flatten(), subtrahend].map(Option::unwrap_or_default);
                let make_error = |reason| make_row_error(schema, row, format!("{:?} {reason}", self.name));
                if first != second && !first.is_empty() && !second.is_empty() {
                    return Err(make_error(format!("would subtract {second} from {first}")));
                }
                let FixedPoint { units, scale } =
                    minuend.checked_sub(subtrahend).ok_or_else(|| make_error("exceeds 38 digits".into()))?;
                out.extend((units < 0).then_some(b'-'));
                out.extend_from_slice(first.max(second).as_bytes());
                match i64::try_from(units.unsigned_abs()) {
                    Ok(units) => Value::Decimal(units, scale).write_text(out),
                    Err(_) => drop(write!(out, "{}", FixedPoint { units: units.saturating_abs(), scale })),
                }
            }
        }
        Ok(())
    }
}

impl Table for DerivedTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.source.estimate_size()
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(DerivedReader {
            table: self,
            reader: self.source.open_reader(),
            text: Vec::new(),
            ranges: Vec::new(),
        })
    }

    fn estimate_reader_memory(&self) -> usize {
        self.source.estimate_reader_memory()
    }

    fn list_notes(&self) -> Vec<String> {
        self.source.list_notes()
    }

    fn infer_null_columns(&mut self, columns: &[usize], resources: &Resources) -> Result<bool> {
        let columns: Vec<_> = columns.iter().filter_map(|&index| self.source_columns[index]).collect();
        let has_changed = self.source.infer_null_columns(&columns, resources)?;
        self.update_schema().map(|()| has_changed)
    }

    fn infer_full_schema(&mut self, resources: &Resources) -> Result<bool> {
        // New fields follow the known ones, so the operands keep their indices.
        let has_changed = self.source.infer_full_schema(resources)?;
        self.update_schema().map(|()| has_changed)
    }
}

struct DerivedReader<'a> {
    table: &'a DerivedTable,
    reader: Box<dyn TableReader + 'a>,
    /// The derived values of one batch, and the range of each.
    text: Vec<u8>,
    ranges: Vec<Range<usize>>,
}

impl TableReader for DerivedReader<'_> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        let Self { table, reader, text, ranges } = self;
        let is_number = matches!(table.expression, Expression::Subtract(..)) && !table.has_currency;
        reader.read(split_index, rows, &mut |batch| {
            text.clear();
            ranges.clear();
            for row in batch.iter() {
                let start = text.len();
                table.write_value(&row, text)?;
                ranges.push(start..text.len());
            }
            let file_index = batch.iter().next().map_or(0, |row| row.file_index);
            let mut derived_batch = ValueBatch::new(file_index, table.source_columns.len(), batch.is_nfc);
            for (row, range) in batch.iter().zip(&*ranges) {
                let bytes = PaddedBytes::from_range(text, range.start, range.end);
                let derived = match is_number {
                    true if range.is_empty() => Value::Null,
                    true => Value::Number(bytes),
                    false => Value::Text(bytes),
                };
                let values =
                    table.source_columns.iter().map(|index| index.map_or(derived, |index| row.values[index]));
                derived_batch.push_row(row.index, row.line, values, on_batch)?;
            }
            derived_batch.flush(on_batch)
        })
    }
}
