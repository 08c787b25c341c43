//! Typed declarations of the functions' arguments, and their check against the catalog.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::OnceLock;

use pgrx::pg_catalog::pg_proc::{PgProc, ProArgMode};
use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::ffi::report::*;
use crate::pg::ffi::{Call, Conversion, FromSql, Node, Typed, Value, catalog, encoding, types};

/// Declares structs whose fields are [`Arg`]s, which match the SQL arguments by name.
///
/// `name: Type = Optional` is an argument that some declarations lack, and then reads as NULL.
/// `..name: Other` takes in the arguments of another struct. Borrowed types live for `'call`.
macro_rules! arguments {
    (@) => { arguments!(@ Required) };
    (@ $presence:ident) => { $crate::pg::ffi::Presence::$presence };
    ($(
        $(#[$comment:meta])*
        $visibility:vis struct $name:ident {
            $($field:ident: $type:ty $(= $presence:ident)?,)*
            $(..$group:ident: $group_type:ident,)*
        }
    )+) => {$(
        $(#[$comment])*
        #[derive(Clone, Copy)]
        $visibility struct $name<'call> {
            $(pub $field: $crate::pg::ffi::Arg<'call, $type>,)*
            $(pub $group: $group_type<'call>,)*
        }

        // SAFETY: the fields are a fixed list.
        #[allow(unsafe_code)]
        unsafe impl<'call> $crate::pg::ffi::Arguments<'call> for $name<'call> {
            #[inline(always)]
            fn bind(binder: &mut impl $crate::pg::ffi::Binder<'call>) -> Self {
                Self {
                    $($field: binder.next(stringify!($field), arguments!(@ $($presence)?)),)*
                    $($group: $crate::pg::ffi::Arguments::bind(binder),)*
                }
            }
        }
    )+};
}

/// # Safety
/// `bind` always asks for the same names and types, in the same order.
pub unsafe trait Arguments<'call> {
    fn bind(binder: &mut impl Binder<'call>) -> Self;
}

// SAFETY: `bind` asks for nothing.
unsafe impl<'call> Arguments<'call> for () {
    fn bind(_: &mut impl Binder<'call>) {}
}

pub trait Binder<'call> {
    fn next<T: Argument<'call>>(&mut self, name: &'static str, presence: Presence)
    -> Arg<'call, T>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Required,
    Optional,
}

pub enum Type {
    Builtin(Oid),
    /// One of the extension's.
    Own(&'static CStr),
    Any,
}

/// The Rust type of an argument.
pub trait Argument<'call>: Sized {
    const TYPE: Type;

    /// # Safety
    /// `datum` is an argument of `call`, and of [`Self::TYPE`].
    unsafe fn read(call: &'call Call, datum: Datum) -> Result<Self>;
}

impl<T: FromSql> Argument<'_> for T {
    const TYPE: Type = Type::Builtin(T::TYPE);

    #[inline(always)]
    unsafe fn read(_: &Call, datum: Datum) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { T::from_sql(datum) }
    }
}

/// Makes a borrowed type an [`Argument`]. The closure is unsafe code that relies on the SQL type.
macro_rules! argument_types {
    ($($type:ty: $sql:expr, |$call:pat_param, $datum:pat_param| $read:expr;)+) => {$(
        impl<'call> $crate::pg::ffi::Argument<'call> for $type {
            const TYPE: $crate::pg::ffi::Type = $sql;

            #[inline(always)]
            #[allow(unsafe_op_in_unsafe_fn, reason = "all rest on the one promise of the type")]
            unsafe fn read($call: &'call Call, $datum: Datum) -> Result<Self> {
                $read
            }
        }
    )+};
}

pub type Regclass = Oid;
/// `"any"`, or whatever else the declaration says. Its reader looks at the actual type.
pub struct Any;
/// An `internal` that is not read.
pub struct Internal;

/// The `internal` of a support function.
pub struct SupportRequest<'call>(pub Option<Node<'call>>);

/// The `internal` of a receive function: all that is left of a message.
pub struct Message<'call>(pub &'call [u8]);

/// The bytes of a `vkf_context`.
pub struct EncodedContext<'call>(pub &'call [u8]);
/// The bytes of a `text`, in the database's encoding.
pub struct Text<'call>(pub &'call [u8]);
pub struct Bytea<'call>(pub &'call [u8]);

