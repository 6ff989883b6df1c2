//! Runs tasks without the GIL, and cancels them on Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use bagdiff::{Progress, Resources};
use pyo3::prelude::*;

use crate::errors::to_py_error;

/// A comparison of fewer bytes is too short to need cancellation.
pub const INLINE_THRESHOLD_BYTES: usize = 16 << 20;
const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Runs `task` with the allocator configured for `resources.memory`, and cancels it on Ctrl-C.
pub fn run_task<T: Send>(
    py: Python<'_>,
    resources: &Resources,
    run_inline: bool,
    task: impl FnOnce() -> bagdiff::Result<T> + Send,
) -> PyResult<T> {
    let _guard = bagdiff_cli::Allocator::enter_memory_limit(resources.memory);
    run_cancellable(py, &resources.progress, run_inline, task)
}

/// Runs `task`, which polls `progress` for cancellation. Python handles signals only on its main thread, so
/// unless `run_inline` is set, `task` runs on a worker thread while the calling thread polls for signals.
fn run_cancellable<T: Send>(
    py: Python<'_>,
    progress: &Progress,
    run_inline: bool,
    task: impl FnOnce() -> bagdiff::Result<T> + Send,
) -> PyResult<T> {
    if run_inline {
        return py.detach(task).map_err(to_py_error);
    }
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = channel::<()>();
            let worker = std::thread::Builder::new().spawn_scoped(scope, move || (task(), drop(sender)).0)?;
            let mut signal_status = Ok(());
            while signal_status.is_ok()
                && receiver.recv_timeout(SIGNAL_POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
            {
                signal_status = Python::attach(|py| py.check_signals()).inspect_err(|_| progress.cancel());
            }
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            signal_status.inspect_err(|_| progress.clear_cancellation())?;
            result.map_err(to_py_error)
        })
    })
}

/// Lets Ctrl-C stop a loop that holds the GIL, once in every 16,384 values of `iteration`.
#[inline]
pub fn check_signals_periodically(py: Python<'_>, iteration: usize) -> PyResult<()> {
    if iteration % 0x4000 == 0x3fff { py.check_signals() } else { Ok(()) }
}
