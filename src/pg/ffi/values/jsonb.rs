//! `jsonb` datums: as text, as `serde_json` values, and read in place.

use std::marker::PhantomData;
use std::ptr;

use pgrx::pg_sys::{self, Datum, JsonbIteratorToken as Token, Oid, jbvType};

use crate::pg::ffi::encoding::{cstring_to_string, server_cstring};
use crate::pg::ffi::report::{ERRCODE_INVALID_PARAMETER_VALUE, Report, Result};
use crate::pg::ffi::{Call, FromSql, IntoSql, Numeric, Type, Value, settings};

/// A `jsonb` argument, which may still be toasted.
#[derive(Clone, Copy)]
pub struct Jsonb<'call>(Datum, &'call Call);

argument_types! {
    Jsonb<'call>: Type::Builtin(pg_sys::JSONBOID), |call, datum| Ok(Self(datum, call));
}

impl<'call> Jsonb<'call> {
    pub fn bytes(self) -> &'call [u8] {
        // SAFETY: the datum is an argument of this call, and has variable length.
        unsafe { self.1.bytes(self.0) }
    }

    /// The compressed value or the pointer to the disk, if it is in such a form.
    pub fn toasted_bytes(self) -> Option<&'call [u8]> {
        let value = self.0.cast_mut_ptr::<pg_sys::varlena>();
        // SAFETY: the header gives the value's form and size.
        unsafe {
            let is_on_disk = pgrx::varatt_is_1b_e(value)
                && u32::from(pgrx::vartag_1b_e(value)) == pg_sys::vartag_external::VARTAG_ONDISK;
            (is_on_disk || pgrx::varatt_is_4b_c(value))
                .then(|| std::slice::from_raw_parts(value.cast(), pgrx::varsize_any(value)))
        }
    }

    pub fn text(self) -> JsonText {
        // SAFETY: the datum is a `jsonb`.
        JsonText(unsafe { Item::root(self.0, pg_sys::JSONBOID) }.json_text())
    }
}

/// A `jsonb` value as its text.
pub struct JsonText(pub String);

impl JsonText {
    /// The text, if its tree of values fits `vkf.max_memory`. A tree can be a hundred times larger.
    pub fn within_budget(&self) -> Result<&str> {
        let tree_bytes = |byte: &u8| {
            let is_mark = (*byte == b'[') | (*byte == b',') | (*byte == b':');
            3 + 97 * u16::from(is_mark) + 697 * u16::from(*byte == b'{')
        };
        // The sum over 64 bytes of text fits a `u16`, and so takes few vector instructions.
        let part_bytes = |part: &[u8]| usize::from(part.iter().map(tree_bytes).sum::<u16>());
        let _fits = settings::reserve(self.0.as_bytes().chunks(64).map(part_bytes).sum())?;
        pgrx::check_for_interrupts!();
        Ok(&self.0)
    }

    pub fn parse(&self) -> Result<serde_json::Value> {
        serde_json::from_str(self.within_budget()?).map_err(|error| {
            Report::new(ERRCODE_INVALID_PARAMETER_VALUE, "JSON argument cannot be read")
                .detail(format!("Reading stopped with: {error}."))
        })
    }
}

impl FromSql for JsonText {
    const TYPE: Oid = pg_sys::JSONBOID;

    unsafe fn from_sql(datum: Datum) -> Result<Self> {
        // SAFETY: the caller promises a `jsonb`.
        Ok(Self(unsafe { Item::root(datum, Self::TYPE) }.json_text()))
    }
}

impl IntoSql for JsonText {
    fn into_sql(self) -> Value {
        // SAFETY: `server_cstring` gives a C string in the database's encoding.
        Some(unsafe { parse(server_cstring(&self.0)) })
    }
}

impl FromSql for serde_json::Value {
    const TYPE: Oid = pg_sys::JSONBOID;

    unsafe fn from_sql(datum: Datum) -> Result<Self> {
        // SAFETY: the caller promises a `jsonb`.
        unsafe { JsonText::from_sql(datum) }?.parse()
    }
}

impl IntoSql for serde_json::Value {
    fn into_sql(self) -> Value {
        JsonText(self.to_string()).into_sql()
    }
}

/// # Safety
/// `text` is a C string in the database's encoding.
unsafe fn parse(text: *const std::ffi::c_char) -> Datum {
    // SAFETY: `jsonb_in` takes a C string and never returns NULL.
    unsafe {
        pgrx::direct_function_call_as_datum(pg_sys::jsonb_in, &[Some(text.into())])
            .unwrap_unchecked()
    }
}

/// A value inside a `jsonb` datum. It points into the datum.
#[derive(Clone, Copy)]
pub struct Item<'a>(
    pub(in crate::pg::ffi) pg_sys::JsonbValue,
    pub(in crate::pg::ffi) PhantomData<&'a [u8]>,
);

