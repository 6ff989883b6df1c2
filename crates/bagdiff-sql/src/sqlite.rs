//! The SQLite driver.

use bagdiff_read::{LogicalType, SourceType, Value};
use bumpalo::Bump;
use rusqlite::types::ValueRef;
use rusqlite::{OpenFlags, OptionalExtension};

use crate::dialect::TableName;
use crate::driver::{
    Affinity, ByteCursor, CancelToken, Connection, DriverError, DriverResult, Relation, RowDecoder, RowSink,
    RowSource, SideEffect, SourceColumn, TableKind, TypeClass, make_not_a_query_error,
};
use crate::{DatabaseLocation, Dialect};

/// The number of virtual machine instructions between two checks for cancellation.
const CANCEL_CHECK_INTERVAL: i32 = 50_000;

// A spooled value is a tag, then 8 bytes for a number, or a 32-bit length and the content for a string.
const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const BLOB: u8 = 4;

struct SqliteConnection(rusqlite::Connection);

impl From<rusqlite::Error> for DriverError {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            rusqlite::Error::MultipleStatement => make_not_a_query_error(),
            rusqlite::Error::SqlInputError { msg, .. } => Self::Rejected(msg),
            error => Self::Rejected(error.to_string()),
        }
    }
}

pub(crate) fn connect(location: &DatabaseLocation) -> DriverResult<Box<dyn Connection>> {
    // SQLite would take a relative path that starts with `file:` for a URI, and does not say why a file is missing.
    let path = std::path::absolute(location.path().expect("a SQLite location has a path"))?;
    path.metadata()?;
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = rusqlite::Connection::open_with_flags(path, flags)?;
    // A quoted name that is not a column must be an error, not a string.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.execute_batch("PRAGMA query_only = ON; BEGIN")?;
    // The snapshot begins with the first read.
    connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
    Ok(Box::new(SqliteConnection(connection)))
}

/// Applies the rules of <https://sqlite.org/datatype3.html#determination_of_column_affinity>.
fn make_column(name: &str, declared_type: &str) -> SourceColumn {
    let type_name = declared_type.to_ascii_uppercase();
    let contains_any = |parts: &[&str]| parts.iter().any(|part| type_name.contains(part));
    let (affinity, data_type, source_type) = match type_name.as_str() {
        _ if contains_any(&["INT"]) => {
            (Affinity::Numeric, LogicalType::Number, Some(SourceType::Integer { bits: 64, is_signed: true }))
        }
        _ if contains_any(&["CHAR", "CLOB", "TEXT"]) => (Affinity::Text, LogicalType::Text, None),
        _ if contains_any(&["BLOB"]) => (Affinity::Blob, LogicalType::Bytes, None),
        "" => (Affinity::Blob, LogicalType::Mixed, None),
        "ANY" => (Affinity::Numeric, LogicalType::Mixed, None),
        _ if contains_any(&["REAL", "FLOA", "DOUB"]) => (Affinity::Real, LogicalType::Float64, None),
        _ => (Affinity::Numeric, LogicalType::Number, None),
    };
    SourceColumn {
        type_name,
        class: TypeClass::Dynamic(affinity),
        ..SourceColumn::new(name, data_type, source_type)
    }
}

impl Connection for SqliteConnection {
    fn set_cancel_token(&mut self, token: &CancelToken) -> DriverResult<()> {
        let token = token.clone();
        Ok(self.0.progress_handler(CANCEL_CHECK_INTERVAL, Some(move || token.is_cancelled()))?)
    }

    fn list_tables(&mut self) -> DriverResult<Vec<TableName>> {
        let sql = r"SELECT name FROM pragma_table_list
            WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'";
        let mut statement = self.0.prepare(sql)?;
        let tables = statement.query_map([], |row| Ok(TableName { schema: None, name: row.get(0)? }))?;
        Ok(tables.collect::<Result<_, _>>()?)
    }

