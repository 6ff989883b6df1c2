//! Runs numbered tasks on scoped threads, so that a job borrows its inputs, leaves no thread pool
//! and is safe across `fork`. With one task or one thread, no thread is spawned.

use std::collections::{BTreeMap, VecDeque};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::{Error, Progress, Resources, Result, lock};

/// Passes one output of a task to the sink; see [`Resources::map_ordered`].
pub type EmitCallback<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

/// The error of one task.
pub(crate) struct TaskFailure {
    /// The index of the queue, and of the task in it.
    pub task_id: (usize, usize),
    pub error: Error,
}

/// `N` queues of consecutive task indices, from which all threads claim tasks.
pub(crate) struct TaskQueues<'a, const N: usize> {
    next_tasks: [AtomicUsize; N],
    has_failed: AtomicBool,
    progress: &'a Progress,
}

impl<const N: usize> TaskQueues<'_, N> {
    /// Runs tasks of one queue until `run_task` returns false, which marks its end, or until any thread fails.
    pub fn drain(
        &self,
        queue_index: usize,
        mut run_task: impl FnMut(usize) -> Result<bool>,
    ) -> Result<(), TaskFailure> {
        while !self.has_failed.load(Relaxed) {
            // Cancellation is checked first: a claimed task always starts, since later ones may wait for it.
            self.progress.check_cancelled().map_err(|error| TaskFailure { task_id: (N, 0), error })?;
            let task_index = self.next_tasks[queue_index].fetch_add(1, Relaxed);
            if !run_task(task_index)
                .map_err(|error| TaskFailure { task_id: (queue_index, task_index), error })?
            {
                break;
            }
            self.progress.advance(1);
        }
        Ok(())
    }
}

/// Calls `run_worker` with each index below `thread_count`, on separate threads. Index 0 runs on the caller's.
fn run_on_threads<T: Send>(thread_count: usize, run_worker: impl Fn(usize) -> T + Sync) -> Vec<T> {
    if thread_count <= 1 {
        return vec![run_worker(0)];
    }
    std::thread::scope(|scope| {
        let run_worker = &run_worker;
        // Workers claim their tasks, so a thread that cannot be spawned only slows the job.
        let spawn_worker =
            |index| std::thread::Builder::new().spawn_scoped(scope, move || run_worker(index)).ok();
        let handles: Vec<_> = (1..thread_count).filter_map(spawn_worker).collect();
        let mut results = vec![run_worker(0)];
        results.extend(
            handles.into_iter().map(|handle| handle.join().unwrap_or_else(|panic| resume_unwind(panic))),
        );
        results
    })
}

