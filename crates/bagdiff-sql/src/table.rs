//! A table or a query as a [`Table`].

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use bagdiff::spill::SpillManager;
use bagdiff::{Error, Resources, Result, SizeEstimate, lock};
use bagdiff_read::{
    Column, HeaderMode, LogicalType, PaddedBytes, SourceType, Table, TableReader, TableSchema, TypeSystem,
    Value, ValueBatch, ValueBatchCallback, iter_selected_rows,
};
use bumpalo::Bump;

use crate::driver::{ByteCursor, CancelToken, Relation, RowSource, TypeClass};
use crate::session::Session;
use crate::spool::{Spool, SpoolWriter};
use crate::{DatabaseLocation, PatchTarget};

/// Changes the decoded values of a column, for the type that it is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    /// 0 and 1 become booleans.
    IntegerToBool,
    /// The bit strings `0` and `1` become booleans.
    BitToBool,
    TrimTrailingSpaces,
}

impl Conversion {
    #[inline]
    pub fn apply(self, value: Value<'_>) -> Value<'_> {
        match (self, value) {
            (Self::IntegerToBool, Value::Decimal(integer @ (0 | 1), 0)) => Value::Bool(integer == 1),
            (Self::BitToBool, Value::Text(bits)) if let [bit] = bits.bytes() => Value::Bool(*bit == b'1'),
            (Self::TrimTrailingSpaces, Value::Text(text)) => {
                let len = text.bytes().iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
                Value::Text(PaddedBytes::from_range(text.bytes(), 0, len))
            }
            _ => value,
        }
    }
}

/// A table of a [`Database`](crate::Database), or the result of a query.
///
/// Its rows are streamed once, from the first read on. Dropping it cancels a query that is still running.
pub struct DatabaseTable {
    schema: TableSchema,
    relation: Arc<Relation>,
    location: DatabaseLocation,
    /// The columns that [`DatabaseTable::retain_columns`] removed.
    unread_column_names: Vec<String>,
    /// Each conversion with its column index.
    conversions: Vec<(usize, Conversion)>,
    spool: Arc<Spool>,
    token: CancelToken,
    /// What the thread takes when it starts, so that the connection can close when the stream ends.
    pending_stream: Mutex<Option<(Arc<Session>, SpoolWriter)>>,
    thread: OnceLock<Option<JoinHandle<()>>>,
}

impl DatabaseTable {
    pub(crate) fn new(
        name: &str,
        relation: Relation,
        location: &DatabaseLocation,
        session: &Arc<Session>,
        spill_manager: &SpillManager,
        resources: &Resources,
    ) -> Result<Self> {
        if relation.columns.is_empty() {
            return Err(Error::input(name, "the table has no columns, so its rows cannot be compared"));
        }
        let columns = relation.columns.iter().map(|source| source.column.clone()).collect();
        let writer = SpoolWriter::new(name, spill_manager, resources);
        Ok(Self {
            schema: TableSchema::new(name, HeaderMode::Named, columns)?,
            unread_column_names: Vec::new(),
            relation: relation.into(),
            location: location.clone(),
            conversions: Vec::new(),
            spool: writer.spool.clone(),
            token: writer.token.clone(),
            pending_stream: Mutex::new(Some((session.clone(), writer))),
            thread: OnceLock::new(),
        })
    }

    /// Returns the column indices of the primary key. It is empty for a query, or a table that has none.
    pub fn primary_key(&self) -> &[usize] {
        &self.relation.primary_key
    }

    /// Returns whether the rows are the result of a query.
    pub fn is_query(&self) -> bool {
        matches!(self.relation.source, RowSource::Query(_))
    }