argument_types! {
    Text<'call>: Type::Builtin(pg_sys::TEXTOID), |call, datum| Ok(Self(call.bytes(datum)));
    Bytea<'call>: Type::Builtin(pg_sys::BYTEAOID), |call, datum| Ok(Self(call.bytes(datum)));
    &'call CStr: Type::Builtin(pg_sys::CSTRINGOID), |_, datum| Ok(CStr::from_ptr(datum.cast_mut_ptr()));
    Internal: Type::Builtin(pg_sys::INTERNALOID), |_, _| Ok(Self);
    SupportRequest<'call>: Type::Builtin(pg_sys::INTERNALOID), |_, datum| Ok(Self(Node::new(datum.cast_mut_ptr())));
    Message<'call>: Type::Builtin(pg_sys::INTERNALOID), |_, datum| {
        let message = datum.cast_mut_ptr::<pg_sys::StringInfoData>();
        let length = (*message).len - (*message).cursor;
        Ok(Self(std::slice::from_raw_parts(pg_sys::pq_getmsgbytes(message, length).cast(), length as usize)))
    };
    EncodedContext<'call>: Type::Own(c"vkf_context"), |call, datum| Ok(Self(call.bytes(datum)));
    Any: Type::Any, |_, _| Ok(Self);
}

/// An argument whose type has been checked. It is converted when it is read.
pub struct Arg<'call, T> {
    pub name: &'static str,
    call: &'call Call,
    position: u8,
    // Invariant, so that no coercion can change the type.
    marker: PhantomData<fn(T) -> T>,
}

impl<T> Copy for Arg<'_, T> {}

impl<T> Clone for Arg<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'call, T: Argument<'call>> Arg<'call, T> {
    #[inline(always)]
    pub fn get(self) -> Result<Option<T>> {
        let Some(datum) = self.datum() else { return Ok(None) };
        // SAFETY: the catalog declares this position with `T`'s type.
        Ok(Some(unsafe { T::read(self.call, datum) }?))
    }

    #[inline(always)]
    pub fn required(self) -> Result<T> {
        let name = self.name;
        self.get()?.ok_or_else(|| {
            Report::new(ERRCODE_NULL_VALUE_NOT_ALLOWED, format!("\"{name}\" must not be null"))
        })
    }

    #[inline(always)]
    pub fn datum(self) -> Value {
        self.call.datum(self.position())
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.datum().is_none()
    }

    /// Whether the function has this optional argument.
    pub fn is_declared(self) -> bool {
        self.position != ABSENT
    }

    #[inline(always)]
    pub fn position(self) -> usize {
        self.position.into()
    }

    /// The type of what a polymorphic or `"any"` argument was given.
    pub fn actual_type(self) -> Oid {
        self.call.argument_type(self.position())
    }

    /// The expression that computes the argument, unless this is an aggregate's call.
    pub fn expression(self) -> Option<Node<'call>> {
        self.call.argument_expression(self.position())
    }
}

impl Arg<'_, Any> {
    /// The argument, cast to text.
    pub fn text(self) -> Option<String> {
        let (datum, base) = (self.datum()?, types::base(self.actual_type()));
        // SAFETY: it is of the type that the argument was given.
        Conversion::to_text(base).text(unsafe { Typed::new(datum, base) }).map(encoding::string)
    }

    /// The digits of an integer of any size, or of a `numeric`. `None` for NULL and other types.
    pub fn number_text(self) -> Option<String> {
        let (datum, base) = (self.datum()?, types::base(self.actual_type()));
        Some(match base {
            pg_sys::INT2OID => (datum.value() as i16).to_string(),
            pg_sys::INT4OID => (datum.value() as i32).to_string(),
            pg_sys::INT8OID => (datum.value() as i64).to_string(),
            // SAFETY: it is of the type that the argument was given.
            pg_sys::NUMERICOID => unsafe { Typed::new(datum, base) }.numeric().text(),
            _ => return None,
        })
    }

    /// The number of the call site, which must have a state, and the argument's position.
    #[inline(always)]
    pub(super) fn place(self) -> (u64, u8) {
        (self.call.site_number(), self.position)
    }
}

/// Gives the values of one `"any"` argument of one call site their type.
#[derive(Clone, Copy)]
pub struct TypedArgument {
    place: (u64, u8),
    pub base: Oid,
}

impl TypedArgument {
    pub fn new(argument: Arg<Any>) -> Self {
        Self { place: argument.place(), base: types::base(argument.actual_type()) }
    }

