//! JSON arrays and JSON Lines. Objects are rows, and other values are a list.
//!
//! The schema is inferred from the first block, so that a typical file is parsed once. A later record that does
//! not fit it is an [`Error::SchemaMismatch`], after which [`Table::infer_full_schema`] reads every record.

mod array;
mod framing;
mod parse;
mod path;
mod schema;
mod template;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bagdiff::{Error, Resources, Result, SizeEstimate};
use bumpalo::Bump;

use crate::storage::FileSet;
use crate::table::format_blank_note;
use crate::text::simd::Offsets;
use crate::text::{BlockBuffer, BlockIndex, ParseError};
use crate::{
    Format, HeaderMode, ReadOptions, Table, TableReader, TableSchema, Value, ValueBatch, ValueBatchCallback,
};
use framing::{JsonFraming, JsonLayout, VisitError};
use parse::RecordParser;
use schema::{InferredSchema, MIXED_RECORDS};
use template::ObjectTemplate;

pub(crate) struct JsonTable {
    blocks: BlockIndex<JsonFraming>,
    inferred_schema: InferredSchema,
    schema: TableSchema,
    is_schema_complete: bool,
}

impl JsonTable {
    pub fn open(
        files: &FileSet,
        format: Format,
        options: &ReadOptions,
        resources: &Resources,
    ) -> Result<Self> {
        let blocks = BlockIndex::open(
            files,
            JsonFraming {
                may_be_array: format == Format::Json,
                json_path: options.json_path.clone(),
                header_evidence: options.header_evidence.clone(),
            },
            options,
            resources,
        )?;
        let mut schema = TableSchema::new(&files.name, HeaderMode::Named, Vec::new())?;
        schema.files = files.list_file_names();
        let mut table =
            Self { blocks, inferred_schema: InferredSchema::default(), schema, is_schema_complete: false };
        table.infer_schema(resources)?;
        Ok(table)
    }

    /// Adds the fields of every block to the schema or, unless `is_schema_complete`, up to the first that has any.
    fn infer_schema(&mut self, resources: &Resources) -> Result<()> {
        let (mut buffer, mut record_ends, mut arena) =
            (BlockBuffer::default(), Offsets::default(), Bump::new());
        let inferred = &mut self.inferred_schema;
        for split_index in 0.. {
            resources.progress.check_cancelled()?;
            let Some((block, text)) = self.blocks.load_block(split_index, &mut buffer)? else { break };
            arena.reset();
            let result = block.header.visit_records(text, None, &mut record_ends, &mut |_, range| {
                let (end, is_object) =
                    RecordParser::new(text, range, &arena).visit_fields(|name, value, range| {
                        inferred
                            .add_field(name, &value)
                            .map_err(|message| ParseError::new(range.end, message))
                    })?;
                inferred.add_record(is_object).map_err(|message| ParseError::new(end, message))?;
                Ok(end)
            });
            result.map_err(|error| error.resolve(|error| self.blocks.make_error(block, text, error)))?;
            if !self.is_schema_complete && !inferred.columns.is_empty() {
                break;
            }
        }
        if inferred.header_mode.is_some() && inferred.columns.is_empty() {
            return Err(Error::input(
                &self.schema.name,
                "every object is empty, so there is no column to compare",
            ));
        }
        self.schema.header_mode = inferred.header_mode.unwrap_or(HeaderMode::Named);
        (self.schema.columns, self.schema.is_sparse) = (inferred.columns.clone(), inferred.is_sparse());
        Ok(())
    }
}

impl Table for JsonTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.blocks.size_estimate
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        let (buffer, record_ends, arena) = Default::default();
        Box::new(JsonReader { table: self, buffer, record_ends, arena })
    }

    fn list_notes(&self) -> Vec<String> {
        format_blank_note(self.blocks.count_blank_records(), "line").into_iter().collect()
    }

    fn infer_full_schema(&mut self, resources: &Resources) -> Result<bool> {
        let previous_schema = self.schema.clone();
        if !std::mem::replace(&mut self.is_schema_complete, true) {
            resources.progress.begin_stage("inferring the JSON schema", 0);
            self.infer_schema(resources)?;
        }
        Ok(previous_schema != self.schema)
    }
}

struct JsonReader<'a> {
    table: &'a JsonTable,
    buffer: BlockBuffer<JsonLayout>,
    record_ends: Offsets,
    /// Stores the strings that had escape sequences.
    arena: Bump,
}

