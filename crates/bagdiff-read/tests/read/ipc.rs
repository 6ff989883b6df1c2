//! Arrow IPC files and streams.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Int8Array, Int64Array, RecordBatch};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{DictionaryHandling, FileWriter, IpcWriteOptions, StreamWriter};
use bagdiff::{Resources, RowId};
use bagdiff_read::{Input, ReadOptions};

use crate::support::*;

const COMPRESSIONS: [Option<CompressionType>; 3] =
    [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)];

fn make_batch(first_id: i64, cities: &[Option<&str>]) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values((first_id..).take(cities.len())));
    let cities: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(cities.iter().copied()));
    RecordBatch::try_from_iter_with_nullable([("id", ids, true), ("city", cities, true)]).unwrap()
}

fn write_file(batches: &[RecordBatch], options: IpcWriteOptions) -> Vec<u8> {
    let mut writer = FileWriter::try_new_with_options(Vec::new(), &batches[0].schema(), options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

fn write_stream(batches: &[RecordBatch], options: IpcWriteOptions) -> Vec<u8> {
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batches[0].schema(), options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

fn read_values(name: &str, bytes: &[u8]) -> bagdiff::Result<Vec<String>> {
    read_bytes(name, bytes, &ReadOptions::default()).map(|contents| contents.join_values())
}

#[test]
fn files_and_streams_have_the_same_rows_with_every_compression() {
    let batches = [make_batch(1, &[Some("Oslo"), None]), make_batch(3, &[Some("Oslo"), Some("Lima")])];
    for compression in COMPRESSIONS {
        let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
        let options = options.with_dictionary_handling(DictionaryHandling::Delta);
        for bytes in [write_file(&batches, options.clone()), write_stream(&batches, options)] {
            let contents = read_bytes("a.feather", bytes, &ReadOptions::default()).unwrap();
            assert_eq!(contents.join_values(), ["1|Oslo", "2|∅", "3|Oslo", "4|Lima"]);
            assert_eq!(contents.lines(), [1, 2, 3, 4]);
        }
    }
}

#[test]
fn each_batch_of_a_stream_uses_the_dictionary_that_precedes_it() {
    let bytes =
        write_stream(&[make_batch(1, &[Some("Oslo")]), make_batch(2, &[Some("Lima")])], Default::default());
    let input = Input::from_bytes("a.arrows", bytes).unwrap();
    let table = input.open(None, &ReadOptions::default(), &Resources::default()).unwrap();
    let (mut reader, mut cities) = (table.open_reader(), Vec::new());
    for split_index in [1, 0, 1] {
        let exists = reader.read(split_index, None, &mut |batch| {
            cities.extend(batch.iter().map(|row| row.values[1].to_str().unwrap().into_owned()));
            Ok(())
        });
        assert!(exists.unwrap());
    }
    assert_eq!(cities, ["Lima", "Oslo", "Lima"]);
}

#[test]
fn a_batch_above_the_row_limit_has_several_splits() {
    let values = Int8Array::from_iter_values((0..RowId::MAX_SPLIT_ROWS + 3).map(|row| (row % 10) as i8));
    let batch = RecordBatch::try_from_iter([("a", Arc::new(values) as ArrayRef)]).unwrap();
    let input = Input::from_bytes("a.arrow", write_file(&[batch], Default::default())).unwrap();
    let table = input.open(None, &ReadOptions::default(), &Resources::default()).unwrap();
    let (mut reader, mut rows) = (table.open_reader(), Vec::new());
    for split_index in 0..2 {
        let exists = reader.read(split_index, Some(&[2]), &mut |batch| {
            rows.extend(batch.iter().map(|row| format!("{}:{}", row.line, row.values[0].to_str().unwrap())));
            Ok(())
        });
        assert!(exists.unwrap());
    }
    assert_eq!(rows, ["3:2", "1048579:8"]);
}

#[test]
fn a_batch_that_exceeds_the_memory_limit_is_refused() {
    let values = Arc::new(Int64Array::from(vec![0; 4 << 20])) as ArrayRef;
    let batches = [RecordBatch::try_from_iter([("a", values)]).unwrap()];
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD)).unwrap();
    assert_refused(read_values("a.arrow", &write_file(&batches, options)), "but the limit is 25 MiB");
}

#[test]
fn truncated_and_concatenated_data_is_refused() {
    let batches = [make_batch(1, &[Some("Oslo"), None])];
    let [file, stream] = [write_file, write_stream].map(|write| write(&batches, Default::default()));
    for bytes in [&file[..file.len() - 1], &file[..100], &stream[..stream.len() - 20], &[]] {
        assert_refused(read_values("a.arrow", bytes), "cannot read it as Arrow IPC");
    }
    assert_refused(read_values("a.arrow", &stream.repeat(2)), "data follows the end of the stream");
    assert_refused(read_values("a.feather", b"FEA1\0\0\0\0FEA1"), "Feather version 1");
}
