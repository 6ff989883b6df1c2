//! The canonical encoding of rows: two rows are equal exactly when their encodings are.
//!
//! A row is its compared cells, the key first. Each cell is tagged with its type and length ([`cell`]), unless
//! both inputs are CSV files with one delimiter ([`delimited`]). [`reference`] defines the bytes, and
//! [`row`] produces the same bytes faster.

pub(crate) mod cell;
pub(crate) mod delimited;
pub(crate) mod filter;
pub(crate) mod normalize;
mod reference;
mod row;
pub(crate) mod source;
pub(crate) mod sparse;

use bagdiff_read::Value;

use cell::{ColumnEncoder, Scratch};
use delimited::DelimitedEncoding;
use filter::RowFilter;
use sparse::SparseEncoding;

bitflags::bitflags! {
    /// The routes from a row to its record that bypass the reference encoder.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FastPaths: u16 {
        /// Two lists of text are compared in place, with no encoding.
        const TEXT_LISTS = 1;
        /// Common cells are encoded directly into the batch. The following routes require this one.
        const CELLS = 1 << 1;
        /// CSV fields are encoded from their offsets, with no intermediate values.
        const INDEXED_CSV = 1 << 2;
        /// Runs of adjacent fields of unquoted CSV rows are copied whole.
        const UNQUOTED_CSV = 1 << 3;
        /// Unquoted CSV rows are used in place if all their columns are compared in order.
        const UNQUOTED_CSV_IN_PLACE = 1 << 4;
        /// Arrow batches are encoded one column at a time.
        const ARROW_COLUMNS = 1 << 5;
        /// Those columns are encoded by a loop for their type, lists, structs and dictionaries included.
        const ARROW_KERNELS = 1 << 6;
        /// Identical rows of two Arrow or Parquet tables in the same order cancel with no encoding.
        const ALIGNED_ARRAYS = 1 << 7;
    }
}

/// A column of an input and its encoder.
pub(crate) struct EncodedColumn {
    /// The index of the column in the input's schema.
    pub index: usize,
    pub encoder: ColumnEncoder,
}

/// How the rows of one input become records.
pub(crate) struct EncodingSpec {
    pub input_name: String,
    /// The key, the other compared columns, and then those that only a filter of either side uses.
    /// Both sides have their columns in the same order.
    pub columns: Vec<EncodedColumn>,
    pub key_count: usize,
    pub compared_count: usize,
    /// Which columns of the input are in `columns`, unless all are.
    pub projection: Option<Vec<bool>>,
    pub filter: RowFilter,
    /// Without it, cells are tagged.
    pub delimited: Option<DelimitedEncoding>,
    /// With it, records omit the cells that are null.
    pub sparse: Option<SparseEncoding>,
    pub fast_paths: FastPaths,
}

impl EncodingSpec {
    pub fn compared(&self) -> &[EncodedColumn] {
        &self.columns[..self.compared_count]
    }

    /// Returns whether the filter accepts the row whose values `get_value` returns, by column index.
    #[inline(always)]
    pub fn accepts<'v>(
        &self,
        get_value: impl Fn(usize) -> Value<'v>,
        is_nfc: bool,
        scratch: &mut Scratch,
    ) -> bool {
        self.filter.accepts(&self.columns, get_value, is_nfc, scratch)
    }
}

/// Returns whether `value`, encoded as `cell`, makes a key non-empty. Rows with an empty key never pair.
#[inline(always)]
fn is_non_empty_key(cell: &[u8], value: &Value<'_>) -> bool {
    !ColumnEncoder::is_empty(cell) && !value.is_blank()
}
