//! Built-in SQL functions, by their exact types. Results are in the current memory context.

use pgrx::PgTryBuilder;
use pgrx::pg_sys::panic::CaughtError;
use pgrx::pg_sys::{self, Datum, Oid};

use super::encoding::server_cstring;
use super::{Typed, styles, varlena_bytes};
use crate::pg::ffi::report::{ERRCODE_DATA_EXCEPTION, PgSqlErrorCode};
use crate::pg::ffi::types;

fn text(utf8: &[u8]) -> Datum {
    Typed::text(utf8).datum_of(pg_sys::TEXTOID)
}

/// `moment AT TIME ZONE zone`, for the microseconds of a `timestamptz`.
pub fn local_time(zone: &str, moment: i64) -> i64 {
    let (function, name) = (pg_sys::F_TIMEZONE_TEXT_TIMESTAMPTZ.into(), text(zone.as_bytes()));
    // SAFETY: the function takes a text and a `timestamptz`.
    let local =
        || unsafe { pg_sys::OidFunctionCall2Coll(function, Oid::INVALID, name, moment.into()) };
    let may_be_abbreviation = zone.bytes().all(|it| it.is_ascii_alphabetic());
    if may_be_abbreviation { styles::with_usual_zone_names(local) } else { local() }.value() as i64
}

pub fn is_zone(name: &str) -> bool {
    // SAFETY: `pg_tzset` takes a C string, and returns null for an unknown zone.
    !name.is_empty() && !unsafe { pg_sys::pg_tzset(server_cstring(name)) }.is_null()
}

/// The decimals of the session's currency.
pub fn money_decimals() -> u8 {
    // SAFETY: each function gets its type, and the cast gives a `numeric` of that scale.
    let scale = unsafe {
        let cast = pg_sys::F_NUMERIC_MONEY.into();
        let zero = pg_sys::OidFunctionCall1Coll(cast, Oid::INVALID, 0_i64.into());
        pg_sys::OidFunctionCall1Coll(pg_sys::F_SCALE.into(), Oid::INVALID, zero)
    };
    scale.value() as u8
}

/// `lower(text)` under the database's collation. The result is in the database's encoding.
pub fn lower<'a>(utf8: &[u8]) -> &'a [u8] {
    let (lower, collation) = (pg_sys::F_LOWER_TEXT.into(), pg_sys::DEFAULT_COLLATION_OID);
    // SAFETY: the function takes and returns a text.
    unsafe { varlena_bytes(pg_sys::OidFunctionCall1Coll(lower, collation, text(utf8))) }
}

/// The content of the `tsvector`.
pub fn to_tsvector<'a>(configuration: Oid, utf8: &[u8]) -> &'a [u8] {
    let (function, collation) =
        (pg_sys::F_TO_TSVECTOR_REGCONFIG_TEXT.into(), pg_sys::DEFAULT_COLLATION_OID);
    // SAFETY: the function takes a configuration and a text, and returns a `tsvector`.
    unsafe {
        varlena_bytes(pg_sys::OidFunctionCall2Coll(
            function,
            collation,
            configuration.into(),
            text(utf8),
        ))
    }
}

/// Reads text with a base type's input function, which raises an error for bad text.
pub fn parse<'a>(base: Oid, text: &str) -> Typed<'a> {
    let (mut function, mut parameter) = (Oid::INVALID, Oid::INVALID);
    // SAFETY: the server raises an error for a type without input, and gives a value of the type.
    let parse = || unsafe {
        pg_sys::getTypeInputInfo(base, &mut function, &mut parameter);
        Typed::new(
            pg_sys::OidInputFunctionCall(function, server_cstring(text), parameter, -1),
            base,
        )
    };
    // Only a word can be a zone's abbreviation. A single letter, as in 2024-12-31T10:00:00, means
    // the same under every set of abbreviations.
    let has_word =
        text.as_bytes().array_windows::<2>().any(|it| it.iter().all(u8::is_ascii_alphabetic));
    if has_word { styles::with_usual_zone_names(parse) } else { styles::for_server_code(parse) }
}

/// Runs built-in input functions, and gives the code and detail of an error about bad input.
/// Those functions hold nothing that an abort would have to release.
pub fn catching_bad_input<T>(
    parse: impl FnOnce() -> T + std::panic::UnwindSafe,
) -> Result<T, (PgSqlErrorCode, Option<String>)> {
    // The low twelve bits of an SQLSTATE are its class.
    let is_bad_input = |code| code as i32 & 0xfff == ERRCODE_DATA_EXCEPTION as i32;
    let refuse = |error: CaughtError| match &error {
        CaughtError::PostgresError(cause) if is_bad_input(cause.sql_error_code()) => {
            Err((cause.sql_error_code(), cause.detail().map(String::from)))
        }
        _ => error.rethrow(),
    };
    PgTryBuilder::new(|| Ok(parse())).catch_others(refuse).execute()
}

/// A type's hash function and its equality, under a collation.
#[derive(Clone, Copy, PartialEq)]
pub struct Operators {
    base: Oid,
    collation: Oid,
}

impl Operators {
    /// `None` if the type cannot be hashed.
    pub fn of(base: Oid, collation: Oid) -> Option<Self> {
        let operators = Self { base, collation };
        // SAFETY: the cache has an entry for every type.
        (unsafe { (*operators.entry()).hash_proc } != Oid::INVALID).then_some(operators)
    }

    pub fn base(self) -> Oid {
        self.base
    }

    fn entry(self) -> *mut pg_sys::TypeCacheEntry {
        types::cached(self.base, pg_sys::TYPECACHE_HASH_PROC_FINFO | pg_sys::TYPECACHE_EQ_OPR_FINFO)
    }

    pub fn hash(self, value: Typed) -> u32 {
        let value = value.datum_of(self.base);
        // SAFETY: the function takes a value of the type.
        let hash = unsafe {
            pg_sys::FunctionCall1Coll(
                &raw mut (*self.entry()).hash_proc_finfo,
                self.collation,
                value,
            )
        };
        hash.value() as u32
    }

    pub fn equals(self, a: Typed, b: Typed) -> bool {
        let [a, b] = [a, b].map(|it| it.datum_of(self.base));
        // SAFETY: the function takes two values of the type.
        let truth = unsafe {
            pg_sys::FunctionCall2Coll(&raw mut (*self.entry()).eq_opr_finfo, self.collation, a, b)
        };
        truth.value() != 0
    }
}

/// Whether the session's time zone is always UTC.
pub fn is_zone_utc() -> bool {
    let mut offset = 0;
    // SAFETY: a session has a zone.
    unsafe { pg_sys::pg_get_timezone_offset(pg_sys::session_timezone, &mut offset) && offset == 0 }
}
