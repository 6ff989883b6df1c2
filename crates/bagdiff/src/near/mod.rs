//! Exact search for the words within a maximum distance, at any word length, alphabet size and distance.
//!
//! | To | Use |
//! |---|---|
//! | measure one pair | [`distance()`], [`Options::distance_between`] |
//! | match one word against a list or a stream | [`Matcher`] |
//! | list or count the near pairs of one list or two | [`Pairs`] |
//! | search the same list repeatedly | [`Index`] |
//! | group anagrams | [`Anagrams`] |
//!
//! ```
//! use bagdiff::Resources;
//! use bagdiff::near::{Metric, Options, Pairs, Words};
//!
//! let queries = Words::from_iter(["recieve", "teh"]);
//! let entries = Words::from_iter(["the", "receive", "deceive"]);
//! let options = Options { metric: Metric::Osa, ..Options::default() };
//! let pairs = Pairs::across(&queries, &entries, options, &Resources::default())?.to_vec()?;
//! let matches: Vec<&str> = pairs.iter().map(|pair| &entries[pair.right]).collect();
//! assert_eq!(matches, ["receive", "the"]);
//! # Ok::<(), bagdiff::Error>(())
//! ```
//!
//! # How a search works
//!
//! Symbols (the units of [`Unit`]) are encoded as small integers. Words at distance 0 from each other form an
//! *equivalence class*, and the classes of one length a *length group*. A query visits the groups whose
//! length is within the maximum distance of its own. In each it finds candidates either by looking up
//! *signatures* in an inverted index or by scanning 64-bit *sketches*, whichever the planner estimates is
//! cheaper. Every candidate is then verified exactly, so hashes affect only speed.

mod alphabet;
mod anagrams;
mod batch_ops;
mod classes;
mod counting_sort;
mod deletions;
mod dictionary;
mod distance;
mod histogram;
mod hit_sorter;
mod index;
mod inverted_index;
mod matcher;
mod options;
mod pairs;
mod partition;
mod pattern;
mod plan;
mod searcher;
mod segmentation;
mod segments;
mod signatures;
mod sketch;
mod tasks;
#[cfg(test)]
mod tests;
mod words;

pub use anagrams::Anagrams;
pub(crate) use counting_sort::counting_sort;
pub use distance::distance;
pub use index::Index;
pub use matcher::Matcher;
pub use options::{Metric, Options, Unit};
pub use pairs::{Pair, Pairs};
pub use words::Words;
