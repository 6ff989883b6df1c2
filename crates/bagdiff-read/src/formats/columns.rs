//! The rule that matches the columns of one file to those of its table.

use foldhash::HashMap;

/// Returns, for each of `file_names`, its index in `table_names`, or `None` if the table lacks it.
///
/// Identical names match first, then names that differ only in letter case. Each table column matches at most
/// once, and repeated names match in order.
pub(crate) fn match_columns(
    table_names: &[impl AsRef<str>],
    file_names: &[impl AsRef<str>],
) -> Vec<Option<usize>> {
    if table_names.iter().map(AsRef::as_ref).eq(file_names.iter().map(AsRef::as_ref)) {
        return (0..table_names.len()).map(Some).collect();
    }
    let (mut matches, mut is_matched) = (vec![None; file_names.len()], vec![false; table_names.len()]);
    for make_key in [str::to_owned, str::to_lowercase] {
        let mut candidates = HashMap::<String, Vec<usize>>::default();
        for (index, name) in table_names.iter().enumerate().rev().filter(|&(index, _)| !is_matched[index]) {
            candidates.entry(make_key(name.as_ref())).or_default().push(index);
        }
        for (matched, name) in matches.iter_mut().zip(file_names).filter(|(matched, _)| matched.is_none()) {
            *matched = candidates.get_mut(&make_key(name.as_ref())).and_then(Vec::pop);
            matched.inspect(|&index| is_matched[index] = true);
        }
    }
    matches
}

#[test]
fn identical_names_match_before_names_in_another_case() {
    let matches = match_columns(&["id", "ID", "x", "x", "Name"], &["ID", "name", "x", "Id", "x", "x"]);
    assert_eq!(matches, [Some(1), Some(4), Some(2), Some(0), Some(3), None]);
}
