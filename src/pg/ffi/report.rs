//! Errors and notices as the server reports them.

use std::ffi::{c_char, c_int};

use pgrx::pg_sys;

use super::encoding::server_cstring;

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

/// A report in the server's memory and encoding. pgrx's own reports do not convert the encoding.
#[derive(Clone, Copy)]
pub(super) struct Encoded {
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

    pub(super) fn encode(self) -> Encoded {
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
