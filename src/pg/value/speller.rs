//! The way from a datum to its label.

use std::borrow::Cow;
use std::ffi::CStr;

use hashbrown::HashMap;
use pgrx::pg_sys::{self, Datum, Oid};

use super::native::Native;
use super::styles::with_fixed_styles;
use super::{SqlType, money};
use crate::pg::compat::{self, unguarded};
use crate::pg::ffi::encoding::to_utf8;
use crate::pg::ffi::{OwnedContext, Value, varlena_bytes};
use crate::table::{Ordered, Scalar};

pub enum Speller {
    Native(Native),
    /// A number, for a column of another number type.
    Number(Native, Ordered),
    /// With so many decimals.
    Money(u8),
    Cast(Box<TextCast>),
}

/// A type's cast to `text`, which is its output function unless it has one of its own.
pub struct TextCast {
    function: pg_sys::FmgrInfo,
    is_output_function: bool,
    /// An enum's labels, as each costs a catalog look-up.
    known: Option<HashMap<u32, Option<Vec<u8>>>>,
    _function_memory: OwnedContext,
}

impl Speller {
    /// Spells values of `sql_type` as those of a compatible `column` are spelled.
    pub fn new(sql_type: SqlType, column: Scalar) -> Self {
        match (Native::of(sql_type.base), column) {
            (Some(native), Scalar::Ordered(ordered)) if native.ordered() != Some(ordered) => {
                Self::Number(native, ordered)
            }
            (Some(native), _) => Self::Native(native),
            (None, _) => Self::cast(sql_type),
        }
    }

    /// Spells values like `value::text`.
    pub fn as_text(sql_type: SqlType) -> Self {
        let is_spelled_natively =
            |native: &Native| native.ordered().is_none_or(|it| it == Ordered::Integer);
        let native = Native::of(sql_type.base).filter(is_spelled_natively);
        native.map_or_else(|| Self::cast(sql_type), Self::Native)
    }

    pub fn cast(sql_type: SqlType) -> Self {
        let (memory, mut function) = (OwnedContext::new(), Default::default());
        // SAFETY: catalog look-ups; the function keeps its state in `memory`.
        let is_output_function = memory.run(|| unsafe {
            let cast = sql_type.text_cast();
            let (is_output_function, mut oid) = (cast.is_none(), cast.unwrap_or_default());
            if is_output_function {
                pg_sys::getTypeOutputInfo(sql_type.base, &mut oid, &mut false);
            } else {
                check_may_execute(oid);
            }
            pg_sys::fmgr_info(oid, &mut function);
            is_output_function
        });
        let known = sql_type.is_enum().then(HashMap::new);
        Self::Cast(Box::new(TextCast {
            function,
            is_output_function,
            known,
            _function_memory: memory,
        }))
    }

    /// Whether its type is passed by value, and each value keeps its label while the catalogs do.
    pub fn spells_bits(&self) -> bool {
        match self {
            Self::Native(native) | Self::Number(native, _) => {
                matches!(native, Native::Boolean | Native::SmallInt | Native::Int | Native::BigInt)
            }
            Self::Money(_) => false,
            Self::Cast(cast) => cast.known.is_some(),
        }
    }

    /// `None` where a cast gives NULL.
    ///
    /// # Safety
    /// `datum` is of the speller's type, and outlives the result.
    #[inline(always)]
    pub unsafe fn label(&mut self, datum: Datum) -> Option<Cow<'_, [u8]>> {
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Self::Native(native) => Some(native.label(datum)),
                Self::Number(native, column) => Some(column.respell(native.label(datum))),
                Self::Money(decimals) => {
                    Some(money::label(datum.value() as i64, *decimals).into_bytes().into())
                }
                Self::Cast(cast) => cast.apply(datum),
            }
        }
    }
}

impl TextCast {
    /// # Safety
    /// `datum` is of the cast's type.
    unsafe fn apply(&mut self, datum: Datum) -> Option<Cow<'_, [u8]>> {
        let Self { function, is_output_function, known, .. } = self;
        // SAFETY: an output function returns a C string, and a cast a `text`.
        let mut call = || unsafe {
            let result = with_fixed_styles(|| call_nullable(function, datum))?;
            Some(to_utf8(match is_output_function {
                true => CStr::from_ptr(result.cast_mut_ptr()).to_bytes(),
                false => varlena_bytes(result),
            }))
        };
        let Some(known) = known else { return call() };
        let label =
            known.entry(datum.value() as u32).or_insert_with(|| call().map(Cow::into_owned));
        label.as_deref().map(Cow::Borrowed)
    }
}

/// The executor checks this for a cast in a query, and the function manager does not.
pub fn check_may_execute(function: Oid) {
    if !compat::may_execute(function, unguarded::GetUserId()) {
        let (denied, kind) =
            (pg_sys::AclResult::ACLCHECK_NO_PRIV, pg_sys::ObjectType::OBJECT_FUNCTION);
        // SAFETY: it raises the error, and the function has a name.
        unsafe { pg_sys::aclcheck_error(denied, kind, pg_sys::get_func_name(function)) };
    }
}

/// The server's `FunctionCall1` takes a NULL result for an internal error.
///
/// # Safety
/// `function` takes one argument, of the type of `datum`.
unsafe fn call_nullable(function: &mut pg_sys::FmgrInfo, datum: Datum) -> Value {
    #[repr(C)]
    struct Frame(pg_sys::FunctionCallInfoBaseData, pg_sys::NullableDatum);
    let address = function.fn_addr?;
    let header = pg_sys::FunctionCallInfoBaseData {
        flinfo: function,
        fncollation: pg_sys::DEFAULT_COLLATION_OID,
        nargs: 1,
        ..Default::default()
    };
    let mut frame = Frame(header, pg_sys::NullableDatum { value: datum, isnull: false });
    let info = (&raw mut frame).cast();
    // SAFETY: the argument follows the header, and the closure owns nothing.
    let result = unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| address(info)) };
    (!frame.0.isnull).then_some(result)
}