    /// Removes the columns whose entry in `is_retained` is false, so that the server does not send them.
    ///
    /// # Panics
    /// If this [is a query](Self::is_query), streaming has started, or no column would remain.
    pub fn retain_columns(&mut self, is_retained: &[bool]) {
        assert!(!self.is_query() && self.thread.get().is_none() && is_retained.contains(&true));
        let relation = Arc::make_mut(&mut self.relation);
        let map_index = |&index: &usize| {
            is_retained[index].then(|| is_retained[..index].iter().filter(|&&flag| flag).count())
        };
        relation.primary_key =
            relation.primary_key.iter().map(map_index).collect::<Option<_>>().unwrap_or_default();
        let mut flags = is_retained.iter();
        let removed = relation.columns.extract_if(.., |_| flags.next() == Some(&false));
        self.unread_column_names.extend(removed.map(|source| source.column.name));
        self.schema.columns = relation.columns.iter().map(|source| source.column.clone()).collect();
    }

    /// Returns the table as the target of a SQL patch, or `None` for a query. Call it after
    /// [`adapt_types`](Self::adapt_types).
    pub fn patch_target(&self) -> Option<PatchTarget> {
        let RowSource::Table(table, kind) = self.relation.source.clone() else { return None };
        let mut relation = self.relation.clone();
        for (index, column) in self.schema.columns.iter().enumerate() {
            if relation.columns[index].column.data_type == LogicalType::Mixed {
                Arc::make_mut(&mut relation).columns[index].column.data_type = column.data_type;
            }
        }
        Some(PatchTarget {
            name: self.schema.name.clone(),
            location: self.location.clone(),
            table,
            kind,
            relation,
            conversions: self.conversions.clone(),
            has_unread_columns: !self.unread_column_names.is_empty(),
        })
    }

    /// Makes a failure of either stream end the reads of both tables. Call it before streaming starts.
    pub fn share_failures(tables @ [left, right]: [&Self; 2]) {
        for (table, peer) in tables.into_iter().zip([right, left]) {
            table.spool.peer.get_or_init(|| Arc::downgrade(&peer.spool));
        }
    }

    /// Starts to stream the rows in the background, unless that has started.
    pub fn start_streaming(&self) {
        self.thread.get_or_init(|| {
            let (session, mut writer) = lock(&self.pending_stream).take()?;
            let relation = self.relation.clone();
            let stream_rows = move || {
                let (name, token) = (writer.name.clone(), writer.token.clone());
                let result =
                    session.run(&name, &token, |connection| connection.stream_rows(&relation, &mut writer));
                drop(session);
                writer.finish(result);
            };
            std::thread::Builder::new().spawn(stream_rows).ok()
        });
    }

    /// Adapts each column to its entry in `partners`, the column that it is compared with, where this database
    /// has no such type: 0 and 1 become booleans, SQLite's text may be a date or a decimal, and two `CHAR(n)`
    /// columns lose their padding. Call it once, after [`retain_columns`](Self::retain_columns).
    ///
    /// # Errors
    /// Fails if the rows cannot be read, which is necessary if a SQLite column with no type meets untyped text.
    pub fn adapt_types(&mut self, partners: &[Option<&Column>]) -> Result<()> {
        use LogicalType::*;
        let mut untyped_indices = Vec::new();
        for (index, (column, partner)) in self.schema.columns.iter_mut().zip(partners).enumerate() {
            let Some(partner) = partner else { continue };
            let class = self.relation.columns[index].class;
            let has_type_name = |prefix| matches!(&partner.source_type, Some(SourceType::Named(name)) if name.starts_with(prefix));
            let conversion = match (class, partner.data_type) {
                (TypeClass::Dynamic(_) | TypeClass::TinyInteger, Bool) => Some(Conversion::IntegerToBool),
                (TypeClass::Bits, Bool) => Some(Conversion::BitToBool),
                (TypeClass::FixedChar, Text) if has_type_name("char(") => {
                    Some(Conversion::TrimTrailingSpaces)
                }
                _ => None,
            };
            self.conversions.extend(conversion.map(|conversion| (index, conversion)));
            if !matches!(class, TypeClass::Dynamic(_)) {
                if partner.data_type == Bool && conversion.is_some() {
                    (column.data_type, column.source_type) = (Bool, None);
                }
            } else if matches!(
                partner.data_type,
                Bool | Temporal | Time | Duration | Interval | Uuid | Nested
            ) || matches!(partner.source_type, Some(SourceType::Decimal { .. }))
                || has_type_name("decimal")
            {
                // Text in an untyped column is parsed as its partner's type.
                (column.data_type, column.type_system) = (partner.data_type, TypeSystem::Untyped);
                column.source_type = partner.source_type.clone().filter(|_| partner.data_type != Nested);
            } else if column.data_type == Mixed && partner.type_system == TypeSystem::Untyped {
                untyped_indices.push(index);
            }
        }
        self.infer_types(&untyped_indices)
    }

