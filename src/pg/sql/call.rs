//! One call of an SQL function.

use std::ffi::CStr;
use std::ptr;

use pgrx::{PgMemoryContexts, pg_sys};

use super::encoding::{cstring_to_string, quote_identifier};
use super::{FromSql, IntoSql, Value};
use crate::pg::errors::{ERRCODE_NULL_VALUE_NOT_ALLOWED, Report, Result};

/// Exports functions of the form `fn(&Call) -> Result<impl IntoSql>` under their own names.
///
/// They refuse to run until the extension is updated to the library's version. Those listed after
/// `before_update:` do run, so they must suit their declarations in every earlier release.
macro_rules! sql_functions {
    (before_update: $($name:ident),+ $(,)?) => { $(sql_functions!(@export $name, $name);)+ };
    ($($name:ident),+ $(,)?) => {$(
        sql_functions!(@export $name, |call| {
            $crate::pg::release::require_update().and_then(|()| $name(call))
        });
    )+};
    (@export $name:ident, $body:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($name)))]
            extern "C" fn info() -> &'static pgrx::pg_sys::Pg_finfo_record {
                &pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }

            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C-unwind" fn entry(info: pgrx::pg_sys::FunctionCallInfo) -> pgrx::pg_sys::Datum {
                // SAFETY: only the server's function manager calls this.
                unsafe { $crate::pg::sql::Call::enter(info, $body) }
            }
        };
    };
}

/// The values of a row or of a query's parameters.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::pg::sql::IntoSql::into_sql($value)),*] };
}

/// Arguments are read with the Rust types that match the function's declaration in `sql/install`.
pub struct Call(pg_sys::FunctionCallInfo);

impl Call {
    /// # Safety
    /// `info` comes from the function manager, and the caller owns nothing that needs dropping.
    #[inline(always)]
    pub unsafe fn enter<T: IntoSql>(
        info: pg_sys::FunctionCallInfo,
        body: impl FnOnce(&Self) -> Result<T>,
    ) -> pg_sys::Datum {
        let run = || body(&Self(info)).map(IntoSql::into_sql).map_err(Report::encode);
        // SAFETY: the guard turns panics into errors, and everything is dropped before `report`.
        unsafe {
            let value =
                pg_sys::submodules::panic::pgrx_extern_c_guard(run).unwrap_or_else(|error| {
                    error.report(pg_sys::PGERROR);
                    None
                });
            (*info).isnull = value.is_none();
            value.unwrap_or(pg_sys::Datum::null())
        }
    }

    pub fn info(&self) -> pg_sys::FunctionCallInfo {
        self.0
    }

    fn function(&self) -> &pg_sys::FmgrInfo {
        // SAFETY: the function manager always sets `flinfo`.
        unsafe { &*(*self.0).flinfo }
    }

    #[inline(always)]
    pub fn arguments(&self) -> &[pg_sys::NullableDatum] {
        // SAFETY: the call holds `nargs` arguments.
        unsafe { (*self.0).args.as_slice((*self.0).nargs as usize) }
    }

    /// `None` for NULL, and for an argument that this overload lacks.
    #[inline(always)]
    pub fn datum(&self, index: usize) -> Value {
        self.arguments()
            .get(index)
            .filter(|argument| !argument.isnull)
            .map(|argument| argument.value)
    }

    #[inline(always)]
    pub fn get<T: FromSql>(&self, index: usize) -> Result<Option<T>> {
        // SAFETY: `T` matches the declared type.
        self.datum(index).map(|datum| unsafe { T::from_sql(datum) }).transpose()
    }

    /// An argument by its name, which costs a catalog look-up. Functions that share options read
    /// them this way; an option that a function lacks is `None`.
    pub fn named<T: FromSql>(&self, name: &str) -> Result<Option<T>> {
        self.argument_names()
            .iter()
            .position(|known| known == name)
            .map_or(Ok(None), |index| self.get(index))
    }

    pub fn required<T: FromSql>(&self, index: usize) -> Result<T> {
        self.get(index)?.ok_or_else(|| {
            let name = self.argument_names().swap_remove(index);
            Report::new(ERRCODE_NULL_VALUE_NOT_ALLOWED, format!("\"{name}\" must not be null"))
        })
    }

    /// The names of the input arguments, which are declared before any output.
    fn argument_names(&self) -> Vec<String> {
        let (mut types, mut names, mut modes) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the running function has a catalog entry, and all our arguments have names.
        unsafe {
            let entry = pg_sys::SearchSysCache1(
                pg_sys::SysCacheIdentifier::PROCOID as i32,
                self.function().fn_oid.into(),
            );
            pg_sys::get_func_arg_info(entry, &mut types, &mut names, &mut modes);
            pg_sys::ReleaseSysCache(entry);
            let names = std::slice::from_raw_parts(names, self.arguments().len());
            names.iter().map(|&name| CStr::from_ptr(name).to_string_lossy().into_owned()).collect()
        }
    }

    /// The actual type of a polymorphic or `"any"` argument.
    pub fn argument_type(&self, index: usize) -> pg_sys::Oid {
        // SAFETY: it returns an invalid OID where there is no expression.
        unsafe { pg_sys::get_fn_expr_argtype((*self.0).flinfo, index as i32) }
    }

    /// The expression that computes an argument, unless this is an aggregate's call.
    pub fn argument_expression(&self, index: usize) -> Option<*mut pg_sys::Node> {
        let expression = self.function().fn_expr;
        // SAFETY: the node's tag is checked before the cast.
        unsafe {
            pgrx::is_a(expression, pg_sys::NodeTag::T_FuncExpr).then(|| {
                list_pointers((*expression.cast::<pg_sys::FuncExpr>()).args).get(index).copied()
            })?
        }
    }

    /// The schema of the extension.
    pub fn schema(&self) -> pg_sys::Oid {
        // SAFETY: a catalog look-up of the running function.
        unsafe { pg_sys::get_func_namespace(self.function().fn_oid) }
    }

    /// The name of one of the extension's objects, qualified for a statement.
    pub fn qualify(&self, name: &str) -> String {
        // SAFETY: the schema exists.
        let schema = unsafe { cstring_to_string(pg_sys::get_namespace_name(self.schema())) };
        format!("{}.{name}", quote_identifier(&schema))
    }

    /// State that lasts as long as the call site: a statement, or in PL/pgSQL a transaction.
    ///
    /// # Safety
    /// A function always asks for the same `T`, once per call, and does not return sets value by
    /// value, which uses the same slot.
    #[inline(always)]
    #[allow(clippy::mut_from_ref, reason = "the state lives in the server's memory")]
    pub unsafe fn site_state<T: Default>(&self) -> &mut T {
        // SAFETY: the slot is ours, and its value is dropped with the memory of the call site.
        unsafe {
            let function = (*self.0).flinfo;
            if (*function).fn_extra.is_null() {
                let mut memory = PgMemoryContexts::For((*function).fn_mcxt);
                (*function).fn_extra = memory.leak_and_drop_on_delete(T::default()).cast();
            }
            &mut *(*function).fn_extra.cast()
        }
    }
}

/// The pointers in one of the server's lists.
///
/// # Safety
/// `list` is null or a list of pointers to `T`, and outlives the slice.
pub unsafe fn list_pointers<'a, T>(list: *mut pg_sys::List) -> &'a [*mut T] {
    // SAFETY: a list's cells are pointer-sized unions in one array.
    unsafe {
        list.as_ref().map_or(&[], |list| {
            std::slice::from_raw_parts(list.elements.cast(), list.length as usize)
        })
    }
}
