//! SQL statements that change a table. They are only formatted, never run.

mod cast;
mod literal;

use std::sync::Arc;

use bagdiff::{Error, Resources, Result};
use bagdiff_read::{Column, LogicalType, Value};
use bumpalo::Bump;
use cast::Cast;
use literal::format_literal;

use crate::dialect::{TableName, join_balanced};
use crate::driver::{CancelToken, Relation, SideEffect, TableKind, TypeClass};
use crate::session::Session;
use crate::table::Conversion;
use crate::{DatabaseLocation, Dialect};

/// The names of SQLite's row ID. A column may have any of them.
const ROWID_NAMES: [&str; 3] = ["rowid", "_rowid_", "oid"];

impl Dialect {
    /// Returns the statements that begin a patch's transaction, and fix the settings that its literals depend on.
    pub fn get_patch_prologue(self) -> &'static str {
        match self {
            Self::Postgres => {
                "BEGIN;\nSET LOCAL client_encoding = 'UTF8';\nSET LOCAL IntervalStyle = postgres;\n\
                 SET LOCAL extra_float_digits = 3;\nSET LOCAL row_security = off;\nSET CONSTRAINTS ALL DEFERRED;\n"
            }
            Self::Mysql => {
                "SET NAMES utf8mb4, time_zone = '+00:00',\n    \
                 sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';\nSTART TRANSACTION;\n"
            }
            Self::Sqlite => "BEGIN;\nPRAGMA defer_foreign_keys = ON;\n",
        }
    }
}

/// A table for which statements can be formatted; see [`DatabaseTable::patch_target`](crate::DatabaseTable::patch_target).
///
/// A statement finds its row by the primary key or else by all of its values, and affects only one copy of it.
#[derive(Clone, Debug)]
pub struct PatchTarget {
    pub(crate) name: String,
    pub(crate) location: DatabaseLocation,
    pub(crate) table: TableName,
    pub(crate) kind: TableKind,
    pub(crate) relation: Arc<Relation>,
    pub(crate) conversions: Vec<(usize, Conversion)>,
    pub(crate) has_unread_columns: bool,
}

/// The value that a column would hold after an assignment.
#[derive(Clone, Copy, Debug, Default)]
pub struct StoredValue<'a> {
    stored: Value<'a>,
    /// The value as a later comparison would read it.
    pub as_read: Value<'a>,
}

impl PatchTarget {
    /// Returns the dialect of the statements.
    pub fn dialect(&self) -> Dialect {
        self.location.dialect()
    }

    /// Returns the database of the table.
    pub fn location(&self) -> &DatabaseLocation {
        &self.location
    }

    /// Returns the name of the table, without its schema.
    pub fn table_name(&self) -> &str {
        &self.table.name
    }

    /// Returns whether the rows that were read have all columns of the table.
    pub fn has_all_columns(&self) -> bool {
        !self.has_unread_columns
    }

    /// Returns whether the server computes the column at `index`, so that no statement can assign it.
    pub fn is_generated(&self, index: usize) -> bool {
        self.relation.columns[index].is_generated
    }

    /// Creates the error for a patch that is refused for this `reason`.
    pub fn make_refusal(&self, reason: impl std::fmt::Display) -> Error {
        Error::input(&self.name, format!("cannot write a SQL patch: {reason}"))
    }

    /// Connects again to check that statements have only their stated effect, and returns the names of the tables
    /// that have a foreign key to this one.
    ///
    /// # Errors
    /// Fails for a view, a trigger that can change the written rows, an engine without transactions or, if the
    /// patch `deletes_rows`, a foreign key that cascades.
    pub fn check_side_effects(&self, deletes_rows: bool, resources: &Resources) -> Result<Vec<String>> {
        if self.kind == TableKind::Derived {
            return Err(
                self.make_refusal("it is a view, a foreign or virtual table, or inherited by other tables")
            );
        } else if self.dialect() == Dialect::Sqlite && self.find_rowid_name().is_none() {
            return Err(self.make_refusal("its columns hide every name of the rowid"));
        }
        let token = CancelToken::new(&resources.progress);
        let session = Session::connect(&self.location, &token)?;
        let mut child_tables = Vec::new();
        for side_effect in
            session.run(&self.name, &token, |connection| connection.list_side_effects(&self.table))?
        {
            return Err(self.make_refusal(match side_effect {
                SideEffect::Trigger(name) => format!("the trigger or rule {name:?} could change the written rows"),
                SideEffect::NoTransactions(engine) => format!("its engine, {engine}, cannot roll back a failed patch"),
                SideEffect::ForeignKey { child_table, cascades: true } if deletes_rows => {
                    format!("deleting its rows would delete or change rows of {child_table:?} through a foreign key")
                }
                SideEffect::ForeignKey { child_table, .. } => {
                    child_tables.push(child_table);
                    continue;
                }
            }));
        }
        Ok(child_tables)
    }

