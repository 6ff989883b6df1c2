//! Bounds the memory that a workbook expands to, and verifies its archive.

use std::io::{self, Cursor, Read};

use bagdiff::Error;
use zip::ZipArchive;

/// A workbook may expand to this size, or to [`MAX_EXPANSION_RATIO`] times its own if that is more.
const MIN_EXPANSION_LIMIT: u64 = 256 << 20;
const MAX_EXPANSION_RATIO: u64 = 100;
/// The memory of each cell, empty or not, in the formats for which calamine builds a dense range.
pub(super) const CELL_BYTES: u64 = 32;

pub(super) type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Returns the number of bytes that a workbook of `file_size` bytes may expand to.
pub(super) fn compute_expansion_limit(file_size: u64) -> u64 {
    MIN_EXPANSION_LIMIT.max(file_size.saturating_mul(MAX_EXPANSION_RATIO))
}

pub(super) fn make_expansion_error(name: &str) -> Error {
    let limit = format!("{} MiB and {MAX_EXPANSION_RATIO} times its size", MIN_EXPANSION_LIMIT >> 20);
    Error::input(name, format!("the workbook expands past the limit of {limit}; save the sheet as CSV"))
}

/// Returns the total size that the entries of `archive` declare.
pub(super) fn sum_entry_sizes(archive: &mut Archive<'_>) -> u64 {
    let sizes = (0..archive.len()).filter_map(|index| Some(archive.by_index_raw(index).ok()?.size()));
    sizes.fold(0, u64::saturating_add)
}

/// Reads each entry to its end, where its CRC is verified. calamine stops at the last row of a sheet.
pub(super) fn verify_checksums(mut archive: Archive<'_>) -> io::Result<()> {
    (0..archive.len()).try_for_each(|index| {
        let entry = archive.by_index(index)?;
        let size = entry.size();
        if io::copy(&mut entry.take(size + 1), &mut io::sink())? > size {
            return Err(io::Error::other(format!("entry {index} exceeds its declared size of {size} bytes")));
        }
        Ok(())
    })
}
