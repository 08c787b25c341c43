//! The settings. Anyone may lower a limit, and only a superuser may raise it.

use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_void};

use pgrx::pg_sys::{self, GucSource, Oid};
use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_guard};

use crate::pg::ffi::compat;
use crate::pg::ffi::encoding::cstring_to_string;
use crate::runtime::{self, Control, Reservation, simd};

const MAX_THREADS_NAME: &CStr = c"vkf.max_threads";
const MAX_MEMORY_NAME: &CStr = c"vkf.max_memory";

static MAX_THREADS: GucSetting<i32> = GucSetting::<i32>::new(2);
static MAX_MEMORY_KB: GucSetting<i32> = GucSetting::<i32>::new(1024 * 1024);
static VECTOR_INSTRUCTIONS: GucSetting<bool> = GucSetting::<bool>::new(true);

/// A setting's name, a value, and the role that set it.
type Assignment = (&'static CStr, c_int, Oid);

thread_local! {
    /// The values that were set before the library was loaded, while they are being checked. The
    /// server does not tell a check hook who set the value.
    static EARLIER: RefCell<Option<Vec<Assignment>>> = const { RefCell::new(None) };
    /// The budget that aggregates share, with its size in bytes.
    static AGGREGATES_BUDGET: RefCell<Option<(usize, Control)>> = const { RefCell::new(None) };
}

pub fn max_threads() -> usize {
    MAX_THREADS.get() as usize
}

/// `vkf.max_memory`, in bytes.
pub fn max_memory() -> usize {
    MAX_MEMORY_KB.get() as usize * 1024
}

/// Claims memory for brief work that belongs to no job, from a budget of its own.
pub fn reserve(bytes: usize) -> runtime::Result<Reservation> {
    Control::new(max_memory()).reserve(bytes)
}

/// The one budget that all the groups of all running aggregates share.
pub fn budget_of_aggregates() -> Control {
    let size = max_memory();
    AGGREGATES_BUDGET.with_borrow_mut(|budget| {
        budget.take_if(|(old_size, _)| *old_size != size);
        budget.get_or_insert_with(|| (size, Control::new(size))).1.clone()
    })
}

pub fn claimed_by_aggregates() -> usize {
    max_memory() - budget_of_aggregates().available()
}

pub fn define() {
    let limits = [(MAX_THREADS_NAME, 0), (MAX_MEMORY_NAME, pg_sys::GUC_UNIT_KB as c_int)];
    EARLIER.set(Some(limits.into_iter().flat_map(|(name, unit)| earlier(name, unit)).collect()));
    // SAFETY: the hooks are guarded, and the names are static.
    unsafe {
        GucRegistry::define_int_guc_with_hooks(
            MAX_THREADS_NAME,
            c"Sets the number of threads that one training or query on a context uses.",
            c"Results do not depend on it. Only a superuser can raise it.",
            &MAX_THREADS,
            1,
            256,
            GucContext::Userset,
            GucFlags::default(),
            Some(check_max_threads),
            None,
            None,
        );
        GucRegistry::define_int_guc_with_hooks(
            MAX_MEMORY_NAME,
            c"Sets the memory that one training, context or query on a context may use.",
            c"Past it, the weighted method trains on a sample and everything else is refused. Only a superuser can raise it.",
            &MAX_MEMORY_KB,
            1024,
            i32::MAX,
            GucContext::Userset,
            GucFlags::UNIT_KB,
            Some(check_max_memory),
            Some(assign_max_memory),
            None,
        );
        GucRegistry::define_bool_guc_with_hooks(
            c"vkf.vector_instructions",
            c"Enables the processor's vector instructions.",
            c"Results do not depend on it.",
            &VECTOR_INSTRUCTIONS,
            GucContext::Userset,
            GucFlags::default(),
            None,
            Some(assign_vector_instructions),
            None,
        );
        pg_sys::MarkGUCPrefixReserved(c"vkf".as_ptr());
    }
    EARLIER.set(None);
}

/// The values that a placeholder has or will return to, with the roles that set them.
fn earlier(name: &'static CStr, unit: c_int) -> Vec<Assignment> {
    // SAFETY: a placeholder is a setting of type string, whose values are C strings or null.
    unsafe {
        let is_placeholder = |&&it: &&*mut pg_sys::config_generic| {
            (*it).flags & pg_sys::GUC_CUSTOM_PLACEHOLDER as c_int != 0
                && CStr::from_ptr((*it).name).to_bytes().eq_ignore_ascii_case(name.to_bytes())
        };
        let Some(&setting) = compat::settings().iter().find(is_placeholder) else {
            return Vec::new();
        };
        let texts = &*setting.cast::<pg_sys::config_string>();
        let mut values =
            vec![(*texts.variable, (*setting).srole), (texts.reset_val, (*setting).reset_srole)];
        for level in std::iter::successors((*setting).stack.as_ref(), |it| it.prev.as_ref()) {
            values.push((level.prior.val.stringval, level.srole));
            if level.state == pg_sys::GucStackState::GUC_SET_LOCAL {
                values.push((level.masked.val.stringval, level.masked_srole));
            }
        }
        let parse = |(text, role): (*mut std::ffi::c_char, Oid)| {
            let mut value = 0;
            (!text.is_null() && pg_sys::parse_int(text, &mut value, unit, std::ptr::null_mut()))
                .then_some((name, value, role))
        };
        values.into_iter().filter_map(parse).collect()
    }
}

/// Whoever may have asked for this value.
fn setters(name: &CStr, value: c_int) -> Vec<Oid> {
    EARLIER.with_borrow(|earlier| match earlier {
        Some(all) => all.iter().filter(|it| (it.0, it.1) == (name, value)).map(|it| it.2).collect(),
        None => vec![compat::unguarded::GetUserId()],
    })
}

extern "C-unwind" fn assign_max_memory(_kilobytes: c_int, _: *mut c_void) {
    #[cfg(target_os = "linux")]
    crate::pg::ffi::allocator::follow_budget(_kilobytes as usize * 1024);
}

extern "C-unwind" fn assign_vector_instructions(enabled: bool, _: *mut c_void) {
    simd::set_highest(if enabled { simd::Level::Avx512 } else { simd::Level::Portable });
}

#[pg_guard]
unsafe extern "C-unwind" fn check_max_threads(
    value: *mut c_int,
    _extra: *mut *mut c_void,
    source: GucSource::Type,
) -> bool {
    // SAFETY: the server passes the proposed value.
    may_set(MAX_THREADS_NAME, unsafe { *value }, source)
}

#[pg_guard]
unsafe extern "C-unwind" fn check_max_memory(
    value: *mut c_int,
    _extra: *mut *mut c_void,
    source: GucSource::Type,
) -> bool {
    // SAFETY: the server passes the proposed value.
    may_set(MAX_MEMORY_NAME, unsafe { *value }, source)
}

fn may_set(name: &CStr, value: c_int, source: GucSource::Type) -> bool {
    // Other sources are the administrator's files, or were tested when they were stored.
    let is_from_user = matches!(
        source,
        GucSource::PGC_S_CLIENT | GucSource::PGC_S_TEST | GucSource::PGC_S_SESSION
    );
    // SAFETY: the catalogs are read only inside a transaction. A parallel worker copies values
    // that its leader has checked.
    unsafe {
        if !is_from_user || pg_sys::InitializingParallelWorker {
            return true;
        }
        let limit = cstring_to_string(pg_sys::GetConfigOptionResetString(name.as_ptr()));
        let allowed = limit.parse().is_ok_and(|limit: c_int| value <= limit)
            || pg_sys::IsTransactionState()
                && setters(name, value).into_iter().all(|role| pg_sys::superuser_arg(role));
        if !allowed {
            pg_sys::GUC_check_errcode(
                pgrx::PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE as c_int,
            );
            pg_sys::GUC_check_errdetail_string =
                c"Only a superuser can raise this limit.".as_ptr().cast_mut();
        }
        allowed
    }
}