    /// Returns what the column at `index` would hold if it were assigned `value`, from the column `source` of
    /// another input, or `None` if the server would reject or alter it. The caller must check that the result
    /// equals `value`.
    pub fn cast_value<'a>(
        &self,
        index: usize,
        value: Value<'a>,
        source: &Column,
        arena: &'a Bump,
    ) -> Option<StoredValue<'a>> {
        let stored = Cast { dialect: self.dialect(), source, target: &self.relation.columns[index] }
            .apply(value, arena)?;
        // The server may replace null in a primary key with a new number.
        if matches!(stored, Value::Null) && self.relation.primary_key.contains(&index) {
            return None;
        }
        let conversion = self.conversions.iter().find(|(converted_index, _)| *converted_index == index);
        Some(StoredValue {
            stored,
            as_read: conversion.map_or(stored, |(_, conversion)| conversion.apply(stored)),
        })
    }

    /// Formats the statement that inserts a row. Each assignment has a column index and its value.
    pub fn format_insert(&self, assignments: &[(usize, StoredValue<'_>)]) -> String {
        let (names, literals): (Vec<_>, Vec<_>) =
            assignments.iter().map(|(index, value)| self.format_operands(*index, &value.stored)).unzip();
        // This clause lets a row set an identity column, and has no effect without one.
        let clause = if self.dialect() == Dialect::Postgres { " OVERRIDING SYSTEM VALUE" } else { "" };
        format!(
            "INSERT INTO {} ({}){clause} VALUES ({});\n",
            self.quote_table(),
            names.join(", "),
            literals.join(", ")
        )
    }

    /// Formats the statement that changes one copy of `row`.
    pub fn format_update(&self, row: &[Value<'_>], assignments: &[(usize, StoredValue<'_>)]) -> String {
        let mut operands: Vec<_> =
            assignments.iter().map(|(index, value)| self.format_operands(*index, &value.stored)).collect();
        for (index, column) in self.relation.columns.iter().enumerate() {
            if column.is_auto_updated && assignments.iter().all(|(assigned, _)| *assigned != index) {
                operands.push(self.format_operands(index, &row[index]));
            }
        }
        let assignments: Vec<_> =
            operands.iter().map(|(name, literal)| format!("{name} = {literal}")).collect();
        format!(
            "UPDATE {} SET {} WHERE {};\n",
            self.quote_table(),
            assignments.join(", "),
            self.format_row_filter(row)
        )
    }

    /// Formats the statement that deletes one copy of `row`.
    pub fn format_delete(&self, row: &[Value<'_>]) -> String {
        format!("DELETE FROM {} WHERE {};\n", self.quote_table(), self.format_row_filter(row))
    }

    fn quote_table(&self) -> String {
        self.dialect().quote_table(&self.table)
    }

    /// Returns the quoted name of the column at `index`, and the literal for `value`.
    fn format_operands(&self, index: usize, value: &Value<'_>) -> (String, String) {
        let (dialect, column) = (self.dialect(), &self.relation.columns[index]);
        (dialect.quote_identifier(&column.column.name), format_literal(dialect, column, value))
    }

    fn find_rowid_name(&self) -> Option<&'static str> {
        let columns = &self.relation.columns;
        ROWID_NAMES
            .into_iter()
            .find(|name| !columns.iter().any(|column| column.column.name.eq_ignore_ascii_case(name)))
    }

    /// Returns what follows `WHERE` to select one copy of `row`.
    fn format_row_filter(&self, row: &[Value<'_>]) -> String {
        // SQLite's primary keys may have null, and more than once.
        let key = &self.relation.primary_key;
        let is_unique = !key.is_empty() && key.iter().all(|&index| !matches!(row[index], Value::Null));
        let indices = if is_unique { key.clone() } else { (0..row.len()).collect() };
        let conditions: Vec<_> =
            indices.into_iter().map(|index| self.format_condition(index, &row[index], is_unique)).collect();
        let condition = join_balanced(&conditions, " AND ");
        let row_id = match self.dialect() {
            _ if is_unique => return condition,
            Dialect::Mysql => return format!("{condition} LIMIT 1"),
            Dialect::Postgres if self.kind == TableKind::Partitioned => "tableoid, ctid",
            Dialect::Postgres => "ctid",
            Dialect::Sqlite => self.find_rowid_name().unwrap_or_default(),
        };
        format!("({row_id}) = (SELECT {row_id} FROM {} WHERE {condition} LIMIT 1)", self.quote_table())
    }

    /// Returns the condition that the column at `index` has `value`. Unless the column `is_unique` under its own
    /// equality, neither a collation nor a type's equality may admit other values.
    fn format_condition(&self, index: usize, value: &Value<'_>, is_unique: bool) -> String {
        use LogicalType::*;
        let (column, (name, literal)) = (&self.relation.columns[index], self.format_operands(index, value));
        let is_compared_as_text = !is_unique && matches!(column.column.data_type, Text | Nested | Interval);
        match (self.dialect(), value) {
            // A composite value whose fields are all null also satisfies `IS NULL`.
            (Dialect::Postgres, Value::Null) if column.class == TypeClass::TextForm => {
                format!("CAST({name} AS text) IS NULL")
            }

            (_, Value::Null) => format!("{name} IS NULL"),
            (Dialect::Postgres, _) if is_compared_as_text => {
                format!(
                    "CAST({name} AS text) COLLATE \"C\" = CAST(CAST({literal} AS {}) AS text)",
                    column.type_name
                )
            }
            (Dialect::Mysql, _) if is_compared_as_text && column.class != TypeClass::Bits => {
                format!("CAST(CONVERT({name} USING utf8mb4) AS BINARY) = CAST({literal} AS BINARY)")
            }
            // The collation of a primary key may differ from that of its column.
            (Dialect::Sqlite, Value::Text(_)) => format!("{name} COLLATE BINARY = {literal}"),
            _ => format!("{name} = {literal}"),
        }
    }
}
