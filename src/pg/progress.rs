//! Progress of a long call: as notices to its caller, and in the view `vkf_progress` for others.
//!
//! Shared memory of our own would need preloading. But each backend has counters for the progress
//! of commands, and no command uses the last three.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::pg::errors::{ERRCODE_SUCCESSFUL_COMPLETION, Report, Result};
use crate::pg::ffi::{Call, Rows, compat, server};
use crate::runtime::{Control, Phase, Progress};

const STATUS_INTERVAL: Duration = Duration::from_millis(250);
const FIRST_NOTICE: Duration = Duration::from_secs(3);
const NOTICE_INTERVAL: Duration = Duration::from_secs(10);
const COUNTERS: [i32; 3] = [17, 18, 19];

sql_functions!(vkf_running_calls);

pub struct Announcer {
    next_status: Cell<Instant>,
    next_notice: Cell<Instant>,
    has_status: Cell<bool>,
}

impl Announcer {
    pub fn new(started: Instant) -> Self {
        Self {
            next_status: Cell::new(started + STATUS_INTERVAL),
            next_notice: Cell::new(started + FIRST_NOTICE),
            has_status: Cell::new(false),
        }
    }

    pub fn announce(&self, control: &Control) {
        let now = Instant::now();
        if now < self.next_status.get() {
            return;
        }
        let Progress { phase, done, total } = control.progress();
        self.next_status.set(now + STATUS_INTERVAL);
        self.has_status.set(true);
        let pid = std::process::id() as i32;
        server::publish_progress(
            COUNTERS,
            [mark(pid, phase as usize), done as i64, total.map_or(-1, |total| total as i64)],
        );
        if now >= self.next_notice.get() {
            self.next_notice.set(now + NOTICE_INTERVAL);
            let total = total.map(|total| format!(" of {total}")).unwrap_or_default();
            let status = format!("vkf_pg: {}, {done}{total}", Phase::NAMES[phase as usize]);
            Report::new(ERRCODE_SUCCESSFUL_COMPLETION, status).notice();
        }
    }
}

impl Drop for Announcer {
    fn drop(&mut self) {
        if self.has_status.get() {
            server::publish_progress(COUNTERS, [0; 3]);
        }
    }
}

/// The counter that marks a running call and its phase. It includes the process id, because a new
/// process inherits the counters of one that was terminated.
fn mark(pid: i32, phase: usize) -> i64 {
    i64::from(pid) << 32 | 0x766b_6600 | phase as i64
}

fn vkf_running_calls(call: &Call, (): ()) -> Result<Rows> {
    let mut rows = Rows::new(call);
    for (pid, counters) in compat::progress_of_backends() {
        let [marked, done, total] = COUNTERS.map(|index| counters[index as usize]);
        if let Some(phase) = (0..Phase::NAMES.len()).find(|&phase| mark(pid, phase) == marked) {
            rows.push(|| values![pid, Phase::NAMES[phase], done, (total >= 0).then_some(total)]);
        }
    }
    Ok(rows)
}
