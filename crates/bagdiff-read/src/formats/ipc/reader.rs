//! Decodes the record batches of a split.

use std::collections::HashMap;
use std::io;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_schema::SchemaRef;
use bagdiff::{Error, Result};

use super::messages::{Header, make_data_error};
use super::{IpcTable, Split, check_message_size, convert_io_error};
use crate::formats::arrow::{DecodedRows, Output, SplitDecoder, SplitEmitter};
use crate::storage::RangeReader;
use crate::{ScanRequest, catch_decoder_panic};

pub(super) struct IpcReader<'a> {
    table: &'a IpcTable,
    /// The dictionaries of the file at `file_index`, after its first `dictionary_count` dictionary messages.
    /// A thread reads splits in ascending order, so it decodes each of these messages once.
    dictionaries: HashMap<i64, ArrayRef>,
    file_index: usize,
    dictionary_count: usize,
    /// The last record batch of that file that has several splits, with its offset and its projected fields.
    large_batch: Option<(u64, Vec<usize>, RecordBatch)>,
}

impl<'a> IpcReader<'a> {
    pub fn new(table: &'a IpcTable) -> Self {
        Self { table, dictionaries: HashMap::new(), file_index: 0, dictionary_count: 0, large_batch: None }
    }

    /// Fails if the buffers of `batch` would exceed the memory limit. A compressed one starts with its length.
    fn check_decoded_size(&self, batch: Option<arrow_ipc::RecordBatch<'_>>, body: &Buffer) -> io::Result<()> {
        let buffers = batch.filter(|batch| batch.compression().is_some()).and_then(|batch| batch.buffers());
        let lengths =
            buffers.into_iter().flatten().filter(|buffer| buffer.length() > 0).filter_map(|buffer| {
                u64::try_from(i64::from_le_bytes(*body.get(buffer.offset() as usize..)?.first_chunk()?)).ok()
            });
        check_message_size(lengths.fold(body.len() as u64, u64::saturating_add), &self.table.resources)
    }

    fn load_dictionaries(&mut self, file: &RangeReader, split: &Split, schema: &SchemaRef) -> io::Result<()> {
        if self.file_index != split.file_index || self.dictionary_count > split.dictionary_count {
            *self = Self { file_index: split.file_index, ..Self::new(self.table) };
        }
        for &offset in &self.table.files[split.file_index].dictionary_offsets
            [self.dictionary_count..split.dictionary_count]
        {
            let header = Header::read(file, offset)?;
            let (message, body_len) = header.parse(file)?;
            let batch = message
                .header_as_dictionary_batch()
                .ok_or_else(|| make_data_error("a dictionary is missing"))?;
            let body = header.read_body(file, body_len)?;
            self.check_decoded_size(batch.data(), &body)?;
            read_dictionary(&body, batch, schema, &mut self.dictionaries, &message.version())
                .map_err(make_data_error)?;
            self.dictionary_count += 1;
        }
        Ok(())
    }

    /// Returns the rows of the record batch at `offset` that belong to `split`.
    fn decode_batch(
        &mut self,
        file: &RangeReader,
        split: &Split,
        offset: u64,
        fields: &[usize],
    ) -> io::Result<RecordBatch> {
        let schema = &self.table.layouts[self.table.files[split.file_index].layout_index].schema;
        self.load_dictionaries(file, split, schema)?;
        let batch = match self.large_batch.take().filter(|cached| cached.0 == offset && cached.1 == fields) {
            Some((.., batch)) => batch,
            None => {
                let header = Header::read(file, offset)?;
                let (message, body_len) = header.parse(file)?;
                let batch = message
                    .header_as_record_batch()
                    .ok_or_else(|| make_data_error("a record batch is missing"))?;
                let body = header.read_body(file, body_len)?;
                self.check_decoded_size(Some(batch), &body)?;
                read_record_batch(
                    &body,
                    batch,
                    schema.clone(),
                    &self.dictionaries,
                    Some(fields),
                    &message.version(),
                )
                .map_err(make_data_error)?
            }
        };
        if batch.num_rows() <= split.row_count {
            return Ok(batch);
        }
        let slice = batch.slice(split.row_offset, split.row_count);
        self.large_batch = Some((offset, fields.into(), batch));
        Ok(slice)
    }
}

impl SplitDecoder for IpcReader<'_> {
    fn read_split(&mut self, request: ScanRequest<'_>, mut output: Output<'_, '_>) -> Result<bool> {
        let table = self.table;
        let Some(split) = table.splits.get(request.split_index) else { return Ok(false) };
        let (input_file, file) = (&table.input.files[split.file_index], &table.files[split.file_index]);
        let reader =
            file.spooled_copy.clone().map_or_else(|| input_file.open_ranges(&table.resources), Ok)?;
        let projection =
            table.layouts[file.layout_index].columns.project(table.schema.columns.len(), request.projection);
        let emitter = SplitEmitter {
            file_name: &input_file.name,
            file_index: split.file_index,
            first_row: split.first_row,
            projection,
            range_index: file.range_index,
            rows: DecodedRows::All(request.rows),
        };
        let mut row_count = 0;
        for &offset in &split.batch_offsets {
            let batch = catch_decoder_panic(&input_file.name, || {
                self.decode_batch(&reader, split, offset, &emitter.projection.field_indices)
                    .map_err(|error| convert_io_error(input_file, error))
            })?;
            emitter.emit(&emitter.convert_batch(&batch, row_count), &mut output)?;
            row_count += batch.num_rows();
        }
        let has_all_rows =
            request.rows.and_then(<[u32]>::last).is_none_or(|&last| (last as usize) < row_count);
        if row_count == split.row_count && has_all_rows { Ok(true) } else { Err(Error::InputChanged) }
    }
}
