//! The column names that show which row of an input is its header.

use bagdiff::unicode::fold_identifier;
use foldhash::HashSet;

/// The column names that an input is expected to have. The default matches no row.
#[derive(Clone, Debug, Default)]
pub struct HeaderEvidence {
    /// The key columns. An entry that is not a name is split at commas.
    pub key_names: Vec<String>,
    /// The columns of the table that the input is compared with.
    pub other_names: Vec<String>,
}

impl HeaderEvidence {
    /// Returns a predicate for the fields of a row: whether they include every key column, or more than half of
    /// them are among `other_names`.
    pub fn create_matcher(&self) -> impl Fn(&[String]) -> bool {
        let other_names = fold_names(&self.other_names);
        move |fields| {
            if self.key_names.is_empty() && other_names.is_empty() {
                return false;
            }
            let names = fold_names(fields);
            let has_name = |name: &str| names.contains(&fold_identifier(name));
            let has_key = |entry: &String| has_name(entry) || entry.split(',').all(has_name);
            !self.key_names.is_empty() && self.key_names.iter().all(has_key)
                || 2 * names.intersection(&other_names).count() > names.len()
        }
    }
}

fn fold_names(names: &[String]) -> HashSet<String> {
    names.iter().map(|name| fold_identifier(name)).filter(|name| !name.is_empty()).collect()
}
