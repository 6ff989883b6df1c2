//! The readers, through their public interface.

mod arrow;
mod csv;
mod custom_table;
mod damage;
mod dialects;
mod directories;
mod ipc;
mod json;
mod lines;
mod parquet_splits;
mod samples;
mod sources;
mod support;
mod whole;
mod workbook;
