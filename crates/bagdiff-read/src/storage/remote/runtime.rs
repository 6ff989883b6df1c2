//! Runs requests on background threads, for callers that block.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use bagdiff::{Progress, Resources};

const CANCELLATION_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// More threads than this only compete with the comparison.
const MAX_THREADS: usize = 4;

/// The threads of one remote input. Dropping it aborts the requests that are in flight.
pub(super) struct Runtime {
    /// It is `None` only during `drop`.
    inner: Option<tokio::runtime::Runtime>,
    progress: Arc<Progress>,
}

impl Runtime {
    pub fn new(resources: &Resources) -> io::Result<Self> {
        // This fails only if the process already has a provider, which is then used.
        #[allow(deprecated, reason = "the other provider is a large C library")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let thread_count = (resources.threads / 2).clamp(1, MAX_THREADS);
        let inner =
            tokio::runtime::Builder::new_multi_thread().worker_threads(thread_count).enable_all().build()?;
        Ok(Self { inner: Some(inner), progress: resources.progress.clone() })
    }

    /// Starts `task`, and returns the channel on which its result arrives.
    pub fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> Receiver<T> {
        let (sender, receiver) = sync_channel(1);
        self.inner.as_ref().map(|runtime| runtime.spawn(async move { _ = sender.send(task.await) }));
        receiver
    }

    /// Waits for the result of a task. Fails if the job is cancelled first.
    pub fn wait_for<T>(&self, receiver: &Receiver<T>) -> io::Result<T> {
        loop {
            match receiver.recv_timeout(CANCELLATION_POLL_INTERVAL) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Timeout) => {
                    self.progress.check_cancelled().map_err(io::Error::other)?
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::Error::other("the request was aborted"));
                }
            }
        }
    }

    pub fn run<T: Send + 'static>(
        &self,
        task: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        self.wait_for(&self.spawn(task))?
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // A plain drop would wait for name resolution, and would panic inside a caller's own runtime.
        if let Some(runtime) = self.inner.take() {
            runtime.shutdown_background();
        }
    }
}
