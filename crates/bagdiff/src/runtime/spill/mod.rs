//! External-memory storage: pages spill to a private temporary file when their memory budget is exhausted.

mod manager;
mod partition;
mod sorter;

pub use manager::{Page, SpillManager};
pub use partition::Entry;
pub(crate) use partition::{Partition, PartitionWriter};
pub use sorter::{Sorted, SortedCursor, Sorter, SorterWriter};
