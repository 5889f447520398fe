//! The threading mode, progress counter and cancellation flag of one job.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::memory;
use crate::error::{Error, Result};

type PollCallback<'a> = &'a (dyn Fn(&ExecutionContext) + Sync);

#[derive(Default)]
pub struct ExecutionContext<'a> {
    is_parallel: bool,
    poll_callback: Option<PollCallback<'a>>,
    is_cancelled: AtomicBool,
    completed_work: AtomicU64,
    total_work: AtomicU64,
}

impl<'a> ExecutionContext<'a> {
    /// Runs on the calling thread, without rayon.
    pub fn new_serial() -> Self {
        Self::default()
    }

    /// As `new_serial`. `check_cancelled` calls `poll_callback`, which may request cancellation.
    pub fn new_polled(poll_callback: PollCallback<'a>) -> Self {
        Self { poll_callback: Some(poll_callback), ..Self::default() }
    }

    /// Runs on the current rayon pool.
    pub fn new_parallel() -> Self {
        Self { is_parallel: true, ..Self::default() }
    }

    pub fn request_cancellation(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// The completed fraction of the total work.
    pub fn get_progress(&self) -> f64 {
        self.completed_work.load(Relaxed) as f64 / self.total_work.load(Relaxed).max(1) as f64
    }

    pub(crate) fn set_total_work(&self, work: usize) {
        self.total_work.store(work as u64, Relaxed);
    }

    pub(crate) fn add_progress(&self, work: usize) {
        self.completed_work.fetch_add(work as u64, Relaxed);
    }

    pub(crate) fn get_thread_count(&self) -> usize {
        if self.is_parallel { rayon::current_num_threads() } else { 1 }
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if let Some(poll_callback) = self.poll_callback {
            poll_callback(self);
        }
        if self.is_cancelled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// A vector of `len` copies of `value`. All threads write a large one, and share its page faults.
    pub(crate) fn repeat_value<T: Clone + Send>(&self, value: T, len: usize) -> Result<Vec<T>> {
        const MIN_TASK_BYTES: usize = 1 << 18;
        let mut vector = memory::allocate_capacity(len)?;
        if self.is_parallel {
            let values = rayon::iter::repeat_n(value, len);
            vector.par_extend(values.with_min_len(MIN_TASK_BYTES / size_of::<T>()));
        } else {
            vector.resize(len, value);
        }
        Ok(vector)
    }

    /// Applies `function` to each item, in parallel if enabled. Results are in the items' order.
    pub(crate) fn map_items<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        function: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let map_item = |item| self.check_cancelled().and_then(|()| function(item));
        if self.is_parallel {
            Vec::from_iter(items).into_par_iter().with_max_len(1).map(map_item).collect()
        } else {
            items.into_iter().map(map_item).collect()
        }
    }
}
