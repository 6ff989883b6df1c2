//! Threads, memory and temporary files.

mod cache;
mod memory;
mod progress;
mod resources;
pub(crate) mod scheduler;
pub mod spill;
mod system;

pub use cache::prefetch;
pub use memory::MemoryShare;
pub use progress::Progress;
pub use resources::Resources;
pub use scheduler::EmitCallback;
