//! The interface that each database driver implements.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bagdiff::Progress;
use bagdiff_read::{Column, LogicalType, PaddedBytes, SourceType, TimeResolution, TypeSystem, Value};
use bumpalo::Bump;

use crate::Dialect;
use crate::dialect::TableName;

pub(crate) type DriverResult<T> = Result<T, DriverError>;

#[derive(Debug)]
pub(crate) enum DriverError {
    /// The connection is no longer usable.
    Io(io::Error),
    /// The request failed, and the connection is still usable.
    Rejected(String),
}

impl From<io::Error> for DriverError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Tells a driver to cancel its request: the job was cancelled, or the result is no longer needed.
#[derive(Clone)]
pub(crate) struct CancelToken {
    progress: Arc<Progress>,
    is_cancelled: Arc<AtomicBool>,
}

impl CancelToken {
    pub fn new(progress: &Arc<Progress>) -> Self {
        Self { progress: progress.clone(), is_cancelled: Arc::default() }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Once this returns true it always does, even if the job's cancellation is cleared.
    pub fn is_cancelled(&self) -> bool {
        if self.progress.check_cancelled().is_err() {
            self.cancel();
        }
        self.is_cancelled.load(Relaxed)
    }
}

/// The type to which SQLite converts a value that is stored in a column, where that loses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Affinity {
    Numeric,
    Real,
    Text,
    Blob,
}

/// How a column treats its values, beyond what its logical type says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TypeClass {
    Plain,
    /// A SQLite column, which holds values of any type.
    Dynamic(Affinity),
    /// MySQL's `TINYINT(1)`, which is its boolean.
    TinyInteger,
    /// A string of binary digits.
    Bits,
    /// `CHAR(n)`, whose trailing spaces are not significant.
    FixedChar,
    /// MySQL's `BINARY(n)`, which is padded with zeros.
    FixedBytes,
    /// MySQL's `ENUM` or `SET`, which accepts other spellings of its members.
    Enumeration,
    /// Read in the server's text form, to which the server normalizes other spellings.
    TextForm,
}

/// A column, with the details that decoding and patching need.
#[derive(Clone, Debug)]
pub(crate) struct SourceColumn {
    pub column: Column,
    /// PostgreSQL's OID of the type.
    pub type_id: u32,
    /// The type as it is written in SQL.
    pub type_name: String,
    pub class: TypeClass,
    /// The number of fraction digits to which a number or a time is rounded.
    pub scale: Option<i32>,
    /// The maximum length of text, in characters.
    pub max_length: Option<usize>,
    /// The server computes the value, and rejects an assignment.
    pub is_generated: bool,
    /// The server overwrites the value in an `UPDATE` that does not assign it.
    pub is_auto_updated: bool,
}

impl SourceColumn {
    pub fn new(name: &str, data_type: LogicalType, source_type: Option<SourceType>) -> Self {
        // Strings inside JSON documents may represent dates.
        let is_json = source_type == Some(SourceType::Json);
        let type_system = if is_json { TypeSystem::Json } else { TypeSystem::Typed };
        Self {
            column: Column { source_type, ..Column::new(name, data_type, type_system) },
            type_id: 0,
            type_name: String::new(),
            class: TypeClass::Plain,
            scale: None,
            max_length: None,
            is_generated: false,
            is_auto_updated: false,
        }
    }
}

/// Returns the type of a decimal column, which may have no `precision_and_scale`.
pub(crate) fn make_decimal_type(precision_and_scale: Option<(i32, i32)>) -> SourceType {
    match precision_and_scale {
        Some((precision, scale)) => match (precision.try_into(), scale.try_into()) {
            (Ok(precision), Ok(scale)) => SourceType::Decimal { precision, scale },
            _ => SourceType::Named(format!("decimal({precision},{scale})")),
        },
        None => SourceType::Named("decimal".into()),
    }
}

/// Returns the coarsest resolution that has `fraction_digits` digits of a second.
pub(crate) fn choose_resolution(fraction_digits: i32) -> TimeResolution {
    match fraction_digits {
        0 => TimeResolution::Second,
        1..=3 => TimeResolution::Millisecond,
        _ => TimeResolution::Microsecond,
    }
}

