//! The file formats, each as a [`Table`](crate::Table).

pub(crate) mod arrow;
mod columns;
pub(crate) mod csv;
#[cfg(feature = "delta")]
pub(crate) mod delta;
pub(crate) mod header;
pub(crate) mod hive;
#[cfg(feature = "ipc")]
pub(crate) mod ipc;
pub(crate) mod json;
pub(crate) mod lines;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
#[cfg(feature = "workbook")]
pub(crate) mod workbook;

pub(crate) use columns::match_columns;
