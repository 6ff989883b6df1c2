//! The limits of a job.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use super::memory::{MemoryBudget, MemoryShare};
use super::progress::Progress;
use super::system::detect_memory_limit;

/// The threads, memory and temporary directory that a job may use.
#[derive(Clone, Debug)]
pub struct Resources {
    /// The maximum number of threads. The default is one for each core.
    pub threads: usize,
    /// The memory limit in bytes. The default is half of the physical memory or of the process's cgroup limit.
    pub memory: usize,
    /// The directory for spill files. The default is the system's temporary directory.
    pub temp_dir: Option<PathBuf>,
    /// Reports the progress of the job, and cancels it.
    pub progress: Arc<Progress>,
}

impl Default for Resources {
    fn default() -> Self {
        static DEFAULTS: LazyLock<(usize, usize)> = LazyLock::new(|| {
            let threads = std::thread::available_parallelism().map_or(1, usize::from);
            let memory = usize::try_from(detect_memory_limit() / 2).unwrap_or(usize::MAX / 2);
            (threads, memory.max(Resources::MIN_MEMORY))
        });
        let (threads, memory) = *DEFAULTS;
        Self { threads, memory, temp_dir: None, progress: Arc::default() }
    }
}

impl Resources {
    /// The lowest memory limit that a whole process can observe.
    pub const MIN_MEMORY: usize = 32 << 20;
    /// The data memory that justifies one thread, with its read buffers.
    const BYTES_PER_THREAD: usize = 10 << 20;

    /// Returns these resources with at most `max_threads` threads, and no more than `memory` supports.
    pub fn with_max_threads(&self, max_threads: usize) -> Self {
        let supported_threads = (MemoryBudget::new(self.memory).data_bytes / Self::BYTES_PER_THREAD).max(2);
        Self { threads: self.threads.min(max_threads).min(supported_threads).max(1), ..self.clone() }
    }

    /// Returns what remains after each thread reserves `decoder_bytes` of [`MemoryShare::Decoders`], with only as
    /// many threads as fit in that share.
    pub fn reserve_per_thread(&self, decoder_bytes: usize) -> Self {
        let threads = self.threads.min(self.get_budget(MemoryShare::Decoders) / decoder_bytes.max(1)).max(1);
        let memory =
            MemoryBudget::new(self.memory).reserve_decoders(threads * decoder_bytes).to_memory_limit();
        Self { threads, memory, ..self.clone() }
    }

    /// Returns the bytes that `share` may use.
    pub fn get_budget(&self, share: MemoryShare) -> usize {
        MemoryBudget::new(self.memory).get_bytes(share)
    }

    /// Returns the size limit of one record. Each thread holds a few copies of its current record.
    pub fn max_record_bytes(&self) -> usize {
        (self.get_budget(MemoryShare::CurrentRecords) / self.with_max_threads(usize::MAX).threads)
            .clamp(512 << 10, 256 << 20)
    }
}
