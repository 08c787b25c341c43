//! Long work on the backend's own threads, watched by the main thread.
//!
//! The threads never call the server. The main thread handles interrupts, and stops the threads
//! before an error unwinds or the process exits, since either frees what they are reading.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::pg::errors::{ERRCODE_INSUFFICIENT_RESOURCES, Report, Result};
use crate::pg::ffi::{settings, threads};
use crate::pg::progress::Announcer;
use crate::runtime::Control;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const STACK_BYTES: usize = 16 << 20;

thread_local! {
    static POOL: RefCell<Option<Rc<ThreadPool>>> = const { RefCell::new(None) };
}

/// Set while the main thread waits for cancelled work. The pool serves one job at a time.
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

/// The panic payload with which a checkpoint unwinds cancelled work.
struct Stopped;

/// The handler of the engine's checkpoints.
pub fn at_checkpoint() {
    if IS_STOPPING.load(Relaxed) {
        panic::resume_unwind(Box::new(Stopped));
    } else if threads::is_interrupt_pending() && rayon::current_thread_index().is_none() {
        pgrx::check_for_interrupts!();
    }
}

/// One call's memory budget, progress and threads.
pub struct Job {
    pub control: Control,
    pub started: Instant,
    announcer: Announcer,
}

impl Job {
    pub fn start() -> Self {
        Self::with_budget_of_at_least(0)
    }

    pub fn with_budget_of_at_least(bytes: usize) -> Self {
        let started = Instant::now();
        Self {
            control: Control::new(settings::max_memory().max(bytes)),
            started,
            announcer: Announcer::new(started),
        }
    }

    /// Handles interrupts and announces progress. Long loops on the main thread call this.
    pub fn poll(&self) {
        pgrx::check_for_interrupts!();
        self.announcer.announce(&self.control);
    }

    /// Like [`Self::run`], but work that `is_brief` stays on the main thread and must not use rayon.
    pub fn run_unless<T: Send, E: Send + Into<Report>>(
        &self,
        is_brief: bool,
        work: impl FnOnce(&Control) -> std::result::Result<T, E> + Send,
    ) -> Result<T> {
        if is_brief { work(&self.control).map_err(Into::into) } else { self.run(work) }
    }

    /// Runs `work` on the pool, where rayon's parallel calls use the same threads.
    pub fn run<T: Send, E: Send + Into<Report>>(
        &self,
        work: impl FnOnce(&Control) -> std::result::Result<T, E> + Send,
    ) -> Result<T> {
        self.run_beside(work, || Ok(()))
    }

    /// Like [`Self::run`], while the main thread does something else. If that fails, the work stops.
    pub fn run_beside<T: Send, E: Send + Into<Report>>(
        &self,
        work: impl FnOnce(&Control) -> std::result::Result<T, E> + Send,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<T> {
        let (control, mut result) = (&self.control, None);
        pool()?.in_place_scope(|scope| {
            let (running, finished) = mpsc::channel();
            let result = &mut result;
            scope.spawn(move |_| {
                let _running = running;
                match panic::catch_unwind(AssertUnwindSafe(|| work(control))) {
                    Ok(outcome) => *result = Some(outcome),
                    // The error that stopped the work is on its way up the main thread.
                    Err(cause) if cause.is::<Stopped>() => {}
                    Err(cause) => panic::resume_unwind(cause),
                }
            });
            let watch = Watch { control, finished };
            threads::finally(&|| watch.stop(), || {
                meanwhile()?;
                while watch.finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    self.poll();
                }
                Ok::<_, Report>(())
            })
        })?;
        result.expect("the scope passes on a panic of the work").map_err(Into::into)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        const LARGE_JOB: Duration = Duration::from_millis(200);
        if self.started.elapsed() > LARGE_JOB {
            threads::return_free_memory();
        }
    }
}

/// Work in progress. The channel carries nothing, and closes when the work ends.
struct Watch<'a> {
    control: &'a Control,
    finished: Receiver<()>,
}

impl Watch<'_> {
    fn stop(&self) {
        if self.finished.try_recv() != Err(mpsc::TryRecvError::Disconnected) {
            self.control.cancel();
            IS_STOPPING.store(true, Relaxed);
            let _ = self.finished.recv();
            IS_STOPPING.store(false, Relaxed);
        }
    }
}

/// The threads sleep between jobs, and are replaced when `vkf.max_threads` changes.
fn pool() -> Result<Rc<ThreadPool>> {
    let threads = settings::max_threads();
    if let Some(pool) =
        POOL.with_borrow(Clone::clone).filter(|pool| pool.current_num_threads() == threads)
    {
        return Ok(pool);
    }
    let builder = ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .thread_name(|_| "vkf_pg".into());
    let pool = Rc::new(threads::with_signals_blocked(|| builder.build()).map_err(|error| {
        Report::new(ERRCODE_INSUFFICIENT_RESOURCES, format!("could not start threads: {error}"))
            .hint("Lower vkf.max_threads.")
    })?);
    POOL.set(Some(pool.clone()));
    Ok(pool)
}
