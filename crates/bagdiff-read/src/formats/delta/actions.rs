//! The actions of a transaction log as JSON values, in the form in which the kernel visits and transforms them.

use std::ops::Range;
use std::sync::Arc;

use delta_kernel::engine_data::{ListItem, MapItem, StringArrayAccessor, StructList};
use delta_kernel::expressions::{ArrayData, ColumnName, Scalar};
use delta_kernel::schema::{DataType, SchemaRef};
use delta_kernel::{
    EngineData, EvaluationHandler, Expression, ExpressionEvaluator, ExpressionRef, GetData, KernelError,
    KernelResult, PredicateEvaluator, PredicateRef, RowVisitor,
};
use serde_json::Value as Json;

/// Returns the error for an operation that resolving a snapshot does not need.
pub(super) fn refuse<T>(operation: &str) -> KernelResult<T> {
    Err(KernelError::unsupported(format!("reading this table needs {operation}")))
}

pub(super) struct ActionBatch(pub Vec<Json>);

fn get_field<'a>(row: &'a Json, name: &ColumnName) -> &'a Json {
    name.path().iter().fold(row, |value, key| &value[key])
}

impl EngineData for ActionBatch {
    fn visit_rows(&self, column_names: &[ColumnName], visitor: &mut dyn RowVisitor) -> KernelResult<()> {
        let columns: Vec<_> = column_names.iter().map(|name| ActionColumn::new(&self.0, name)).collect();
        let getters: Vec<_> = columns.iter().map(|column| column as &dyn GetData<'_>).collect();
        visitor.visit(self.0.len(), &getters)
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn append_columns(&self, _: SchemaRef, _: Vec<ArrayData>) -> KernelResult<Box<dyn EngineData>> {
        refuse("appended columns")
    }

    fn apply_selection_vector(
        mut self: Box<Self>,
        selection: Vec<bool>,
    ) -> KernelResult<Box<dyn EngineData>> {
        let mut selection = selection.into_iter();
        self.0.retain(|_| selection.next().unwrap_or(true));
        Ok(self)
    }

    fn has_field(&self, name: &ColumnName) -> bool {
        self.0.iter().any(|row| !get_field(row, name).is_null())
    }
}

#[derive(Default)]
struct Strings<'a>(Vec<Option<&'a str>>);

impl StringArrayAccessor for Strings<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn value(&self, index: usize) -> &str {
        self.0[index].unwrap_or_default()
    }

    fn is_valid(&self, index: usize) -> bool {
        self.0[index].is_some()
    }
}

/// One field of each action.
#[derive(Default)]
struct ActionColumn<'a> {
    /// Each value and, for a list or a map of strings, its range in `elements`.
    rows: Vec<(&'a Json, Option<Range<usize>>)>,
    keys: Strings<'a>,
    elements: Strings<'a>,
}

impl<'a> ActionColumn<'a> {
    fn new(rows: &'a [Json], name: &ColumnName) -> Self {
        let mut column = Self::default();
        for value in rows.iter().map(|row| get_field(row, name)) {
            let elements = value.as_array().into_iter().flatten().map(|element| (None, element));
            let entries = value.as_object().into_iter().flatten().map(|(key, value)| (Some(&**key), value));
            let (start, mut has_only_strings) = (column.keys.len(), true);
            for (key, element) in elements.chain(entries) {
                column.keys.0.push(key);
                column.elements.0.push(element.as_str());
                has_only_strings &= element.is_string() || element.is_null();
            }
            column.rows.push((value, has_only_strings.then_some(start..column.keys.len())));
        }
        column
    }

