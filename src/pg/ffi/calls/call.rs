//! One call of an SQL function.

use std::any::TypeId;
use std::cell::{RefCell, RefMut};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pgrx::{PgMemoryContexts, pg_sys};

use crate::pg::ffi::encoding::quoted_schema;
use crate::pg::ffi::report::{Report, Result};
use crate::pg::ffi::{IntoSql, Node, Value, server, varlena_bytes};

/// Exports functions of the form `fn(&Call, impl Arguments) -> Result<impl IntoSql>`.
///
/// The functions refuse to run until the extension is updated to the library's version. Functions
/// listed after `before_update:` do run, so they must suit their declarations in every earlier
/// release.
macro_rules! sql_functions {
    (before_update: $($name:ident),+ $(,)?) => { $(sql_functions!(@export $name);)+ };
    ($($name:ident),+ $(,)?) => {
        $(sql_functions!(@export $name, $crate::pg::ffi::release::require_update);)+
    };
    (@export $name:ident $(, $precondition:path)?) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($name)))]
            extern "C" fn info() -> &'static pgrx::pg_sys::Pg_finfo_record {
                &pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }

            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C-unwind" fn entry(info: pgrx::pg_sys::FunctionCallInfo) -> pgrx::pg_sys::Datum {
                use $crate::pg::ffi::{Call, Checked};
                static CHECKED: Checked = Checked::new();
                let body = |call: &Call| {
                    $($precondition()?;)?
                    // SAFETY: the list is this function's own.
                    $name(call, unsafe { CHECKED.arguments(call) }?)
                };
                // SAFETY: only the server's function manager calls this.
                unsafe { Call::enter(info, body) }
            }
        };
    };
}

/// The values of a row or of a query's parameters.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::pg::ffi::IntoSql::into_sql($value)),*] };
}

/// Raises the error or panic of `work` in the server, once all that `work` owned is dropped.
///
/// # Safety
/// The caller owns nothing that needs dropping.
#[inline(always)]
pub(in crate::pg::ffi) unsafe fn guarded<T: Default>(work: impl FnOnce() -> Result<T>) -> T {
    let run = || work().map_err(Report::encode);
    // SAFETY: as the caller promises.
    unsafe {
        // The guard of pgrx is a call of its own, so it is entered only when there is a panic.
        let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
            pg_sys::submodules::panic::pgrx_extern_c_guard(|| resume_unwind(panic))
        });
        outcome.unwrap_or_else(|error| {
            error.report(pg_sys::PGERROR);
            T::default()
        })
    }
}

pub struct Call {
    info: pg_sys::FunctionCallInfo,
    /// The context that was current at the start, which outlasts the call.
    memory: pg_sys::MemoryContext,
}

impl Call {
    /// # Safety
    /// `info` comes from the function manager, and the caller owns nothing that needs dropping.
    #[inline(always)]
    pub unsafe fn enter<T: IntoSql>(
        info: pg_sys::FunctionCallInfo,
        body: impl FnOnce(&Self) -> Result<T>,
    ) -> pg_sys::Datum {
        // SAFETY: as the caller promises.
        unsafe {
            let call = Self { info, memory: pg_sys::CurrentMemoryContext };
            let value = guarded(
                #[inline(always)]
                || body(&call).map(IntoSql::into_sql),
            );
            (*info).isnull = value.is_none();
            value.unwrap_or(pg_sys::Datum::null())
        }
    }

    pub(in crate::pg::ffi) fn info(&self) -> pg_sys::FunctionCallInfo {
        self.info
    }

    pub(in crate::pg::ffi) fn memory(&self) -> pg_sys::MemoryContext {
        self.memory
    }

    /// Whether the call site's state lasts at least as long as a result that is allocated now.
    #[inline(always)]
    pub fn site_outlasts_result(&self) -> bool {
        // SAFETY: the context exists, and goes no later than its parent.
        unsafe { (*self.memory).parent == self.function().fn_mcxt }
    }

    #[inline(always)]
    pub(in crate::pg::ffi) fn function(&self) -> &pg_sys::FmgrInfo {
        // SAFETY: the function manager always sets `flinfo`.
        unsafe { &*(*self.info).flinfo }
    }

    #[inline(always)]
    pub fn argument_count(&self) -> usize {
        self.arguments().len()
    }

    #[inline(always)]
    fn arguments(&self) -> &[pg_sys::NullableDatum] {
        // SAFETY: the call holds `nargs` arguments.
        unsafe { (*self.info).args.as_slice((*self.info).nargs as usize) }
    }

