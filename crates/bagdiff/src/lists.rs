//! The comparison of lists that are in memory.

use crate::compare::{CompareOptions, CompareResult, RowStatus, compare};
use crate::{
    Batch, BatchCallback, RecordReader, RecordSource, RecordSpan, Resources, Result, Side, SizeEstimate,
    unicode,
};

/// A value that can be compared: two are equal if and only if they write the same bytes.
///
/// Text is normalized to NFC, and bytes are compared unchanged. For a type of your own, write
/// a tuple of its fields:
///
/// ```
/// struct Runner { bib: u32, name: String }
///
/// impl bagdiff::Record for Runner {
///     fn write(&self, out: &mut Vec<u8>) {
///         (self.bib, &self.name).write(out);
///     }
/// }
/// ```
pub trait Record: Sync {
    /// Appends the encoding of the value to `out`.
    fn write(&self, out: &mut Vec<u8>);
}

impl Record for str {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(unicode::normalize_nfc(self).as_bytes());
    }
}

impl Record for [u8] {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }
}

impl<const N: usize> Record for [u8; N] {
    fn write(&self, out: &mut Vec<u8>) {
        self[..].write(out);
    }
}

impl<T: Record> Record for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        if let Some(value) = self {
            out.push(1);
            value.write(out);
        }
    }
}

macro_rules! impl_record {
    ($([$($generics:tt)*] $type:ty),* => |$value:ident, $out:ident| $write:expr) => {$(
        impl<$($generics)*> Record for $type {
            #[inline]
            fn write(&self, $out: &mut Vec<u8>) {
                let $value = self;
                $write
            }
        }
    )*};
}

impl_record!([T: Record + ?Sized] &T, [T: Record + ?Sized] Box<T>, [] String, [] Vec<u8>
    => |value, out| (**value).write(out));
impl_record!([] u8, [] u16, [] u32, [] u64, [] u128, [] usize, [] i8, [] i16, [] i32, [] i64, [] i128, [] isize
    => |value, out| out.extend_from_slice(&value.to_le_bytes()));
impl_record!([] char, [] bool => |value, out| u32::from(*value).write(out));

macro_rules! impl_record_for_tuples {
    ($(($($field:ident $index:tt),*))*) => {$(
        impl<$($field: Record),*> Record for ($($field,)*) {
            fn write(&self, out: &mut Vec<u8>) {
                $(
                    // Each field ends with its length, so that ("ab", "c") is not ("a", "bc").
                    let start = out.len();
                    self.$index.write(out);
                    ((out.len() - start) as u32).write(out);
                )*
            }
        }
    )*};
}

impl_record_for_tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

/// The unmatched records of two lists, in input order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference<T> {
    /// The unmatched records of the left. Of several equal records, the last ones are unmatched.
    pub only_left: Vec<T>,
    /// The unmatched records of the right.
    pub only_right: Vec<T>,
}

impl<T> Difference<T> {
    /// Returns whether the lists are equal as multisets.
    pub fn is_empty(&self) -> bool {
        self.only_left.is_empty() && self.only_right.is_empty()
    }
}

/// Compares two lists, ignoring order and counting duplicates, and returns the unmatched records.
///
/// ```
/// let started = ["mislav", "stanko", "mislav", "ana"];
/// let finished = ["stanko", "ana", "mislav"];
/// assert_eq!(bagdiff::diff(started, finished)?.only_left, ["mislav"]);
/// # Ok::<(), bagdiff::Error>(())
/// ```
///
/// It fails only if it must spill to disk and cannot, or if a record writes more than 1 GiB.
pub fn diff<T: Record>(
    left: impl IntoIterator<Item = T>,
    right: impl IntoIterator<Item = T>,
) -> Result<Difference<T>> {
    let (left, right): (Vec<T>, Vec<T>) = (left.into_iter().collect(), right.into_iter().collect());
    let difference = diff_slices(&left, &right, CompareOptions::default(), &Resources::default())?;
    let select_records = |list: Vec<T>, indices: Vec<usize>| {
        let (mut list, mut next_index) = (list.into_iter(), 0);
        indices
            .into_iter()
            .filter_map(|index| list.nth(index - std::mem::replace(&mut next_index, index + 1)))
            .collect()
    };
    Ok(Difference {
        only_left: select_records(left, difference.only_left),
        only_right: select_records(right, difference.only_right),
    })
}

