//! Progress of a long call: as notices to its caller, and in `pg_stat_activity` for others.
//!
//! The server has no progress views for extensions, and shared memory of our own would need
//! preloading, so the view `vkf_progress` reads the reported application name.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pgrx::pg_sys;

use super::errors::{ERRCODE_SUCCESSFUL_COMPLETION, Report};
use crate::fca::{Control, Progress};

const STATUS_INTERVAL: Duration = Duration::from_millis(250);
const FIRST_NOTICE: Duration = Duration::from_secs(3);
const NOTICE_INTERVAL: Duration = Duration::from_secs(10);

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
        let phase = if phase.is_empty() { "working" } else { phase };
        let total = total.map(|total| format!(" of {total}")).unwrap_or_default();
        let status = format!("vkf_pg: {phase}, {done}{total}");
        self.next_status.set(now + STATUS_INTERVAL);
        self.has_status.set(true);
        // SAFETY: the server copies the C string.
        unsafe { pg_sys::pgstat_report_appname(format!("{status}\0").as_ptr().cast()) };
        if now >= self.next_notice.get() {
            self.next_notice.set(now + NOTICE_INTERVAL);
            Report::new(ERRCODE_SUCCESSFUL_COMPLETION, status).notice();
        }
    }
}

impl Drop for Announcer {
    fn drop(&mut self) {
        if self.has_status.get() {
            // SAFETY: the setting is always a C string.
            unsafe { pg_sys::pgstat_report_appname(pg_sys::application_name) };
        }
    }
}
