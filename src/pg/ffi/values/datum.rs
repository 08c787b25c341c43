//! Rust values to and from datums.

use std::marker::PhantomData;
use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::ffi::encoding;
use crate::pg::ffi::report::Result;
use crate::runtime::checkpoint;

/// A datum, or NULL.
pub type Value = Option<Datum>;

/// A value that owns its content.
pub trait FromSql: Sized + 'static {
    const TYPE: Oid;

    /// # Safety
    /// `datum` is of [`Self::TYPE`].
    unsafe fn from_sql(datum: Datum) -> Result<Self>;
}

pub trait IntoSql {
    /// Allocates in the current memory context.
    fn into_sql(self) -> Value;
}

macro_rules! by_value {
    ($($type:ty = $oid:ident: $datum:ident => $read:expr, $value:ident => $write:expr;)+) => {$(
        impl FromSql for $type {
            const TYPE: Oid = pg_sys::$oid;

            #[inline(always)]
            unsafe fn from_sql($datum: Datum) -> Result<Self> {
                Ok($read)
            }
        }

        impl IntoSql for $type {
            #[inline(always)]
            fn into_sql(self) -> Value {
                let $value = self;
                Some($write)
            }
        }
    )+};
}

by_value! {
    bool = BOOLOID: datum => datum.value() != 0, value => value.into();
    i32 = INT4OID: datum => datum.value() as i32, value => value.into();
    i64 = INT8OID: datum => datum.value() as i64, value => value.into();
    f64 = FLOAT8OID: datum => f64::from_bits(datum.value() as u64), value => value.to_bits().into();
    Oid = REGCLASSOID: datum => Oid::from(datum.value() as u32), value => value.into();
}

impl IntoSql for Datum {
    #[inline(always)]
    fn into_sql(self) -> Value {
        Some(self)
    }
}

/// A count, as `bigint` or, where it is known to fit, as `integer`.
impl IntoSql for usize {
    fn into_sql(self) -> Value {
        (self as i64).into_sql()
    }
}

impl IntoSql for u64 {
    fn into_sql(self) -> Value {
        (self as i64).into_sql()
    }
}

impl<T: IntoSql> IntoSql for Option<T> {
    #[inline(always)]
    fn into_sql(self) -> Value {
        self?.into_sql()
    }
}

/// The content of a variable-length datum, detoasted if need be.
///
/// # Safety
/// `datum` is of a variable-length type. The slice lives no longer than it and the current memory
/// context do, and it is not aligned.
#[inline(always)]
pub(in crate::pg::ffi) unsafe fn varlena_bytes<'a>(datum: Datum) -> &'a [u8] {
    let mut value = datum.cast_mut_ptr::<pg_sys::varlena>();
    // SAFETY: the header says which form the value has.
    unsafe {
        if pgrx::varatt_is_1b(value) && !pgrx::varatt_is_1b_e(value) {
            let length = pgrx::varsize_1b(value) - 1;
            return std::slice::from_raw_parts(pgrx::vardata_1b(value).cast(), length);
        }
        if pgrx::varatt_is_1b_e(value) || pgrx::varatt_is_4b_c(value) {
            value = pg_sys::pg_detoast_datum_packed(value);
        }
        std::slice::from_raw_parts(pgrx::vardata_any(value).cast(), pgrx::varsize_any_exhdr(value))
    }
}

/// A variable-length datum with `bytes` bytes of content, which `fill` writes in place.
pub fn filled_varlena(bytes: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Datum> {
    let size = bytes + pg_sys::VARHDRSZ;
    // SAFETY: the allocation has room for the header and the content, and is all zeros.
    unsafe {
        let value = pg_sys::palloc0(size).cast::<u8>();
        pgrx::set_varsize_4b(value.cast(), size as i32);
        fill(std::slice::from_raw_parts_mut(value.add(pg_sys::VARHDRSZ), bytes))?;
        Ok(value.into())
    }
}

/// A variable-length datum with this content. The server refuses 1 GB and more.
pub fn varlena_datum(content: &[u8]) -> Datum {
    let size = content.len() + pg_sys::VARHDRSZ;
    // SAFETY: the allocation has room for the header and the content.
    unsafe {
        let value = pg_sys::palloc(size).cast::<u8>();
        pgrx::set_varsize_4b(value.cast(), size as i32);
        ptr::copy_nonoverlapping(content.as_ptr(), value.add(pg_sys::VARHDRSZ), content.len());
        value.into()
    }
}

/// A row or an array that has just been made.
#[derive(Clone, Copy)]
pub struct Varlena(pub(in crate::pg::ffi) Datum);

impl Varlena {
    pub fn bytes(self) -> usize {
        // SAFETY: rows and arrays have variable length.
        unsafe { pgrx::varsize_any(self.0.cast_mut_ptr()) }
    }
}

impl IntoSql for Varlena {
    #[inline(always)]
    fn into_sql(self) -> Value {
        Some(self.0)
    }
}

/// A variable-length value in memory of our own.
pub struct OwnedVarlena(Box<[u32]>, usize);

impl OwnedVarlena {
    pub fn new(content: &[u8]) -> Self {
        let size = pg_sys::VARHDRSZ + content.len();
        let mut words: Box<[u32]> = vec![0; size.div_ceil(4)].into();
        bytemuck::cast_slice_mut(&mut words[1..])[..content.len()].copy_from_slice(content);
        // SAFETY: the first word is the header.
        unsafe { pgrx::set_varsize_4b(words.as_mut_ptr().cast(), size as i32) };
        Self(words, content.len())
    }

    pub fn content(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.0[1..])[..self.1]
    }

    /// The datum points into this value, and must not outlive it.
    #[inline(always)]
    pub fn datum(&self) -> Datum {
        self.0.as_ptr().into()
    }
}

