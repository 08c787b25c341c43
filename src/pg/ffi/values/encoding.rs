//! The engine's text is UTF-8, whatever the database's encoding is.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use pgrx::pg_sys::{self, pg_enc};

// SAFETY: the encoding is fixed before a session can call a function.
static ENCODING: LazyLock<u32> = LazyLock::new(|| unsafe { pg_sys::GetDatabaseEncoding() } as u32);

pub fn is_utf8() -> bool {
    *ENCODING == pg_enc::PG_UTF8
}

/// Bytes in the database's encoding, as UTF-8. SQL_ASCII gives bytes no meaning, so each one
/// becomes the character of its number, and [`from_utf8`] gives it back.
#[inline(always)]
pub fn to_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    match *ENCODING {
        pg_enc::PG_UTF8 => Cow::Borrowed(bytes),
        _ if bytes.is_ascii() => Cow::Borrowed(bytes),
        pg_enc::PG_SQL_ASCII => {
            Cow::Owned(bytes.iter().copied().map(char::from).collect::<String>().into())
        }
        encoding => Cow::Owned(convert(bytes, encoding, pg_enc::PG_UTF8)),
    }
}

pub fn from_utf8(text: &str) -> Cow<'_, [u8]> {
    match *ENCODING {
        pg_enc::PG_UTF8 => Cow::Borrowed(text.as_bytes()),
        _ if text.is_ascii() => Cow::Borrowed(text.as_bytes()),
        // Wider characters can only be from a context that was built in another database.
        pg_enc::PG_SQL_ASCII => as_bytes(text).map_or(Cow::Borrowed(text.as_bytes()), Cow::Owned),
        encoding => Cow::Owned(convert(text.as_bytes(), pg_enc::PG_UTF8, encoding)),
    }
}

fn as_bytes(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|char| u8::try_from(char).ok()).collect()
}

/// A function that makes text fit to be shown in a page or picture, and runs on any thread. In
/// SQL_ASCII, it reads the bytes as UTF-8 where they are valid UTF-8, and as Latin-1 elsewhere.
pub fn readable() -> fn(String) -> String {
    if *ENCODING != pg_enc::PG_SQL_ASCII {
        return std::convert::identity;
    }
    |text| {
        let Some(bytes) = as_bytes(&text) else { return text };
        let mut readable = String::new();
        for chunk in bytes.utf8_chunks() {
            readable.push_str(chunk.valid());
            readable.extend(chunk.invalid().iter().copied().map(char::from));
        }
        readable
    }
}

fn convert(bytes: &[u8], from: u32, to: u32) -> Vec<u8> {
    // SAFETY: between two real encodings, non-empty input gives a new C string.
    unsafe {
        let converted = pg_sys::pg_do_encoding_conversion(
            bytes.as_ptr().cast_mut(),
            bytes.len() as i32,
            from as i32,
            to as i32,
        );
        let owned = CStr::from_ptr(converted.cast()).to_bytes().to_vec();
        pg_sys::pfree(converted.cast());
        owned
    }
}

pub fn string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&to_utf8(bytes)).into_owned()
}

/// # Safety
/// `text` is a C string in the database's encoding.
pub unsafe fn cstring_to_string(text: *const c_char) -> String {
    // SAFETY: the caller promises a C string.
    string(unsafe { CStr::from_ptr(text) }.to_bytes())
}

pub fn name(name: &pg_sys::NameData) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(&name.data);
    string(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes))
}

/// A C string in the current memory context.
pub fn server_cstring(text: &str) -> *mut c_char {
    let bytes = from_utf8(text);
    // SAFETY: `pnstrdup` reads at most the given number of bytes.
    unsafe { pg_sys::pnstrdup(bytes.as_ptr().cast(), bytes.len()) }
}

/// Quotes a name for queries on this server. Rules must be valid on other servers too, and do not
/// use this function.
pub fn quote_identifier(name: &str) -> String {
    // SAFETY: `quote_identifier` takes and returns C strings.
    unsafe { cstring_to_string(pg_sys::quote_identifier(server_cstring(name))) }
}

/// The name of a schema that exists, for a statement.
pub fn quoted_schema(schema: pg_sys::Oid) -> String {
    // SAFETY: a catalog look-up.
    quote_identifier(&unsafe { cstring_to_string(pg_sys::get_namespace_name(schema)) })
}