impl TableReader for JsonReader<'_> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        callback: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        let is_sparse = self.table.schema.is_sparse;
        let Self { table: JsonTable { blocks, inferred_schema: schema, .. }, buffer, record_ends, arena } =
            self;
        let Some((block, text)) = blocks.load_block(split_index, buffer)? else { return Ok(false) };
        arena.reset();
        let column_count = schema.columns.len();
        // An escape sequence can denote any character.
        let is_nfc = block.is_nfc(text) && memchr::memchr(b'\\', text).is_none();
        let mut batch = ValueBatch::new(block.file_index, column_count, is_nfc);
        let first_line =
            if *block.header == JsonLayout::Lines { block.first_line } else { block.first_record };
        let mut decoder = RecordDecoder {
            text,
            schema,
            arena,
            template: ObjectTemplate::new(text),
            last_record_starts: vec![usize::MAX; column_count],
        };
        let result = block.header.visit_records(text, rows, record_ends, &mut |row_index, range| {
            if is_sparse {
                // One row is reused, so that a record costs only as much as its own fields.
                batch.values.resize(column_count, Value::Null);
                let end = decoder.decode_record(range, &mut batch.values)?;
                let present_columns = batch.present_columns.get_or_insert_default();
                present_columns.clear();
                present_columns.extend(decoder.template.iter_columns());
                batch.locations.push((row_index as u32, first_line + row_index as u64));
                callback(&batch)?;
                batch.locations.clear();
                decoder.clear_values(&mut batch.values);
                return Ok(end);
            }
            let first_value = batch.values.len();
            batch.values.resize(first_value + column_count, Value::Null);
            let end = decoder.decode_record(range, &mut batch.values[first_value..])?;
            batch.end_row(row_index as u32, first_line + row_index as u64, callback)?;
            Ok(end)
        });
        let blank_count = result
            .map_err(|error: VisitError| error.resolve(|error| blocks.make_error(block, text, error)))?;
        if rows.is_none() {
            block.blank_count.store(blank_count, Relaxed);
        }
        batch.flush(callback).map(|()| true)
    }
}

/// Decodes the records of one block.
struct RecordDecoder<'a> {
    text: &'a [u8],
    schema: &'a InferredSchema,
    arena: &'a Bump,
    template: ObjectTemplate<'a>,
    /// For each column, the offset of the last parsed record that had it, which detects a duplicate field.
    last_record_starts: Vec<usize>,
}

impl<'a> RecordDecoder<'a> {
    /// Sets the `values` of the fields of the last parsed record to null.
    fn clear_values(&self, values: &mut [Value<'a>]) {
        self.template.iter_columns().for_each(|column| values[column] = Value::Null);
    }

    /// Decodes the record at the start of `range` into `values`, which are null, and returns its end offset.
    #[inline(always)]
    fn decode_record(&mut self, range: Range<usize>, values: &mut [Value<'a>]) -> Result<usize, ParseError> {
        let (schema, start) = (self.schema, range.start);
        let matched_end = self.template.try_match(start, |column, value| {
            values[column] = value;
            schema.accepts_value(column, &value)
        });
        if let Some(end) = matched_end.filter(|&end| end <= range.end) {
            return Ok(end);
        }
        let mut expected_column = 0;
        self.clear_values(values);
        self.template.begin_object(start);
        let (end, is_object) =
            RecordParser::new(self.text, range, self.arena).visit_fields(|name, value, range| {
                let column = schema
                    .find_column(name, expected_column)
                    .filter(|&column| schema.accepts_value(column, &value));
                let column = column.ok_or_else(|| {
                    ParseError::schema_mismatch(range.end, schema.describe_mismatch(name, &value))
                })?;
                if std::mem::replace(&mut self.last_record_starts[column], start) == start {
                    return Err(ParseError::new(
                        range.end,
                        format!("an object has the field {:?} twice", schema.columns[column].name),
                    ));
                }
                (values[column], expected_column) = (value, column + 1);
                self.template.add_field(range, column);
                Ok(())
            })?;
        // An empty object has no field to reject, and would be read as a null element of the list.
        if is_object && schema.header_mode == Some(HeaderMode::List) {
            return Err(ParseError::new(end, MIXED_RECORDS));
        } else if is_object {
            self.template.end_object(end);
        }
        Ok(end)
    }
}