    #[inline(always)]
    pub fn get(self, call: &Call) -> Option<Typed<'_>> {
        let (site, position) = self.place;
        assert!(site == call.site_number(), "the argument is that of another call site");
        // SAFETY: an argument keeps its type at one call site, and outlasts the call.
        Some(unsafe { Typed::new(call.datum(position.into())?, self.base) })
    }
}

const ABSENT: u8 = u8::MAX;
/// The position of each field of a declaration.
type Positions = [u8; pg_sys::FUNC_MAX_ARGS as usize];

/// The SQL functions that one symbol has been checked against, as a list that only grows. The
/// names and types of a function's arguments cannot change while it keeps its OID.
pub struct Checked(OnceLock<Box<Entry>>);
type Entry = (Oid, Positions, Checked);

impl Checked {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// # Safety
    /// `A` is the same in every call on this list.
    #[inline(always)]
    pub unsafe fn arguments<'call, A: Arguments<'call>>(&self, call: &'call Call) -> Result<A> {
        // A function that reads no argument needs no check.
        if size_of::<A>() == 0 {
            return Ok(A::bind(&mut Placer { call, positions: &[ABSENT; _], next: 0 }));
        }
        let mut list = self;
        loop {
            let (function, positions, rest) = match list.0.get() {
                Some(entry) => &**entry,
                None => list.add::<A>(call)?,
            };
            if *function == call.function_oid() {
                return Ok(A::bind(&mut Placer { call, positions, next: 0 }));
            }
            list = rest;
        }
    }

    #[cold]
    fn add<'call, A: Arguments<'call>>(&self, call: &'call Call) -> Result<&Entry> {
        let mut lister = Lister { call, fields: Vec::new() };
        A::bind(&mut lister);
        let positions = lister.positions().map_err(|detail| {
            let message = "declaration of function does not match the library of \"vkf_pg\"";
            Report::new(ERRCODE_INVALID_FUNCTION_DEFINITION, message).detail(detail)
        })?;
        Ok(self.0.get_or_init(|| Box::new((call.function_oid(), positions, Self::new()))))
    }
}

struct Placer<'call, 'a> {
    call: &'call Call,
    positions: &'a Positions,
    next: usize,
}

impl<'call> Binder<'call> for Placer<'call, '_> {
    #[inline(always)]
    fn next<T>(&mut self, name: &'static str, _: Presence) -> Arg<'call, T> {
        let position = self.positions[self.next];
        self.next += 1;
        Arg { name, call: self.call, position, marker: PhantomData }
    }
}

struct Lister<'call> {
    call: &'call Call,
    fields: Vec<(&'static str, Type, Presence)>,
}

impl<'call> Binder<'call> for Lister<'call> {
    fn next<T: Argument<'call>>(
        &mut self,
        name: &'static str,
        presence: Presence,
    ) -> Arg<'call, T> {
        self.fields.push((name, T::TYPE, presence));
        Arg { name, call: self.call, position: ABSENT, marker: PhantomData }
    }
}

impl Lister<'_> {
    /// Neither side may have an argument that the other lacks, so a misspelt name is an error.
    fn positions(&self) -> std::result::Result<Positions, String> {
        let function = PgProc::new(self.call.function_oid()).ok_or("It has been dropped.")?;
        let (symbol, types) = (function.prosrc(), function.proargtypes());
        let names: Vec<String> = std::iter::zip(function.proargnames(), function.proargmodes())
            .filter(|(_, mode)| !matches!(mode, ProArgMode::Out | ProArgMode::Table))
            .map(|(name, _)| name.unwrap_or_default())
            .collect();
        if let Some(name) = names.iter().find(|name| self.fields.iter().all(|it| it.0 != *name)) {
            return Err(format!("The library's {symbol} has no argument \"{name}\"."));
        }
        let mut positions = [ABSENT; _];
        for ((name, wanted, presence), place) in self.fields.iter().zip(&mut positions) {
            match names.iter().position(|known| known == name) {
                Some(position) if self.is(wanted, types[position]) => *place = position as u8,
                Some(_) => {
                    return Err(format!("The library's {symbol} has another type for \"{name}\"."));
                }
                None if *presence == Presence::Optional => {}
                None => return Err(format!("The library's {symbol} needs \"{name}\".")),
            }
        }
        Ok(positions)
    }

    fn is(&self, wanted: &Type, declared: Oid) -> bool {
        match *wanted {
            Type::Builtin(oid) => oid == types::base(declared),
            Type::Own(name) => catalog::own_type(self.call, name) == Some(declared),
            Type::Any => true,
        }
    }
}
