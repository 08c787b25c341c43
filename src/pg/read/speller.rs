//! The way from a datum to its label.

use std::borrow::Cow;
use std::ffi::CStr;

use hashbrown::HashMap;
use pgrx::pg_sys::{self, CoercionPathType, Datum};

use super::SqlType;
use super::native::Native;
use super::styles::with_fixed_styles;
use crate::pg::sql::encoding::to_utf8;
use crate::pg::sql::{OwnedContext, varlena_bytes};

pub enum Speller {
    Native(Native),
    Cast(Box<TextCast>),
}

/// A type's cast to `text`, which is its output function unless it has one of its own.
pub struct TextCast {
    function: pg_sys::FmgrInfo,
    is_output_function: bool,
    /// An enum's labels, as each costs a catalog look-up.
    known: Option<HashMap<u32, Vec<u8>>>,
    _function_memory: OwnedContext,
}

impl Speller {
    pub fn new(sql_type: SqlType) -> Self {
        Native::of(sql_type.base).map_or_else(|| Self::cast(sql_type), Self::Native)
    }

    pub fn cast(sql_type: SqlType) -> Self {
        let (memory, mut oid, mut function) =
            (OwnedContext::new(), pg_sys::InvalidOid, Default::default());
        // SAFETY: catalog look-ups; the function keeps its state in `memory`.
        let is_output_function = memory.run(|| unsafe {
            let explicit = pg_sys::CoercionContext::COERCION_EXPLICIT;
            let path =
                pg_sys::find_coercion_pathway(pg_sys::TEXTOID, sql_type.base, explicit, &mut oid);
            let is_output_function =
                path != CoercionPathType::COERCION_PATH_FUNC || pg_sys::get_func_nargs(oid) != 1;
            if is_output_function {
                pg_sys::getTypeOutputInfo(sql_type.base, &mut oid, &mut false);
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

    /// # Safety
    /// `datum` is of the speller's type, and outlives the result.
    #[inline(always)]
    pub unsafe fn label(&mut self, datum: Datum) -> Cow<'_, [u8]> {
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Self::Native(native) => native.label(datum),
                Self::Cast(cast) => cast.apply(datum),
            }
        }
    }
}

impl TextCast {
    /// # Safety
    /// `datum` is of the cast's type.
    unsafe fn apply(&mut self, datum: Datum) -> Cow<'_, [u8]> {
        let Self { function, is_output_function, known, .. } = self;
        // SAFETY: an output function returns a C string, and a cast a `text`.
        let mut call = || unsafe {
            let result = with_fixed_styles(|| {
                pg_sys::FunctionCall1Coll(function, pg_sys::DEFAULT_COLLATION_OID, datum)
            });
            to_utf8(match is_output_function {
                true => CStr::from_ptr(result.cast_mut_ptr()).to_bytes(),
                false => varlena_bytes(result),
            })
        };
        match known {
            Some(known) => Cow::Borrowed(
                known.entry(datum.value() as u32).or_insert_with(|| call().into_owned()),
            ),
            None => call(),
        }
    }
}
