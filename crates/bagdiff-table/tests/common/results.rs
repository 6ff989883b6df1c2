//! Runs comparisons whose whole results are compared with each other.

use bagdiff::{Resources, Side};
use bagdiff_read::Table;
use bagdiff_table::{DataSource, Diff, DiffKind, OptionValues, Options, OwnedRow};
use serde_json::Value;

/// Returns everything that a comparison reports, or its error message.
pub fn describe_result(tables: [Box<dyn Table>; 2], options: &Options, resources: &Resources) -> Vec<String> {
    let [left, right] = tables.map(DataSource::Table);
    let diff = match Diff::new(left, right, options, resources) {
        Ok(diff) => diff,
        Err(error) => return vec![error.to_string()],
    };
    let mut lines = vec![format!("{:?} {:?}", diff.counts(), Side::BOTH.map(|side| diff.list_notes(side)))];
    for kind in DiffKind::DIFFERENCES {
        diff.visit_rows(kind, u64::MAX, |entry| {
            let rows = (OwnedRow::from(entry.row), entry.right_row.map(OwnedRow::from));
            lines.push(format!("{kind:?} {rows:?} {:?} {:?}", entry.multiplicity, entry.changed_columns));
            Ok(())
        })
        .unwrap();
    }
    lines
}

pub fn parse_options(given: Value) -> Options {
    let mut values = OptionValues::default();
    given.as_object().unwrap().iter().for_each(|(name, value)| values.set(name.as_str(), value.clone()));
    Options::from_values(&mut values).unwrap()
}
