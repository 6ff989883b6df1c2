//! `bagdiff._native`: converts Python objects, calls the library and converts its results.
//!
//! `python/bagdiff/_native.pyi` declares these exports, and must change with them.

mod collection;
mod comparison;
mod conversion_error;
mod data_frame;
mod datetime;
mod distributed;
mod errors;
mod frame;
mod gc;
mod input;
mod interrupt;
mod keywords;
mod near;
mod objects;
mod output;
mod rows;
mod snapshot;
mod status;
mod stream;
mod values;

#[global_allocator]
static ALLOCATOR: bagdiff_cli::Allocator = bagdiff_cli::Allocator;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        collection::CollectionComparison,
        comparison::{Comparison, compare},
        distributed::{BucketChecksums, WorkerPlan},
        errors::Error,
        frame::Frame,
        near::{Index, anagrams, count_pairs, distance, pairs, similar},
        status::count_copies,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command, and returns its exit status.
    #[pyo3::pyfunction]
    fn run(py: pyo3::Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| bagdiff_cli::run(arguments))
    }
}
