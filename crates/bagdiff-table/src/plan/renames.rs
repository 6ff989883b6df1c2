//! The `rename` option: columns that have one name on the left and another on the right.

use bagdiff::{Error, PerSide, Result, Side};
use bagdiff_read::TableSchema;

use super::ColumnPair;
use super::lookup::{find_column, find_columns};
use crate::options::Assignment;

/// The pairs that `rename` declares. Options may refer to such a pair by either name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Renames(pub Vec<ColumnPair>);

impl Renames {
    /// Fails if an assignment names an unknown column, or a column that is already renamed.
    pub fn new(schemas: PerSide<&TableSchema>, assignments: &[Assignment]) -> Result<Self> {
        let mut pairs: Vec<ColumnPair> = Vec::new();
        for assignment in assignments {
            let Some(left_name) = &assignment.name else {
                return Err(Error::invalid_option("rename", format!("must be LEFT=RIGHT, got {assignment}")));
            };
            let pair = [find_column(schemas[0], left_name)?, find_column(schemas[1], &assignment.value)?];
            let is_taken =
                |side: &Side| pairs.iter().any(|other| *other != pair && other[*side] == pair[*side]);
            if let Some(side) = Side::BOTH.into_iter().find(is_taken) {
                let name = &schemas[side].columns[pair[side]].name;
                let message = format!("pairs the {} column {name:?} with two columns", side.name());
                return Err(Error::invalid_option("rename", message));
            } else if !pairs.contains(&pair) {
                pairs.push(pair);
            }
        }
        Ok(Self(pairs))
    }

    /// Gives the columns of `schema`, a copy of the other side's, the names that `assignments` expect on `side`.
    pub fn apply_names(schema: &mut TableSchema, side: Side, assignments: &[Assignment]) {
        let original = schema.clone();
        for names in assignments.iter().filter_map(|entry| Some([entry.name.as_ref()?, &entry.value])) {
            for index in find_columns(&original, names[side.other()]) {
                schema.columns[index].name.clone_from(names[side]);
            }
        }
    }

    pub fn contains(&self, side: Side, column: usize) -> bool {
        self.0.iter().any(|pair| pair[side] == column)
    }

    /// Returns the pair that has this `name` on the left or else on the right.
    pub fn find_pair(&self, schemas: PerSide<&TableSchema>, name: &str) -> Option<ColumnPair> {
        Side::BOTH.into_iter().filter(|_| !self.0.is_empty()).find_map(|side| {
            let columns = find_columns(schemas[side], name);
            self.0.iter().copied().find(|pair| columns.contains(&pair[side]))
        })
    }

    /// Returns the only column of `side` that `name` refers to.
    pub fn find_column(&self, schemas: PerSide<&TableSchema>, side: Side, name: &str) -> Result<usize> {
        self.find_pair(schemas, name).map_or_else(|| find_column(schemas[side], name), |pair| Ok(pair[side]))
    }
}
