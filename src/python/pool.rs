//! Runs a job without the GIL, on a private thread pool if it is large, and handles Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;
use crate::util::context::ExecutionContext;

/// A job with less estimated work, in nanoseconds, runs on the calling thread.
const MIN_PARALLEL_WORK: usize = 100_000;
const POLL_PERIOD: Duration = Duration::from_millis(50);
const MAX_THREADS: usize = 1024;

/// `work` is the job's estimated duration in nanoseconds. `progress` is called with the completed
/// fraction every `POLL_PERIOD`.
pub fn run_job<T: Send>(
    py: Python<'_>,
    thread_count: Option<usize>,
    work: usize,
    progress: Option<Py<PyAny>>,
    job: impl FnOnce(&ExecutionContext) -> Result<T> + Send,
) -> PyResult<T> {
    let thread_count = match work {
        ..MIN_PARALLEL_WORK => 1,
        _ => thread_count.unwrap_or_else(get_default_thread_count).min(MAX_THREADS),
    };
    let pool = (thread_count > 1).then(|| get_pool(py, thread_count)).transpose()?;
    let exception = OnceLock::new();
    // `check_signals` works only on the main thread, so the calling thread polls.
    let poll = |context: &ExecutionContext| {
        let result = Python::attach(|py| {
            py.check_signals()?;
            let report = |progress: &Py<PyAny>| progress.call1(py, (context.get_progress(),));
            progress.as_ref().map(report).transpose()
        });
        if let Err(error) = result {
            exception.get_or_init(|| error);
            context.request_cancellation();
        }
    };
    let result = py.detach(|| match pool {
        Some(pool) => run_on_pool(&pool, job, poll),
        None => run_on_current_thread(job, poll),
    });
    exception.into_inner().map_or_else(|| Ok(result?), Err)
}

fn run_on_current_thread<T>(
    job: impl FnOnce(&ExecutionContext) -> Result<T>,
    poll: impl Fn(&ExecutionContext) + Sync,
) -> Result<T> {
    let last_poll_time = Mutex::new(Instant::now());
    job(&ExecutionContext::new_polled(&|context| {
        let mut last_poll_time = last_poll_time.lock().unwrap();
        if last_poll_time.elapsed() >= POLL_PERIOD {
            poll(context);
            *last_poll_time = Instant::now();
        }
    }))
}

fn run_on_pool<T: Send>(
    pool: &ThreadPool,
    job: impl FnOnce(&ExecutionContext) -> Result<T> + Send,
    poll: impl Fn(&ExecutionContext),
) -> Result<T> {
    let (context, (sender, receiver)) = (&ExecutionContext::new_parallel(), channel());
    let result = pool.in_place_scope(|scope| {
        scope.spawn(move |_| sender.send(job(context)).unwrap_or_default());
        loop {
            match receiver.recv_timeout(POLL_PERIOD) {
                Err(RecvTimeoutError::Timeout) => poll(context),
                result => return result,
            }
        }
    });
    result.expect("the scope propagates a panic of the job before this line")
}

/// The number of cores available to the process, capped by `OMP_NUM_THREADS`.
fn get_default_thread_count() -> usize {
    // Reading the cgroup's limit takes system calls, so the result is cached.
    static CORE_COUNT: OnceLock<usize> = OnceLock::new();
    let core_count =
        *CORE_COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from));
    let limit = std::env::var("OMP_NUM_THREADS").ok();
    let limit = limit.and_then(|limit| limit.split(',').next()?.trim().parse::<usize>().ok());
    limit.filter(|&limit| limit > 0).map_or(core_count, |limit| limit.min(core_count))
}

/// The caller holds the GIL, which the module requires (`gil_used = true`), so no thread can fork
/// while `CURRENT` is locked.
fn get_pool(_: Python<'_>, thread_count: usize) -> PyResult<Arc<ThreadPool>> {
    static CURRENT: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let (mut current, process_id) = (CURRENT.lock().unwrap(), std::process::id());
    // A forked child inherits the pool without its threads, so dropping it would deadlock.
    std::mem::forget(current.take_if(|(owner_id, _)| *owner_id != process_id));
    if let Some((_, pool)) = &*current
        && pool.current_num_threads() == thread_count
    {
        return Ok(pool.clone());
    }
    let builder = ThreadPoolBuilder::new().num_threads(thread_count).stack_size(8 << 20);
    let pool =
        builder.thread_name(|index| format!("hunt_rs-{index}")).build().map_err(|error| {
            PyMemoryError::new_err(format!(
                "can't start {thread_count} threads ({error}); lower n_jobs"
            ))
        })?;
    Ok(current.insert((process_id, Arc::new(pool))).1.clone())
}
