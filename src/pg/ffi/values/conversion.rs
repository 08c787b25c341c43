//! Calls a type's cast or its output function, with the checks that the executor would make.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};

use super::{Typed, Value, styles};
use crate::pg::ffi::{OwnedContext, rights, server, types};

pub struct Conversion {
    function: pg_sys::FmgrInfo,
    from: Oid,
    to: Oid,
    _memory: OwnedContext,
}

impl Conversion {
    /// The cast between two base types, if it has a function. Raises an error if the user may not
    /// call the function.
    pub fn cast(from: Oid, to: Oid) -> Option<Self> {
        let function = types::cast_function(from, to)?;
        rights::require_execute(function);
        Some(Self::new(function, from, to))
    }

    /// The type's own cast to `text`, or else its output function.
    pub fn to_text(from: Oid) -> Self {
        Self::cast(from, pg_sys::TEXTOID).unwrap_or_else(|| {
            let mut function = Oid::INVALID;
            // SAFETY: a catalog look-up.
            unsafe { pg_sys::getTypeOutputInfo(from, &mut function, &mut false) };
            Self::new(function, from, pg_sys::CSTRINGOID)
        })
    }

    fn new(oid: Oid, from: Oid, to: Oid) -> Self {
        let (memory, mut function) = (OwnedContext::new(), pg_sys::FmgrInfo::default());
        // SAFETY: the function's state and its expression live in `memory`. A polymorphic function
        // learns the type of its argument from that expression.
        memory.run(|| unsafe {
            pg_sys::fmgr_info(oid, &mut function);
            let given = [from, pg_sys::INT4OID, pg_sys::BOOLOID];
            let arguments = given[..function.fn_nargs as usize].iter().fold(
                std::ptr::null_mut(),
                |list, &it| {
                    pg_sys::lappend(list, pg_sys::makeNullConst(it, -1, Oid::INVALID).cast())
                },
            );
            let (collation, form) =
                (pg_sys::DEFAULT_COLLATION_OID, pg_sys::CoercionForm::COERCE_EXPLICIT_CAST);
            function.fn_expr =
                pg_sys::makeFuncExpr(oid, to, arguments, collation, collation, form).cast();
        });
        Self { function, from, to, _memory: memory }
    }

    /// Whether a value's result stays the same while the catalogs do.
    pub fn is_constant(&self) -> bool {
        self.to == pg_sys::CSTRINGOID
            || server::func_volatile(self.function.fn_oid) as u8 == pg_sys::PROVOLATILE_IMMUTABLE
    }

    /// `None` where the cast gives NULL. The result is in the current memory context.
    pub fn apply<'a>(&mut self, value: Typed<'a>) -> Option<Typed<'a>> {
        let datum = self.call(value)?;
        // SAFETY: the server checked the function's result type when the cast was made.
        Some(unsafe { Typed::new(datum, self.to) })
    }

    /// The result of a conversion to text under fixed styles, in the database's encoding.
    pub fn text<'a>(&mut self, value: Typed<'a>) -> Option<&'a [u8]> {
        if self.to == pg_sys::CSTRINGOID {
            let datum = styles::for_server_code(|| self.call(value))?;
            // SAFETY: an output function returns a C string.
            Some(unsafe { CStr::from_ptr(datum.cast_mut_ptr()) }.to_bytes())
        } else if types::is_builtin(self.function.fn_oid) {
            styles::for_server_code(|| self.apply(value)).map(Typed::bytes)
        } else {
            styles::for_any_code(|| self.apply(value)).map(Typed::bytes)
        }
    }

    /// Calls the function by hand, since the server's `FunctionCall1` would take a NULL result for
    /// an internal error.
    fn call(&mut self, value: Typed) -> Value {
        #[repr(C)]
        struct Frame(pg_sys::FunctionCallInfoBaseData, [NullableDatum; 3]);
        let address = self.function.fn_addr?;
        let header = pg_sys::FunctionCallInfoBaseData {
            nargs: self.function.fn_nargs,
            flinfo: &mut self.function,
            fncollation: pg_sys::DEFAULT_COLLATION_OID,
            ..Default::default()
        };
        // A cast may also take a type modifier, and whether it is explicit.
        let arguments = [value.datum_of(self.from), Datum::from(-1), true.into()];
        let mut frame =
            Frame(header, arguments.map(|value| NullableDatum { value, isnull: false }));
        let info = (&raw mut frame).cast();
        // SAFETY: the arguments follow the header and have the function's types. The closure owns
        // nothing.
        let result = unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| address(info)) };
        (!frame.0.isnull).then_some(result)
    }
}