    fn describe_table(&mut self, table: &TableName) -> DriverResult<Option<Relation>> {
        let sql = "SELECT name, type = 'table' FROM pragma_table_list(?1) WHERE schema = lower(?2)";
        let parameters = [&table.name, table.schema.as_deref().unwrap_or("main")];
        let found = self.0.query_row(sql, parameters, |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
        let Some((name, is_ordinary)) = found else { return Ok(None) };
        let table = TableName { schema: None, name };

        // `hidden` is 1 for a hidden column of a virtual table, and 2 or 3 for a generated column.
        let sql =
            "SELECT name, type, pk, hidden > 1 FROM pragma_table_xinfo(?1) WHERE hidden <> 1 ORDER BY cid";
        let (mut statement, mut columns, mut key_positions) = (self.0.prepare(sql)?, Vec::new(), Vec::new());
        let mut rows = statement.query([&table.name])?;
        while let Some(row) = rows.next()? {
            let (name, declared_type, key_position): (String, String, i64) =
                (row.get(0)?, row.get(1)?, row.get(2)?);
            key_positions.extend((key_position > 0).then_some((key_position, columns.len())));
            columns.push(SourceColumn { is_generated: row.get(3)?, ..make_column(&name, &declared_type) });
        }
        key_positions.sort_unstable();

        // A table without a rowid has no cheap estimate.
        let quoted = Dialect::Sqlite.quote_table(&table);
        let sql = format!("SELECT (SELECT max(_rowid_) FROM {quoted}) - (SELECT min(_rowid_) FROM {quoted})");
        let rowid_span =
            if is_ordinary { self.0.query_row(&sql, [], |row| row.get::<_, u32>(0)).ok() } else { None };
        Ok(Some(Relation {
            source: RowSource::Table(
                table,
                if is_ordinary { TableKind::Ordinary } else { TableKind::Derived },
            ),
            columns,
            primary_key: key_positions.into_iter().map(|(_, index)| index).collect(),
            // Sparse rowids would overestimate without limit.
            estimated_row_count: rowid_span.filter(|&span| span < 1 << 28).map(u64::from),
        }))
    }

    fn describe_query(&mut self, sql: &str) -> DriverResult<Relation> {
        let statement = self.0.prepare(sql)?;
        if !statement.readonly() {
            return Err(make_not_a_query_error());
        }
        let columns =
            statement.columns().map(|column| make_column(column.name(), column.decl_type().unwrap_or("")));
        Relation::from_query(sql, columns.collect())
    }

    fn stream_rows(&mut self, relation: &Relation, sink: &mut dyn RowSink) -> DriverResult<()> {
        let mut statement = self.0.prepare(&relation.format_select(Dialect::Sqlite))?;
        let (mut rows, mut buffer) = (statement.query([])?, Vec::new());
        sink.set_decoder(Box::new(SqliteDecoder));
        while let Some(row) = rows.next()? {
            buffer.clear();
            for index in 0..relation.columns.len() {
                serialize_value(row.get_ref(index)?, &mut buffer);
            }
            sink.push_row(&buffer);
        }
        Ok(())
    }

    fn list_side_effects(&mut self, table: &TableName) -> DriverResult<Vec<SideEffect>> {
        let sql = r#"SELECT 'trigger', name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE
            UNION ALL SELECT iif(key.on_delete IN ('NO ACTION', 'RESTRICT'), 'restrict', 'cascade'), child.name
            FROM sqlite_schema AS child, pragma_foreign_key_list(child.name) AS key
            WHERE child.type = 'table' AND key."table" = ?1 COLLATE NOCASE"#;
        let mut statement = self.0.prepare(sql)?;
        let rows =
            statement.query_map([&table.name], |row| Ok(SideEffect::from_row([row.get(0)?, row.get(1)?])))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

#[inline(always)]
fn serialize_value(value: ValueRef<'_>, out: &mut Vec<u8>) {
    let mut write_number = |tag, bytes: [u8; 8]| {
        out.push(tag);
        out.extend_from_slice(&bytes);
    };
    let (tag, bytes) = match value {
        ValueRef::Null => return out.push(NULL),
        ValueRef::Integer(integer) => return write_number(INTEGER, integer.to_ne_bytes()),
        ValueRef::Real(float) => return write_number(REAL, float.to_ne_bytes()),
        ValueRef::Text(text) => (TEXT, text),
        ValueRef::Blob(bytes) => (BLOB, bytes),
    };
    out.push(tag);
    out.extend_from_slice(&(bytes.len() as u32).to_ne_bytes());
    out.extend_from_slice(bytes);
}

struct SqliteDecoder;

impl RowDecoder for SqliteDecoder {
    fn decode_row<'a>(
        &self,
        mut row: ByteCursor<'a>,
        _: &'a Bump,
        values: &mut Vec<Value<'a>>,
    ) -> Option<()> {
        while let Some(tag) = row.read_u8() {
            values.push(match tag {
                NULL => Value::Null,
                INTEGER => Value::Decimal(i64::from_ne_bytes(row.read_array()?), 0),
                REAL => Value::Float64(f64::from_ne_bytes(row.read_array()?)),
                _ => {
                    let len = u32::from_ne_bytes(row.read_array()?);
                    let bytes = row.take(len as usize)?.to_padded_bytes();
                    if tag == TEXT { Value::Text(bytes) } else { Value::Bytes(bytes) }
                }
            });
        }
        Some(())
    }
}
