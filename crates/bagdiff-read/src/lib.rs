//! Reads lines, CSV, workbooks, JSON, Parquet and Arrow as [`Table`]s of [`Value`]s.
//!
//! A reader returns values as they were written. Which values are equal is decided by the caller, except that
//! [`Table::as_record_source`] returns lines in Unicode NFC.
//!
//! ```
//! let input = bagdiff_read::Input::from_bytes("entrants.csv", *b"bib;name\n1;Ana\n")?;
//! let table = input.open(None, &Default::default(), &Default::default())?;
//! assert_eq!(table.schema().columns[1].name, "name");
//! # Ok::<(), bagdiff::Error>(())
//! ```
//!
//! To read from another kind of storage, implement [`ByteSource`]. To compare rows from another source, implement
//! [`Table`] and build its rows with [`ValueBatch`].
//!
//! The Cargo features `ipc`, `parquet`, `workbook`, `compression`, `delta` and `object-store` each add a kind of input. An
//! input that needs a feature that is off fails with an error that names it.

mod arrow_batch;
mod batch;
mod cached_table;
mod formats;
mod input;
mod memory_table;
mod options;
mod schema;
mod storage;
mod table;
mod text;
mod text_list;
pub mod time;
mod value;

pub use arrow_batch::{ArrowBatch, ScalarVisitor};
pub use batch::{ArrowRows, IndexedCsvBatch, UnquotedCsvBatch};
pub use cached_table::CachedTable;
pub use formats::arrow::ArrowTable;
pub use input::Input;
pub use memory_table::MemoryTable;
pub use options::{Format, HeaderEvidence, InputKind, Quote, ReadOptions, find_encoding};
pub use schema::{
    ChildTypes, Column, HeaderMode, LogicalType, MAX_COLUMNS, MAX_DEPTH, MetadataRows, SourceType,
    TableSchema, TimeResolution, TypeSystem,
};
pub use storage::{
    ByteSource, FileNames, FileVersion, ReadRange, format_location, is_url, normalize_table_name,
};
pub use table::{
    ArrowRowsIter, ColumnarTable, RowBatch, RowBatchCallback, ScanRequest, Table, TableReader, ValueBatch,
    ValueBatchCallback, iter_selected_rows,
};
pub use text_list::TextList;
pub use value::{NestedBuilder, NestedValues, PaddedBytes, Row, RowCodec, Value, parse_bytea, parse_uuid};

/// Runs a library's decoder, and converts its panic on a corrupt file into an error about the file `name`.
#[cfg(any(feature = "ipc", feature = "parquet", feature = "workbook"))]
fn catch_decoder_panic<T>(name: &str, decode: impl FnOnce() -> bagdiff::Result<T>) -> bagdiff::Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode)).unwrap_or_else(|_| {
        Err(bagdiff::Error::input(name, "the file is damaged").with_hint("save or export it again"))
    })
}