pub enum Content<'a> {
    Null,
    Boolean(bool),
    Number(Numeric<'a>),
    /// A string, in the database's encoding.
    String(&'a [u8]),
    Array,
    Object,
}

impl<'a> Item<'a> {
    /// # Safety
    /// `datum` is of type `given`, which is `jsonb`, `unknown` or stored like `text`. It and the
    /// current memory context last for `'a`.
    pub unsafe fn root(datum: Datum, given: Oid) -> Self {
        let mut value = pg_sys::JsonbValue::default();
        // SAFETY: a lone scalar is stored as an array of one, which the second call unwraps.
        unsafe {
            let datum = match given {
                pg_sys::JSONBOID => datum,
                // A bare literal arrives as a C string.
                pg_sys::UNKNOWNOID => parse(datum.cast_mut_ptr()),
                _ => parse(pg_sys::text_to_cstring(datum.cast_mut_ptr())),
            };
            let jsonb = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast::<pg_sys::Jsonb>();
            if (*jsonb).root.header & pg_sys::JB_FSCALAR == 0 {
                pg_sys::JsonbToJsonbValue(jsonb, &mut value);
            } else {
                pg_sys::JsonbExtractScalar(&raw mut (*jsonb).root, &mut value);
            }
        }
        Self(value, PhantomData)
    }

    #[inline]
    pub fn content(&self) -> Content<'a> {
        let value = &self.0.val;
        // SAFETY: the type tells which member of the union is set.
        unsafe {
            match self.0.type_ {
                jbvType::jbvBool => Content::Boolean(value.boolean),
                jbvType::jbvNumeric => Content::Number(Numeric::new(value.numeric.into())),
                jbvType::jbvString => Content::String(std::slice::from_raw_parts(
                    value.string.val.cast(),
                    value.string.len as usize,
                )),
                jbvType::jbvBinary if (*value.binary.data).header & pg_sys::JB_FOBJECT != 0 => {
                    Content::Object
                }
                jbvType::jbvBinary => Content::Array,
                _ => Content::Null,
            }
        }
    }

    pub fn json_text(mut self) -> String {
        // SAFETY: the value is valid, and a container is printed without being copied.
        unsafe {
            let container = match self.0.type_ {
                jbvType::jbvBinary => self.0.val.binary.data,
                _ => &raw mut (*pg_sys::JsonbValueToJsonb(&mut self.0)).root,
            };
            cstring_to_string(pg_sys::JsonbToCString(ptr::null_mut(), container, 0))
        }
    }

    /// The value as `->>` gives it.
    pub fn text(self) -> Option<String> {
        match self.content() {
            Content::Null => None,
            Content::String(bytes) => Some(crate::pg::ffi::encoding::string(bytes)),
            _ => Some(self.json_text()),
        }
    }
}

/// An object of probabilities, each to 15 significant digits. Keys are in the database's encoding.
pub fn probability_object<'a>(members: impl Iterator<Item = (&'a [u8], f64)>) -> Datum {
    let mut state = ptr::null_mut();
    // SAFETY: the tokens form one object, and the keys outlive its serialisation.
    unsafe {
        pg_sys::pushJsonbValue(&mut state, Token::WJB_BEGIN_OBJECT, ptr::null_mut());
        for (key, probability) in members {
            let mut value = pg_sys::JsonbValue { type_: jbvType::jbvString, ..Default::default() };
            value.val.string.val = key.as_ptr().cast_mut().cast();
            value.val.string.len = key.len() as i32;
            pg_sys::pushJsonbValue(&mut state, Token::WJB_KEY, &mut value);
            let (digits, places) = decimal_digits(probability);
            value.type_ = jbvType::jbvNumeric;
            value.val.numeric = pg_sys::int64_div_fast_to_numeric(digits, places);
            pg_sys::pushJsonbValue(&mut state, Token::WJB_VALUE, &mut value);
        }
        pg_sys::JsonbValueToJsonb(pg_sys::pushJsonbValue(
            &mut state,
            Token::WJB_END_OBJECT,
            ptr::null_mut(),
        ))
        .into()
    }
}

/// `probability` as digits and decimal places. Going through text takes several times as long.
fn decimal_digits(probability: f64) -> (i64, i32) {
    let (mut scaled, mut places) = (probability * 1e15, 15);
    while 0.0 < scaled && scaled < 1e14 {
        (scaled, places) = (scaled * 10.0, places + 1);
    }
    let mut digits = scaled.round() as i64;
    while places > 0 && digits % 10 == 0 {
        (digits, places) = (digits / 10, places - 1);
    }
    (digits, places)
}
