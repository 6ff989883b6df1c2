//! Runs a plan, in this process or in several.

mod database;
mod date_order;
pub mod distributed;
mod evidence;
mod filtered_types;
mod formats;
mod local;
mod open;
mod resolve;
mod sides;

pub use formats::{AmbiguityPolicy, Executor, run_with_format_inference};
pub(crate) use local::{LocalExecutor, RunResult, compare_tables};
pub(crate) use open::OpenInputs;
pub use resolve::DataSource;
pub(crate) use resolve::{ResolvedSource, resolve_sources};
