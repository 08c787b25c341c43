//! What the catalogs say about types.

use pgrx::pg_sys::{self, Oid};

use crate::pg::ffi::encoding::cstring_to_string;
use crate::pg::ffi::{server, styles};

/// Whether an object has the same OID on every server. No built-in type is a domain or an enum.
pub fn is_builtin(oid: Oid) -> bool {
    oid.to_u32() < pg_sys::FirstGenbkiObjectId
}

/// The type, looked at through any domains.
pub fn base(oid: Oid) -> Oid {
    if is_builtin(oid) { oid } else { server::getBaseType(oid) }
}

/// A type's name as SQL writes it, but without its schema, which would depend on the search path.
pub fn name(oid: Oid) -> String {
    let qualify = if is_builtin(oid) { 0 } else { pg_sys::FORMAT_TYPE_FORCE_QUALIFY };
    let flags = (pg_sys::FORMAT_TYPE_ALLOW_INVALID | qualify) as u16;
    // SAFETY: `format_type_extended` returns a C string.
    let name = styles::for_server_code(|| unsafe {
        cstring_to_string(pg_sys::format_type_extended(oid, -1, flags))
    });
    let mut is_quoted = false;
    let ends_schema = |it: char| {
        is_quoted ^= it == '"';
        it == '.' && !is_quoted
    };
    name.split_once(ends_schema).map_or(&*name, |(_, rest)| rest).into()
}

/// A type's name as SQL writes it under any search path, and without a length.
pub fn qualified_name(oid: Oid) -> String {
    let flags = (pg_sys::FORMAT_TYPE_FORCE_QUALIFY | pg_sys::FORMAT_TYPE_TYPEMOD_GIVEN) as u16;
    // SAFETY: `format_type_extended` returns a C string.
    unsafe { cstring_to_string(pg_sys::format_type_extended(oid, -1, flags)) }
}

/// The function of an explicit cast, if it has one.
pub fn cast_function(from: Oid, to: Oid) -> Option<Oid> {
    let (explicit, mut function) = (pg_sys::CoercionContext::COERCION_EXPLICIT, Oid::INVALID);
    // SAFETY: catalog look-ups.
    let path = unsafe { pg_sys::find_coercion_pathway(to, from, explicit, &mut function) };
    (path == pg_sys::CoercionPathType::COERCION_PATH_FUNC).then_some(function)
}

pub fn has_equality(oid: Oid) -> bool {
    // SAFETY: the cache has an entry for every type.
    unsafe { (*cached(oid, pg_sys::TYPECACHE_EQ_OPR)).eq_opr != Oid::INVALID }
}

/// The type's entry in the server's cache, which lasts as long as the backend.
pub(in crate::pg::ffi) fn cached(oid: Oid, fields: u32) -> *mut pg_sys::TypeCacheEntry {
    // SAFETY: the function takes any OID, and raises an error if there is no such type.
    unsafe { pg_sys::lookup_type_cache(oid, fields as i32) }
}

pub fn is_row(base: Oid) -> bool {
    base == pg_sys::RECORDOID || server::get_typtype(base) as u8 == pg_sys::TYPTYPE_COMPOSITE
}
