//! A list that is indexed for many queries.

use std::sync::Arc;

use super::dictionary::Dictionary;
use super::inverted_index::{BYTES_PER_SIGNATURE, InvertedIndex};
use super::plan::{AccessPath, choose_access_paths};
use super::{Options, Pairs, Words};
use crate::{Resources, Result};

/// A list that is indexed once and searched many times, from any thread. Clones share the data.
///
/// It does not store the text: results are indices into the list.
///
/// ```
/// use bagdiff::Resources;
/// use bagdiff::near::{Index, Options, Pair, Words};
///
/// let resources = Resources::default();
/// let words = Words::from_iter(["dog", "cart", "cat"]);
/// let index = Index::new(&words, Options::default(), &resources)?;
///
/// let found = index.search(&Words::from_iter(["zzz", "tca"]), &resources).to_vec()?;
/// assert_eq!(found, [Pair { left: 1, right: 1, distance: 1 }, Pair { left: 1, right: 2, distance: 0 }]);
/// # Ok::<(), bagdiff::Error>(())
/// ```
#[derive(Clone)]
pub struct Index(pub(super) Arc<IndexData>);

pub(super) struct IndexData {
    pub options: Options,
    pub dictionary: Dictionary,
    /// The access path of each length group. All are scans if `inverted_index` is `None`.
    pub plan: Vec<AccessPath>,
    pub inverted_index: Option<InvertedIndex>,
}

impl Index {
    /// Indexes `words` for about `words.len()` queries.
    ///
    /// Signatures take at most half of `resources.memory`. A length group is scanned instead if its
    /// signatures would exceed that, or would cost more time than they save.
    pub fn new(words: &Words, options: Options, resources: &Resources) -> Result<Self> {
        Self::for_query_count(words, words.len(), options, resources)
    }

    /// Builds the index that minimizes the total time for `query_count` queries.
    pub(super) fn for_query_count(
        words: &Words,
        query_count: usize,
        options: Options,
        resources: &Resources,
    ) -> Result<Self> {
        let dictionary = Dictionary::new(words, options, resources)?;
        let max_signatures = (resources.memory / 2 / BYTES_PER_SIGNATURE).min(u32::MAX as usize / 2);
        // The plan is estimated from samples, so it leaves a margin of a quarter.
        let plan = choose_access_paths(&dictionary, options, query_count, max_signatures / 4 * 3, resources)?;
        Self::with_plan(dictionary, plan, options, max_signatures, resources)
    }

    pub(super) fn with_plan(
        dictionary: Dictionary,
        mut plan: Vec<AccessPath>,
        options: Options,
        max_signatures: usize,
        resources: &Resources,
    ) -> Result<Self> {
        let mut inverted_index = None;
        if plan.iter().any(|path| path.signatures_per_word > 0.0) {
            inverted_index =
                InvertedIndex::new(&dictionary, &plan, options.distance, max_signatures, resources)?;
        }
        if inverted_index.is_none() {
            plan.fill(AccessPath::scan());
        }
        Ok(Self(Arc::new(IndexData { options, dictionary, plan, inverted_index })))
    }

    /// Returns the pairs of a query (`left`) and an entry (`right`) within the maximum distance.
    pub fn search<'a>(&self, queries: &'a Words, resources: &'a Resources) -> Pairs<'a> {
        Pairs { index: self.clone(), queries, is_self_join: false, resources }
    }

    /// Returns the options that the index was built with.
    pub fn options(&self) -> Options {
        self.0.options
    }

    /// Returns the number of entries.
    pub fn len(&self) -> usize {
        self.0.dictionary.members.word_count()
    }

    /// Returns whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Index").field("len", &self.len()).field("options", &self.options()).finish()
    }
}