/// Where the rows of a [`Relation`] come from.
#[derive(Clone, Debug)]
pub(crate) enum RowSource {
    Query(String),
    Table(TableName, TableKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableKind {
    Ordinary,
    /// A PostgreSQL table whose rows are in its partitions.
    Partitioned,
    /// A view, a foreign table, or a table from which others inherit.
    Derived,
}

/// A table or the result of a query.
#[derive(Clone, Debug)]
pub(crate) struct Relation {
    pub source: RowSource,
    pub columns: Vec<SourceColumn>,
    /// Indices into `columns`.
    pub primary_key: Vec<usize>,
    pub estimated_row_count: Option<u64>,
}

impl Relation {
    /// Fails if the statement `sql` returns no `columns`, and so is not a query.
    pub fn from_query(sql: &str, columns: Vec<SourceColumn>) -> DriverResult<Self> {
        if columns.is_empty() {
            return Err(make_not_a_query_error());
        }
        let source = RowSource::Query(sql.into());
        Ok(Self { source, columns, primary_key: Vec::new(), estimated_row_count: None })
    }

    /// Returns the quoted names of the columns, separated by commas.
    pub fn format_column_list(&self, dialect: Dialect) -> String {
        let names: Vec<_> =
            self.columns.iter().map(|source| dialect.quote_identifier(&source.column.name)).collect();
        names.join(", ")
    }

    /// Returns the statement that reads the rows.
    pub fn format_select(&self, dialect: Dialect) -> String {
        match &self.source {
            RowSource::Query(sql) => sql.clone(),
            RowSource::Table(table, _) => {
                format!("SELECT {} FROM {}", self.format_column_list(dialect), dialect.quote_table(table))
            }
        }
    }
}

pub(crate) fn make_not_a_query_error() -> DriverError {
    DriverError::Rejected("the query must be one statement that returns rows and writes nothing".into())
}

pub(crate) fn make_columns_changed_error() -> DriverError {
    DriverError::Rejected("the columns changed while the table was being opened; run again".into())
}

/// Decodes the rows that a driver passed to a [`RowSink`].
pub(crate) trait RowDecoder: Send + Sync {
    /// Appends one value for each column, or returns `None` if the row is malformed.
    fn decode_row<'a>(&self, row: ByteCursor<'a>, arena: &'a Bump, values: &mut Vec<Value<'a>>)
    -> Option<()>;
}

/// Receives undecoded rows.
pub(crate) trait RowSink {
    /// Called once, before the first row.
    fn set_decoder(&mut self, decoder: Box<dyn RowDecoder>);

    /// A sink that fails cancels the request's [`CancelToken`], so that the driver can finish its protocol.
    fn push_row(&mut self, row: &[u8]);
}

/// A connection that is inside a read-only snapshot.
pub(crate) trait Connection: Send {
    /// Sets the token of the following requests.
    fn set_cancel_token(&mut self, token: &CancelToken) -> DriverResult<()>;

    /// Lists the tables that store rows, a partitioned one without its partitions.
    fn list_tables(&mut self) -> DriverResult<Vec<TableName>>;

    /// Describes a table or a view, or returns `None` if there is none of that name.
    fn describe_table(&mut self, table: &TableName) -> DriverResult<Option<Relation>>;

    /// Describes the result of `sql` without running it.
    fn describe_query(&mut self, sql: &str) -> DriverResult<Relation>;

    /// Passes every row to `sink`.
    fn stream_rows(&mut self, relation: &Relation, sink: &mut dyn RowSink) -> DriverResult<()>;

    /// Lists what would make statements on `table` have other effects than they state.
    fn list_side_effects(&mut self, table: &TableName) -> DriverResult<Vec<SideEffect>>;
}

/// A property of a table that matters to a patch.
pub(crate) enum SideEffect {
    /// The name of a trigger or a rule that can change the written rows.
    Trigger(String),
    /// A foreign key to the table. If it `cascades`, deleting a row deletes or changes rows of `child_table`.
    ForeignKey { child_table: String, cascades: bool },
    /// The name of a storage engine that cannot roll back.
    NoTransactions(String),
}

impl SideEffect {
    /// Converts a row of a catalog query: `trigger`, `cascade`, `restrict` or `engine`, and the name.
    pub fn from_row([kind, name]: [String; 2]) -> Self {
        match kind.as_str() {
            "trigger" => Self::Trigger(name),
            "cascade" | "restrict" => Self::ForeignKey { child_table: name, cascades: kind == "cascade" },
            _ => Self::NoTransactions(name),
        }
    }
}

/// Reads a range of a buffer, the rest of which pads the values.
#[derive(Clone, Copy)]
pub(crate) struct ByteCursor<'a> {
    /// The unread bytes and the padding.
    padded: &'a [u8],
    len: usize,
}

impl<'a> ByteCursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { padded: bytes, len: bytes.len() }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the unread bytes.
    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        &self.padded[..self.len]
    }

    #[inline(always)]
    pub fn to_padded_bytes(self) -> PaddedBytes<'a> {
        PaddedBytes::from_range(self.padded, 0, self.len)
    }

    /// Returns a cursor over the next `len` bytes, and skips them.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Option<Self> {
        let taken = Self { padded: self.padded, len };
        self.len = self.len.checked_sub(len)?;
        self.padded = self.padded.get(len..)?;
        Some(taken)
    }

    #[inline(always)]
    pub fn read_array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.padded.first_chunk().copied()
    }

    #[inline(always)]
    pub fn read_u8(&mut self) -> Option<u8> {
        self.read_array().map(|[byte]| byte)
    }

    /// Reads bytes up to a NUL, and skips that.
    pub fn read_c_string(&mut self) -> Option<&'a [u8]> {
        let len = self.bytes().iter().position(|&byte| byte == 0)?;
        Some(&self.take(len + 1)?.bytes()[..len])
    }
}
