//! Errors as the server reports them. Each file here words the errors of one part of the engine.

mod input;
mod learn;
mod runtime;
mod strangers;
mod table;

use std::ffi::{c_char, c_int};

use pgrx::pg_sys;

pub use self::strangers::refuse;
use super::ffi::encoding::server_cstring;
use crate::table::excerpt;

pub use pgrx::PgSqlErrorCode::{self, *};

pub type Result<T> = std::result::Result<T, Report>;

/// Boxed, so that a result is no larger than its value on hot paths.
#[derive(Debug)]
pub struct Report(Box<Fields>);

#[derive(Debug)]
struct Fields {
    code: PgSqlErrorCode,
    message: String,
    detail: Option<String>,
    hint: Option<String>,
}

unsafe extern "C-unwind" {
    fn errstart(level: c_int, domain: *const c_char) -> bool;
    fn errcode(code: c_int) -> c_int;
    fn errmsg_internal(format: *const c_char, ...) -> c_int;
    fn errdetail_internal(format: *const c_char, ...) -> c_int;
    fn errhint(format: *const c_char, ...) -> c_int;
    fn errfinish(file: *const c_char, line: c_int, function: *const c_char);
}

/// A report in the server's memory and encoding, which pgrx's own reports lack.
#[derive(Clone, Copy)]
pub struct Encoded {
    code: c_int,
    message: *const c_char,
    detail: Option<*const c_char>,
    hint: Option<*const c_char>,
}

impl Report {
    /// `message` is one lower-case line with no final stop.
    pub fn new(code: PgSqlErrorCode, message: impl Into<String>) -> Self {
        Self(Box::new(Fields { code, message: message.into(), detail: None, hint: None }))
    }

    /// Facts, in full sentences.
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    /// A remedy, in full sentences.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn code(&self) -> PgSqlErrorCode {
        self.0.code
    }

    pub fn summary(&self) -> String {
        match &self.0.detail {
            Some(detail) => format!("{}: {detail}", self.0.message),
            None => self.0.message.clone(),
        }
    }

    pub fn notice(self) {
        self.send(pg_sys::NOTICE);
    }

    pub fn warn(self) {
        self.send(pg_sys::WARNING);
    }

    fn send(self, level: u32) {
        let encoded = self.encode();
        // SAFETY: the closure owns nothing, and the guard catches an interrupt that the server
        // handles after it has sent the message.
        unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| encoded.report(level)) }
    }

    pub fn encode(self) -> Encoded {
        let encode = |text: &String| server_cstring(&text.replace('\0', "")).cast_const();
        Encoded {
            code: self.0.code as c_int,
            message: encode(&self.0.message),
            detail: self.0.detail.as_ref().map(encode),
            hint: self.0.hint.as_ref().map(encode),
        }
    }
}

impl Encoded {
    /// # Safety
    /// The server may jump out of this call, so no frame up to its handler may own anything.
    pub unsafe fn report(self, level: u32) {
        // SAFETY: this is the sequence of the `ereport` macro, with valid C strings.
        unsafe {
            if errstart(level as c_int, std::ptr::null()) {
                errcode(self.code);
                errmsg_internal(c"%s".as_ptr(), self.message);
                self.detail.map(|detail| errdetail_internal(c"%s".as_ptr(), detail));
                self.hint.map(|hint| errhint(c"%s".as_ptr(), hint));
                errfinish(c"vkf_pg".as_ptr(), 0, c"vkf_pg".as_ptr());
            }
        }
    }
}

/// The value in double quotes, cut short if it is long.
pub fn quoted(value: &str) -> String {
    let start = excerpt(value, 80);
    format!("\"{start}{}\"", if start.len() < value.len() { "..." } else { "" })
}

/// The first few values, quoted, and the number of the others.
pub fn listed(values: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<String> =
        values.iter().take(SHOWN).map(|value| quoted(value.as_ref())).collect();
    match values.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `range` completes the sentence "It must be …".
pub fn out_of_range(option: &str, range: &str) -> Report {
    Report::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("invalid value for \"{option}\""))
        .hint(format!("It must be {range}."))
}

pub fn over_limit(option: &str, limit: u64) -> Report {
    Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("value for \"{option}\" is too large"))
        .detail(format!("The limit is {limit}."))
}

pub fn unknown_class(class: &str, classes: &[String]) -> Report {
    Report::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("class {} does not exist", quoted(class)))
        .hint(format!("The classes are {}.", listed(classes)))
}

/// Scoring such rows would give an accuracy of 0, where the cause is nearly always the target's type.
pub fn no_known_class(relation: &str, found: &[String], known: &[String]) -> Report {
    Report::new(
        ERRCODE_DATATYPE_MISMATCH,
        format!("no row of \"{relation}\" has one of the model's classes"),
    )
    .detail(format!("It has {}, and the classes are {}.", listed(found), listed(known)))
    .hint("Give the target the type that it has in training.")
}