impl FromSql for String {
    const TYPE: Oid = pg_sys::TEXTOID;

    unsafe fn from_sql(datum: Datum) -> Result<Self> {
        // SAFETY: `text` has variable length.
        Ok(encoding::string(unsafe { varlena_bytes(datum) }))
    }
}

impl IntoSql for &str {
    fn into_sql(self) -> Value {
        Some(varlena_datum(&encoding::from_utf8(self)))
    }
}

impl IntoSql for &String {
    fn into_sql(self) -> Value {
        self.as_str().into_sql()
    }
}

impl IntoSql for String {
    fn into_sql(self) -> Value {
        self.as_str().into_sql()
    }
}

impl<T: AsRef<str>> IntoSql for Vec<T> {
    fn into_sql(self) -> Value {
        text_array(self.iter()).into_sql()
    }
}

/// Lays out a `text[]` as `construct_array` does, without an allocation for each element.
pub fn text_array(texts: impl Iterator<Item = impl AsRef<str>>) -> Varlena {
    const MOST_BYTES: usize = 1 << 30;
    let (mut content, mut count) = (Vec::with_capacity(256), 0);
    array_header(&mut content, 1);
    let start = content.len();
    for text in texts {
        push_element(&mut content, text.as_ref());
        count += 1;
        if content.len() > MOST_BYTES {
            // `varlena_datum` below raises the server's error for a value of this size.
            break;
        }
    }
    match count {
        0 => {
            content.clear();
            array_header(&mut content, 0);
        }
        _ => content[start - 8..start - 4].copy_from_slice(&i32::to_ne_bytes(count)),
    }
    Varlena(varlena_datum(&content))
}

/// Adds what follows the size of a `text[]`: its dimensions, the offset of data after NULLs, the
/// type of its elements and, unless there are none, their count and the lower bound.
#[inline(always)]
pub(in crate::pg::ffi) fn array_header(content: &mut Vec<u8>, count: usize) {
    let header = [u32::from(count > 0), 0, pg_sys::TEXTOID.to_u32(), count as u32, 1];
    content.extend_from_slice(bytemuck::bytes_of(&header));
    content.truncate(content.len() - if count == 0 { 8 } else { 0 });
}

/// Adds a text, padded to four bytes.
#[inline(always)]
pub(in crate::pg::ffi) fn push_element(content: &mut Vec<u8>, text: &str) {
    checkpoint();
    let bytes = encoding::from_utf8(text);
    content.extend_from_slice(&size_header(bytes.len() + pg_sys::VARHDRSZ));
    content.extend_from_slice(&bytes);
    let end = content.len().next_multiple_of(4);
    content.extend_from_slice(&[0; 4]);
    content.truncate(end);
}

/// The first bytes of a variable-length value of this size.
#[inline(always)]
pub(in crate::pg::ffi) fn size_header(size: usize) -> [u8; 4] {
    let mut header = 0u32;
    // SAFETY: `set_varsize_4b` writes four bytes, which `header` has.
    unsafe { pgrx::set_varsize_4b((&raw mut header).cast(), size as i32) };
    header.to_ne_bytes()
}

#[derive(Clone, Copy)]
pub struct Numeric<'a>(Datum, PhantomData<&'a [u8]>);

impl Numeric<'_> {
    /// # Safety
    /// `datum` is a `numeric` that outlasts the result.
    #[inline(always)]
    pub(super) unsafe fn new(datum: Datum) -> Self {
        Self(datum, PhantomData)
    }

    pub(super) fn datum(self) -> Datum {
        self.0
    }

    /// Lends the content, which may have been detoasted into the current memory context.
    #[inline(always)]
    pub fn with_bytes<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the type has variable length.
        read(unsafe { varlena_bytes(self.0) })
    }

    /// Plain notation without trailing zeros, so that equal values are spelled alike.
    pub fn text(self) -> String {
        // SAFETY: the datum is a `numeric`, and detoasting gives it the full header that the server
        // wants.
        unsafe {
            let value = pg_sys::pg_detoast_datum(self.0.cast_mut_ptr());
            encoding::cstring_to_string(pg_sys::numeric_normalize(value.cast()))
        }
    }
}