impl Resources {
    /// Runs `thread_count` workers over shared queues, and returns their results or the first task's error.
    pub(crate) fn run_workers<const N: usize, S: Send>(
        &self,
        thread_count: usize,
        run_worker: impl Fn(usize, &TaskQueues<'_, N>) -> Result<S, TaskFailure> + Sync,
    ) -> Result<Vec<S>> {
        let queues = TaskQueues {
            next_tasks: [0; N].map(AtomicUsize::new),
            has_failed: false.into(),
            progress: &self.progress,
        };
        let mut results = run_on_threads(thread_count, |thread_index| {
            run_worker(thread_index, &queues).inspect_err(|_| queues.has_failed.store(true, Relaxed))
        });
        // `Cancelled` sorts after other errors, because it may only be their consequence.
        results.sort_by_key(|result| match result {
            Err(failure) => (matches!(failure.error, Error::Cancelled), failure.task_id),
            Ok(_) => (true, (usize::MAX, 0)),
        });
        results.into_iter().map(|result| result.map_err(|failure| failure.error)).collect()
    }

    /// Runs tasks `0..task_count`, each counted as a step of progress, and returns the state of each thread.
    ///
    /// A thread runs its tasks in ascending order. If several tasks fail, the error of the first is returned.
    pub fn run_tasks<S: Send>(
        &self,
        task_count: usize,
        create_state: impl Fn() -> S + Sync,
        run_task: impl Fn(&mut S, usize) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        self.run_workers::<1, _>(self.threads.min(task_count), |_, queues| {
            let mut state = create_state();
            queues.drain(0, |index| {
                if index < task_count { run_task(&mut state, index).map(|()| true) } else { Ok(false) }
            })?;
            Ok(state)
        })
    }

    /// Runs tasks `0..task_count` and passes the outputs that they emit to `sink`, in task order.
    ///
    /// A later task blocks while two outputs for each thread are buffered, so memory is bounded if outputs are.
    pub fn map_ordered<S: Send, T: Send>(
        &self,
        task_count: usize,
        create_state: impl Fn() -> S + Sync,
        run_task: impl Fn(&mut S, usize, EmitCallback<'_, T>) -> Result<()> + Sync,
        mut sink: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        if self.threads.min(task_count) <= 1 {
            let mut state = create_state();
            return (0..task_count).try_for_each(|task_index| {
                self.progress.check_cancelled()?;
                run_task(&mut state, task_index, &mut |output| {
                    self.progress.check_cancelled().and_then(|()| sink(output))
                })?;
                self.progress.advance(1);
                Ok(())
            });
        }
        let buffer = ReorderBuffer {
            state: Mutex::new(ReorderState {
                head: 0,
                buffered_count: 0,
                pending: BTreeMap::new(),
                is_aborted: false,
            }),
            state_changed: Condvar::new(),
            sink: Mutex::new(sink),
            capacity: 2 * self.threads,
        };
        let run_guarded = |state: &mut S, task_index| {
            let guard = AbortGuard(&buffer);
            run_task(state, task_index, &mut |output| {
                self.progress.check_cancelled().and_then(|()| buffer.emit(task_index, output))
            })?;
            buffer.finish_task(task_index)?;
            std::mem::forget(guard);
            Ok(())
        };
        self.run_tasks(task_count, create_state, run_guarded).map(drop)
    }
}

/// A bounded buffer that restores task order in front of a sink.
struct ReorderBuffer<T, F> {
    state: Mutex<ReorderState<T>>,
    state_changed: Condvar,
    sink: Mutex<F>,
    capacity: usize,
}

struct ReorderState<T> {
    /// The only task that may call the sink.
    head: usize,
    buffered_count: usize,
    /// The buffered outputs of each later task, and whether it has finished.
    pending: BTreeMap<usize, (VecDeque<T>, bool)>,
    is_aborted: bool,
}

impl<T, F: FnMut(T) -> Result<()>> ReorderBuffer<T, F> {
    fn emit(&self, task_index: usize, output: T) -> Result<()> {
        let must_wait = |state: &mut ReorderState<T>| {
            state.head != task_index && state.buffered_count >= self.capacity && !state.is_aborted
        };
        let mut state = self
            .state_changed
            .wait_while(lock(&self.state), must_wait)
            .unwrap_or_else(PoisonError::into_inner);
        if state.is_aborted {
            return Err(Error::Cancelled);
        }
        if state.head == task_index {
            drop(state);
            return lock(&self.sink)(output);
        }
        state.buffered_count += 1;
        state.pending.entry(task_index).or_default().0.push_back(output);
        Ok(())
    }

    /// Marks a task finished. If it was the head, flushes the following tasks up to the first unfinished one.
    fn finish_task(&self, task_index: usize) -> Result<()> {
        let mut state = lock(&self.state);
        if state.head != task_index {
            state.pending.entry(task_index).or_default().1 = true;
            return Ok(());
        }
        let mut next = task_index + 1;
        while let Some((outputs, is_finished)) = state.pending.get_mut(&next) {
            match (outputs.pop_front(), *is_finished) {
                (Some(output), _) => {
                    state.buffered_count -= 1;
                    drop(state);
                    self.state_changed.notify_all();
                    lock(&self.sink)(output)?;
                    state = lock(&self.state);
                }
                (None, is_finished) => {
                    state.pending.remove(&next);
                    next += usize::from(is_finished);
                }
            }
        }
        state.head = next;
        self.state_changed.notify_all();
        Ok(())
    }
}

/// Wakes the blocked tasks when a task fails or panics, because they would never become the head.
struct AbortGuard<'a, T, F>(&'a ReorderBuffer<T, F>);

impl<T, F> Drop for AbortGuard<'_, T, F> {
    fn drop(&mut self) {
        lock(&self.0.state).is_aborted = true;
        self.0.state_changed.notify_all();
    }
}
