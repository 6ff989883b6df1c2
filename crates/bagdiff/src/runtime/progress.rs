//! Progress reporting and cancellation.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// The progress of a job. Another thread may read it or cancel the job.
#[derive(Debug, Default)]
pub struct Progress {
    stage: Mutex<&'static str>,
    completed_steps: AtomicU64,
    total_steps: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Progress {
    /// Begins a stage of `total_steps` steps, or 0 if their number is unknown.
    pub fn begin_stage(&self, stage: &'static str, total_steps: u64) {
        *crate::lock(&self.stage) = stage;
        self.completed_steps.store(0, Relaxed);
        self.total_steps.store(total_steps, Relaxed);
    }

    /// Adds `steps` to the completed steps.
    pub fn advance(&self, steps: u64) {
        self.completed_steps.fetch_add(steps, Relaxed);
    }

    /// Returns the stage, its completed steps and its total steps.
    pub fn get_status(&self) -> (&'static str, u64, u64) {
        (*crate::lock(&self.stage), self.completed_steps.load(Relaxed), self.total_steps.load(Relaxed))
    }

    /// Requests that the job fail with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Clears the cancellation after the cancelled job has ended, so that later jobs can run.
    pub fn clear_cancellation(&self) {
        self.is_cancelled.store(false, Relaxed);
    }

    /// Fails if the job has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