/// Like [`diff`], with explicit `options` and `resources`. Returns the indices of the unmatched records.
///
/// ```
/// use bagdiff::{Resources, compare::CompareOptions, diff_slices};
///
/// let options = CompareOptions { unique: [false, true], ..CompareOptions::default() };
/// let difference = diff_slices(&[7, 8, 9], &[7, 7, 9], options, &Resources::default())?;
/// assert_eq!((difference.only_left, difference.only_right), (vec![1], vec![]));
/// # Ok::<(), bagdiff::Error>(())
/// ```
pub fn diff_slices<T: Record>(
    left: &[T],
    right: &[T],
    options: CompareOptions,
    resources: &Resources,
) -> Result<Difference<usize>> {
    let result = compare(
        [&SliceSource(left), &SliceSource(right)],
        CompareOptions { keyed: false, ..options },
        resources,
    )?;
    Ok(Difference {
        only_left: collect_unmatched_indices(&result, Side::Left)?,
        only_right: collect_unmatched_indices(&result, Side::Right)?,
    })
}

const SPLIT_RECORDS: usize = 16 * Batch::MAX_RECORDS;

fn collect_unmatched_indices(result: &CompareResult, side: Side) -> Result<Vec<usize>> {
    let (mut indices, mut row_diffs) = (Vec::with_capacity(result.counts.only(side) as usize), Vec::new());
    for split_index in 0..result.split_counts[side] {
        result.read_row_diffs(side, split_index, &mut row_diffs)?;
        let unmatched = row_diffs.iter().filter(|row_diff| row_diff.status == RowStatus::Unmatched);
        indices.extend(unmatched.map(|row_diff| split_index * SPLIT_RECORDS + row_diff.row_index as usize));
    }
    Ok(indices)
}

struct SliceSource<'a, T>(&'a [T]);

struct SliceReader<'a, T> {
    list: &'a [T],
    bytes: Vec<u8>,
    spans: Vec<RecordSpan>,
}

impl<T: Record> RecordSource for SliceSource<'_, T> {
    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(SizeEstimate::exact(self.0.len() as u64, self.0.len().div_ceil(SPLIT_RECORDS)))
    }

    fn open_reader(&self) -> Box<dyn RecordReader + '_> {
        Box::new(SliceReader { list: self.0, bytes: Vec::new(), spans: Vec::new() })
    }
}

impl<T: Record> RecordReader for SliceReader<'_, T> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: BatchCallback<'_>,
    ) -> Result<bool> {
        let Some(records) = self.list.chunks(SPLIT_RECORDS).nth(split_index) else { return Ok(false) };
        let Self { bytes, spans, .. } = self;
        let row_count = rows.map_or(records.len(), <[u32]>::len);
        bytes.reserve(16 * row_count.min(Batch::MAX_RECORDS));
        spans.reserve(row_count.min(Batch::MAX_RECORDS));
        for index in 0..row_count {
            let (row_index, start) = (rows.map_or(index as u32, |rows| rows[index]), bytes.len());
            records[row_index as usize].write(bytes);
            if bytes.len() - start > Batch::MAX_BYTES {
                return Err(crate::Error::record_too_long("a list", None));
            }
            spans.push(RecordSpan { start: start as u32, end: bytes.len() as u32, key_len: 0, row_index });
            if spans.len() == Batch::MAX_RECORDS || bytes.len() > 1 << 18 || index + 1 == row_count {
                on_batch(Batch { bytes, spans })?;
                bytes.clear();
                spans.clear();
            }
        }
        Ok(true)
    }
}
