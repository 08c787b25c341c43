//! Fixed settings for the server's conversions between values and text.

use pgrx::pg_sys;

use crate::pg::compat::missing;

/// The variables behind `DateStyle`, `IntervalStyle`, `TimeZone`, `extra_float_digits`,
/// `bytea_output`, `array_nulls` and `quote_all_identifiers`. Setting them directly is cheap enough
/// to do for each value.
struct Styles {
    date: (i32, i32),
    interval: i32,
    zone: *mut pg_sys::pg_tz,
    float_digits: i32,
    bytea: i32,
    array_nulls: bool,
    quote_all: bool,
}

impl Styles {
    /// Exchanges these values with the session's.
    fn swap(&mut self) {
        // SAFETY: only the main thread uses these variables.
        unsafe {
            std::ptr::swap(&raw mut pg_sys::DateStyle, &mut self.date.0);
            std::ptr::swap(&raw mut pg_sys::DateOrder, &mut self.date.1);
            std::ptr::swap(&raw mut pg_sys::IntervalStyle, &mut self.interval);
            std::ptr::swap(&raw mut pg_sys::session_timezone, &mut self.zone);
            std::ptr::swap(&raw mut pg_sys::extra_float_digits, &mut self.float_digits);
            std::ptr::swap(&raw mut missing::bytea_output, &mut self.bytea);
            std::ptr::swap(&raw mut pg_sys::Array_nulls, &mut self.array_nulls);
            std::ptr::swap(&raw mut pg_sys::quote_all_identifiers, &mut self.quote_all);
        }
    }
}

impl Drop for Styles {
    fn drop(&mut self) {
        self.swap();
    }
}

/// Runs `convert` with ISO dates, UTC, shortest exact floats and the other defaults.
pub fn with_fixed_styles<T>(convert: impl FnOnce() -> T) -> T {
    const HEXADECIMAL: i32 = 1;
    thread_local! {
        // SAFETY: GMT needs no time zone file, and the server keeps it for good.
        static UTC: *mut pg_sys::pg_tz = unsafe { pg_sys::pg_tzset(c"GMT".as_ptr()) };
    }
    let mut styles = Styles {
        date: (pg_sys::USE_ISO_DATES as i32, pg_sys::DATEORDER_YMD as i32),
        interval: pg_sys::INTSTYLE_POSTGRES as i32,
        zone: UTC.with(|zone| *zone),
        float_digits: 1,
        bytea: HEXADECIMAL,
        array_nulls: true,
        quote_all: false,
    };
    styles.swap();
    convert()
}