    /// Sets the types of the columns at `indices` from all of their values.
    fn infer_types(&mut self, indices: &[usize]) -> Result<()> {
        let (mut types, mut reader) = (vec![LogicalType::Null; indices.len()], self.open_reader());
        let mut unify_types = |batch: &ValueBatch<'_>| {
            for row in batch.iter() {
                for (data_type, &index) in types.iter_mut().zip(indices) {
                    *data_type = data_type.unify(LogicalType::of(&row.values[index]));
                }
            }
            Ok(())
        };
        let mut split_index = 0;
        while !indices.is_empty() && reader.read(split_index, None, &mut unify_types)? {
            split_index += 1;
        }
        drop(reader);
        indices
            .iter()
            .zip(types)
            .for_each(|(&index, data_type)| self.schema.columns[index].data_type = data_type);
        Ok(())
    }
}

impl Drop for DatabaseTable {
    fn drop(&mut self) {
        self.token.cancel();
        if let Some(Some(thread)) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Table for DatabaseTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.start_streaming();
        self.spool.estimate_size(self.relation.estimated_row_count)
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(SpoolReader { table: self, buffer: Vec::new(), arena: Bump::new() })
    }

    fn list_notes(&self) -> Vec<String> {
        self.unread_column_names
            .iter()
            .map(|name| format!("did not read the ignored column {name:?}"))
            .collect()
    }
}

struct SpoolReader<'a> {
    table: &'a DatabaseTable,
    buffer: Vec<u8>,
    /// The values that are not slices of a row, such as arrays and large numbers.
    arena: Bump,
}

impl TableReader for SpoolReader<'_> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        let table = self.table;
        table.start_streaming();
        let Some(split) = table.spool.wait_for_split(split_index)? else { return Ok(false) };
        let decoder = table.spool.decoder.get().expect("a driver sets the decoder before the first row");
        self.arena.reset();
        let mut cursor = ByteCursor::new(split.page.read(&mut self.buffer)?);
        let mut undecoded_rows = std::iter::from_fn(|| {
            let len = u32::from_ne_bytes(cursor.read_array()?);
            cursor.take(len as usize)
        });
        let width = table.schema.columns.len();
        let (mut batch, mut next_row_index) = (ValueBatch::new(0, width, false), 0);
        for row_index in iter_selected_rows(rows, split.row_count)? {
            let line = split.first_row + row_index as u64 + 1;
            let row = undecoded_rows.nth(row_index - std::mem::replace(&mut next_row_index, row_index + 1));
            let decode_row = |values: &mut Vec<_>| {
                let start = values.len();
                row.and_then(|row| decoder.decode_row(row, &self.arena, values)).ok_or_else(|| {
                    Error::input_at(
                        &table.schema.name,
                        line,
                        "the row does not have the types of its columns",
                    )
                })?;
                for &(index, conversion) in &table.conversions {
                    values[start + index] = conversion.apply(values[start + index]);
                }
                Ok(())
            };
            batch.push_row_with(row_index as u32, line, decode_row, on_batch)?;
        }
        batch.flush(on_batch).map(|()| true)
    }
}
