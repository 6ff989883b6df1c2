//! The layouts in which a reader returns rows. They depend on no format and on no table.

mod arrow_rows;
mod delimiter_rank;
mod indexed_csv;
mod unquoted_csv;

pub use arrow_rows::ArrowRows;
pub(crate) use delimiter_rank::DelimiterRankIndex;
pub use indexed_csv::IndexedCsvBatch;
pub(crate) use indexed_csv::strip_quotes;
pub use unquoted_csv::UnquotedCsvBatch;
