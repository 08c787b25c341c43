//! Conversions between a format's types and the engine's.

use std::collections::BTreeMap;

pub trait Convert<T> {
    fn convert(self) -> T;
}

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Option<B> {
        self.map(A::convert)
    }
}

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Vec<B> {
        self.into_iter().map(A::convert).collect()
    }
}

macro_rules! unchanged {
    ($($type:ty),+) => {$(
        impl Convert<$type> for $type {
            fn convert(self) -> Self {
                self
            }
        }
    )+};
}

unchanged!(bool, char, u8, u32, u64, usize, i32, i64, f64, String, serde_json::Value);
unchanged!(BTreeMap<String, f64>, BTreeMap<String, i8>, BTreeMap<String, Vec<String>>);
unchanged!(BTreeMap<String, Option<String>>);
unchanged!((f64, f64), (f64, f64, u64), (usize, Option<usize>, u64), [f64; 5], [u32; 2]);

/// Declares a stored type that has the same fields or variants as a type of the engine, and
/// converts both ways. When the engine's type changes this no longer compiles, and the stored one
/// needs a conversion of its own.
///
/// After `..` comes the source of any further fields that the engine's type has. A type that starts
/// with `read` is no longer written, and converts only to the engine's.
macro_rules! mirror {
    (read struct $name:ident as $live:ty { $($(#[$meta:meta])* $field:ident: $type:ty),+ $(,)? } $(..$rest:expr)?) => {
        #[derive(Serialize, Deserialize)]
        pub struct $name { $($(#[$meta])* pub $field: $type),+ }

        mirror!(@fields $name, $live, $($field)+ $(; $rest)?);
    };
    (struct $name:ident as $live:ty { $($(#[$meta:meta])* $field:ident: $type:ty),+ $(,)? } $(..$rest:expr)?) => {
        mirror!(read struct $name as $live { $($(#[$meta])* $field: $type),+ } $(..$rest)?);
        mirror!(@fields $live, $name, $($field)+);
    };
    (read enum $name:ident as $live:ty { $($variant:ident $(($value:ident: $type:ty))?),+ $(,)? }) => {
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($variant $(($type))?),+ }

        mirror!(@variants $name, $live, $($variant $(($value))?)+);
    };
    (enum $name:ident as $live:ty { $($variant:ident $(($value:ident: $type:ty))?),+ $(,)? }) => {
        mirror!(read enum $name as $live { $($variant $(($value: $type))?),+ });
        mirror!(@variants $live, $name, $($variant $(($value))?)+);
    };
    (@fields $from:ty, $to:ty, $($field:ident)+ $(; $rest:expr)?) => {
        impl Convert<$to> for $from {
            fn convert(self) -> $to {
                type To = $to;
                To { $($field: self.$field.convert(),)+ $(..$rest)? }
            }
        }
    };
    (@variants $from:ty, $to:ty, $($variant:ident $(($value:ident))?)+) => {
        impl Convert<$to> for $from {
            fn convert(self) -> $to {
                type To = $to;
                match self { $(Self::$variant $(($value))? => To::$variant $(($value.convert()))?),+ }
            }
        }
    };
}
