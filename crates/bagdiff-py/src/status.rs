//! The counts of each record in several lists.

use std::sync::Arc;

use arrow_array::builder::{BinaryBuilder, Int64Builder};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use bagdiff_table::status::{Status, StatusOptions, StatusRow};
use pyo3::prelude::*;

use crate::frame::{Frame, from_arrow_error};
use crate::input::PyInput;
use crate::interrupt::{self, INLINE_THRESHOLD_BYTES};
use crate::keywords::{self, Keywords};

/// Returns a frame with the text and the counts of each distinct record, and whether all counts agree.
#[pyfunction]
pub fn count_copies(
    py: Python<'_>,
    lists: Vec<Bound<'_, PyAny>>,
    options: Keywords<'_, '_>,
) -> PyResult<(Frame, bool)> {
    let (options, resources) = keywords::parse_keywords(options, StatusOptions::from_values)?;
    let (mut sources, mut max_size) = (Vec::new(), 0);
    for (index, list) in lists.iter().enumerate() {
        let name = format!("list_{}", index + 1);
        let input = PyInput::new(&name, list)?;
        let (source, size) = input.open(py, &name, input.infer_layout(py))?;
        sources.push(source);
        max_size = max_size.max(size);
    }
    let (batches, is_equal) = interrupt::run_task(py, &resources, max_size < INLINE_THRESHOLD_BYTES, || {
        let (status, mut batches) = (Status::new(sources, &options, &resources)?, Vec::new());
        status.render_rows(serialize_row, |bytes| {
            batches.push(build_batch(&status, bytes));
            Ok(())
        })?;
        batches.push(build_batch(&status, &[]));
        Ok((batches, status.counts().unequal_count == 0))
    })?;
    let batches = batches.into_iter().collect::<Result<Vec<_>, _>>().map_err(from_arrow_error)?;
    Ok((Frame { schema: batches[0].schema(), batches, is_series: false }, is_equal))
}

/// Appends the counts, and then the length and the text of each value. The length of null is -1.
fn serialize_row(StatusRow { row, columns, counts, .. }: StatusRow<'_>, out: &mut Vec<u8>) {
    out.extend(counts.iter().flat_map(|count| count.to_ne_bytes()));
    for text in columns.iter().map(|&index| row.values[index].to_str()) {
        out.extend(text.as_ref().map_or(-1, |text| text.len() as i64).to_ne_bytes());
        out.extend_from_slice(text.unwrap_or_default().as_bytes());
    }
}

/// Converts rows that [`serialize_row`] wrote.
fn build_batch(status: &Status, mut bytes: &[u8]) -> Result<RecordBatch, arrow_schema::ArrowError> {
    let mut counts: Vec<_> = status.labels().iter().map(|_| Int64Builder::new()).collect();
    let mut values: Vec<_> = status.column_names().iter().map(|_| BinaryBuilder::new()).collect();
    let take_word = |bytes: &mut &[u8]| {
        bytes.split_off(..8).and_then(<[u8]>::first_chunk).map_or(0, |&word| i64::from_ne_bytes(word))
    };
    while !bytes.is_empty() {
        counts.iter_mut().for_each(|builder| builder.append_value(take_word(&mut bytes)));
        for builder in &mut values {
            let len = usize::try_from(take_word(&mut bytes)).ok();
            builder.append_option(len.and_then(|len| bytes.split_off(..len)));
        }
    }
    let mut arrays = Vec::<ArrayRef>::new();
    for builder in &mut values {
        arrays.push(Arc::new(StringArray::try_from_binary(builder.finish())?));
    }
    arrays.extend(counts.iter_mut().map(|builder| Arc::new(builder.finish()) as ArrayRef));
    let names = status.column_names().iter().chain(status.labels());
    RecordBatch::try_from_iter_with_nullable(names.zip(arrays).map(|(name, array)| (name, array, true)))
}