    /// Returns `None` for null. Fails if `convert` does not accept the value.
    fn get<T>(
        &self,
        index: usize,
        name: &str,
        convert: impl FnOnce(&'a Json) -> Option<T>,
    ) -> KernelResult<Option<T>> {
        match self.rows[index].0 {
            Json::Null => Ok(None),
            value => convert(value).map(Some).ok_or_else(|| {
                KernelError::generic(format!(
                    "the field {name} has the unexpected value {:.80}",
                    value.to_string()
                ))
            }),
        }
    }

    fn get_range(&self, index: usize, is_expected_type: bool) -> Option<Range<usize>> {
        self.rows[index].1.clone().filter(|_| is_expected_type)
    }
}

impl<'a> GetData<'a> for ActionColumn<'_> {
    fn get_bool(&'a self, index: usize, name: &str) -> KernelResult<Option<bool>> {
        self.get(index, name, Json::as_bool)
    }

    fn get_int(&'a self, index: usize, name: &str) -> KernelResult<Option<i32>> {
        self.get(index, name, |value| value.as_i64()?.try_into().ok())
    }

    fn get_long(&'a self, index: usize, name: &str) -> KernelResult<Option<i64>> {
        self.get(index, name, Json::as_i64)
    }

    fn get_str(&'a self, index: usize, name: &str) -> KernelResult<Option<&'a str>> {
        self.get(index, name, Json::as_str)
    }

    fn get_list(&'a self, index: usize, name: &str) -> KernelResult<Option<ListItem<'a>>> {
        self.get(index, name, |value| {
            Some(ListItem::new(&self.elements, self.get_range(index, value.is_array())?))
        })
    }

    fn get_map(&'a self, index: usize, name: &str) -> KernelResult<Option<MapItem<'a>>> {
        self.get(index, name, |value| {
            Some(MapItem::new(&self.keys, &self.elements, self.get_range(index, value.is_object())?))
        })
    }

    fn get_struct_list(&'a self, index: usize, name: &str) -> KernelResult<Option<StructList<'a>>> {
        self.get(index, name, |_| None)
    }
}

/// Evaluates the expressions of a scan that has no predicate and no statistics, which only rearrange fields.
pub(super) struct ProjectionHandler;

struct Projection {
    expression: ExpressionRef,
    output_type: DataType,
}

impl EvaluationHandler for ProjectionHandler {
    fn new_expression_evaluator(
        &self,
        _: SchemaRef,
        expression: ExpressionRef,
        output_type: DataType,
    ) -> KernelResult<Arc<dyn ExpressionEvaluator>> {
        Ok(Arc::new(Projection { expression, output_type }))
    }

    fn new_predicate_evaluator(
        &self,
        _: SchemaRef,
        _: PredicateRef,
    ) -> KernelResult<Arc<dyn PredicateEvaluator>> {
        refuse("a predicate")
    }

    fn create_many(&self, _: SchemaRef, _: Vec<Vec<Scalar>>) -> KernelResult<Box<dyn EngineData>> {
        refuse("new actions")
    }
}

impl ExpressionEvaluator for Projection {
    fn evaluate(&self, batch: &dyn EngineData) -> KernelResult<Box<dyn EngineData>> {
        let Some(ActionBatch(rows)) = batch.any_ref().downcast_ref() else { return refuse("another engine") };
        let rows = rows.iter().map(|row| evaluate_expression(&self.expression, &self.output_type, row));
        Ok(Box::new(ActionBatch(rows.collect::<KernelResult<_>>()?)))
    }
}

fn evaluate_expression(expression: &Expression, output_type: &DataType, row: &Json) -> KernelResult<Json> {
    match (expression, output_type) {
        (Expression::Literal(Scalar::Null(_)), _) => Ok(Json::Null),
        (Expression::Column(name), _) => Ok(get_field(row, name).clone()),
        (Expression::Struct(children, None), DataType::Struct(schema))
            if children.len() == schema.num_fields() =>
        {
            let fields = children.iter().zip(schema.fields());
            fields
                .map(|(child, field)| Ok((field.name(), evaluate_expression(child, &field.data_type, row)?)))
                .collect()
        }
        _ => refuse(&format!("the expression {expression}")),
    }
}