    /// `None` for NULL, and for an argument that this overload lacks.
    #[inline(always)]
    pub fn datum(&self, index: usize) -> Value {
        match self.arguments().get(index) {
            Some(argument) if !argument.isnull => Some(argument.value),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn function_oid(&self) -> pg_sys::Oid {
        self.function().fn_oid
    }

    /// The content of a variable-length value, detoasted into memory that outlasts the call.
    ///
    /// # Safety
    /// `datum` has variable length, and lives as long as the call.
    #[inline(always)]
    pub(in crate::pg::ffi) unsafe fn bytes(&self, datum: pg_sys::Datum) -> &[u8] {
        // SAFETY: as the caller promises.
        unsafe { crate::pg::ffi::run_in(self.memory, || varlena_bytes(datum)) }
    }

    /// The actual type of a polymorphic or `"any"` argument.
    pub fn argument_type(&self, index: usize) -> pg_sys::Oid {
        // SAFETY: it returns an invalid OID where there is no expression.
        unsafe { pg_sys::get_fn_expr_argtype((*self.info).flinfo, index as i32) }
    }

    /// The expression that computes an argument, unless this is an aggregate's call.
    pub(in crate::pg::ffi) fn argument_expression(&self, index: usize) -> Option<Node<'_>> {
        // SAFETY: the plan outlasts the call.
        let expression = unsafe { Node::new(self.function().fn_expr) }?;
        expression.cast::<pg_sys::FuncExpr>()?.args().get(index).copied()
    }

    /// The state of the trigger, aggregate or window that makes the call.
    pub fn caller(&self) -> Option<Node<'_>> {
        // SAFETY: it outlasts the call.
        unsafe { Node::new((*self.info).context) }
    }

    /// What the collations of all the arguments combine to.
    pub fn collation(&self) -> pg_sys::Oid {
        // SAFETY: the call is running.
        unsafe { (*self.info).fncollation }
    }

    /// The schema of the extension.
    pub fn schema(&self) -> pg_sys::Oid {
        server::get_func_namespace(self.function().fn_oid)
    }

    /// The name of one of the extension's objects, qualified for a statement.
    pub fn qualify(&self, name: &str) -> String {
        format!("{}.{name}", quoted_schema(self.schema()))
    }

    /// State that lasts as long as the call site: a statement, or in PL/pgSQL a transaction. A
    /// function has one such state. Borrowing it twice at once, or with two types, panics.
    #[inline(always)]
    pub fn site<T: Default + 'static>(&self) -> RefMut<'_, T> {
        // SAFETY: the state is of this type, and is dropped with the memory of the call site.
        unsafe { &*self.site_slot::<RefCell<T>>() }.borrow_mut()
    }

    /// The state of the call site, which is made in its first call.
    #[inline(always)]
    pub(super) fn site_slot<T: Default + 'static>(&self) -> *mut T {
        // SAFETY: only this function fills the slot, with a value that starts with its header.
        unsafe {
            let function = (*self.info).flinfo;
            if (*function).fn_extra.is_null() {
                (*function).fn_extra = new_site::<T>((*function).fn_mcxt).cast();
            }
            let content = (*(*function).fn_extra.cast::<SiteHeader>()).content;
            assert!(content == TypeId::of::<T>(), "a function keeps one sort of state");
            &raw mut (*(*function).fn_extra.cast::<Site<T>>()).state
        }
    }

    /// A number that tells the call site from all others of this backend. The site must have a
    /// state.
    #[inline(always)]
    pub(super) fn site_number(&self) -> u64 {
        // SAFETY: the slot is empty, or was filled by `site_slot`.
        unsafe { self.function().fn_extra.cast::<SiteHeader>().as_ref() }
            .expect("the site has a state")
            .number
    }

    /// The aggregate whose step this call is, unless it runs in a window.
    pub fn aggregate(&self) -> Option<Node<'_, pg_sys::Aggref>> {
        // SAFETY: the plan outlasts the call.
        unsafe { Node::new(pg_sys::AggGetAggref(self.info)) }
    }
}

struct SiteHeader {
    content: TypeId,
    number: u64,
}

#[repr(C)]
struct Site<T> {
    header: SiteHeader,
    state: T,
}

#[cold]
fn new_site<T: Default + 'static>(memory: pg_sys::MemoryContext) -> *mut Site<T> {
    static SITES: AtomicU64 = AtomicU64::new(0);
    let header = SiteHeader { content: TypeId::of::<T>(), number: SITES.fetch_add(1, Relaxed) };
    PgMemoryContexts::For(memory).leak_and_drop_on_delete(Site { header, state: T::default() })
}
