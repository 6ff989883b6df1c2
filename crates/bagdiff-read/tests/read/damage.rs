//! A corrupt file gives an error or, where the format has no checksum, other values. It never panics or hangs.

use parquet::basic::Compression;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::arrow::{batch, parquet};
use crate::support::*;
use crate::workbook::{XLSX_ROWS, build_ods_entries, build_xlsx_entries};

/// Generates byte strings and the offsets that they overwrite.
fn generate_patches() -> impl Strategy<Value = Vec<(Index, Vec<u8>)>> {
    let bytes = prop_oneof![
        any::<[u8; 1]>().prop_map(Vec::from),
        Just(vec![0xff, 0xff, 0xff, 0xff, 0x07]),
        Just(b"999".into())
    ];
    prop::collection::vec((any::<Index>(), bytes), 1..4)
}

fn apply_patches(mut bytes: Vec<u8>, patches: &[(Index, Vec<u8>)]) -> Vec<u8> {
    for (offset, patch) in patches {
        let offset = offset.index(bytes.len());
        bytes[offset..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = *new);
    }
    bytes
}

fn make_workbooks() -> [(&'static str, Vec<(&'static str, String)>); 2] {
    [
        ("a.xlsx", build_xlsx_entries(&[XLSX_ROWS])),
        ("a.ods", build_ods_entries(&[(1, &[(1, "a"), (1, "b")]), (100, &[(2, "c")])])),
    ]
}

proptest! {
    #![proptest_config(make_seeded_config(300))]

    #[test]
    fn corrupt_parquet_never_panics(patches in generate_patches()) {
        for compression in [Compression::UNCOMPRESSED, Compression::SNAPPY] {
            if let Err(error) = read_bytes("a.parquet", apply_patches(parquet(&batch(), 3, compression), &patches), &make_headerless_options()) {
                prop_assert!(error.to_string().contains("a.parquet"));
            }
        }
    }

    #[test]
    fn corrupt_workbooks_never_panic(patches in generate_patches(), part: Index) {
        for (name, parts) in make_workbooks() {
            let mut entries: Vec<_> = parts.iter().map(|(name, text)| (*name, text.clone().into_bytes())).collect();
            let (_, bytes) = part.get_mut(&mut entries);
            *bytes = apply_patches(bytes.clone(), &patches);
            for bytes in [apply_patches(make_zip(&parts), &patches), make_zip(&entries)] {
                if let Err(error) = read_bytes(name, bytes, &make_headerless_options()) {
                    prop_assert!(error.to_string().contains(name));
                }
            }
        }
    }
}

#[test]
fn a_truncated_file_is_refused() {
    let workbooks = make_workbooks().map(|(name, parts)| (name, make_zip(&parts)));
    for (name, bytes) in
        workbooks.into_iter().chain([("a.parquet", parquet(&batch(), 2, Compression::SNAPPY))])
    {
        assert!(read_bytes(name, &bytes, &make_headerless_options()).is_ok());
        for len in (0..bytes.len() - 1).step_by(37) {
            assert_refused(read_bytes(name, &bytes[..len], &make_headerless_options()), "cannot read");
        }
    }
}

/// calamine stops at a sheet's last row, before the end of the ZIP entry, where the CRC is verified.
#[test]
fn a_sheet_that_fails_its_checksum_is_refused() {
    let stored = make_zip_with_method(&build_xlsx_entries(&[XLSX_ROWS]), zip::CompressionMethod::Stored);
    let offset = memchr::memmem::find(&stored, b"007").unwrap();
    let changed = [&stored[..offset], b"008", &stored[offset + 3..]].concat();
    assert!(read_bytes("a.xlsx", stored, &make_headerless_options()).is_ok());
    assert_refused(read_bytes("a.xlsx", changed, &make_headerless_options()), "cannot read");
}
