//! JSON documents as sets of leaves.
//!
//! A leaf is a path, a tag and a value, joined by NUL bytes, which no JSON string in PostgreSQL
//! contains. Paths go through objects only; an array contributes its scalar elements.

use super::Texts;

/// Objects nested deeper than this are refused.
pub const MAX_DEPTH: usize = 64;
/// The most paths that one column may have.
pub const MAX_PATHS: usize = 10_000;

/// What stands at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Tag {
    /// A string, boolean or null; the value is its JSON text.
    Scalar = b's',
    /// The value is a decimal in plain notation.
    Number = b'n',
    /// An object or array; there is no value.
    Container = b'c',
    /// One scalar in an array; the value is its JSON text.
    Element = b'e',
}

/// Extends `path` by an object's key.
pub fn descend(path: &mut Vec<u8>, key: &[u8]) {
    path.extend_from_slice(key);
    path.push(0);
}

pub fn push_leaf(leaves: &mut Texts, path: &[u8], tag: Tag, value: &[u8]) {
    leaves.push_joined(&[path, &[tag as u8], value]);
}

/// A leaf's path, tag and value.
pub fn split_leaf(leaf: &[u8]) -> Option<(&[u8], Tag, &[u8])> {
    let path_length = leaf.iter().rposition(|&byte| byte == 0).map_or(0, |last| last + 1);
    let (path, rest) = leaf.split_at(path_length);
    let (&tag, value) = rest.split_first()?;
    let tags = [Tag::Scalar, Tag::Number, Tag::Container, Tag::Element];
    Some((path, tags.into_iter().find(|&known| known as u8 == tag)?, value))
}

/// One way of looking at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Facet {
    /// Nominal. A number or container equals no category, and a missing path is NULL.
    Scalar,
    /// Interval. Anything but a number has no attribute.
    Number,
    /// The set of an array's scalars.
    Elements,
}

/// The part of a JSON column that a variable holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub path: Vec<String>,
    pub facet: Facet,
}

impl Part {
    pub fn new(path: &[u8], facet: Facet) -> Self {
        let keys = String::from_utf8_lossy(path);
        Self { path: keys.split_terminator('\0').map(str::to_owned).collect(), facet }
    }

    pub fn joined_path(&self) -> Vec<u8> {
        let mut path = Vec::new();
        self.path.iter().for_each(|key| descend(&mut path, key.as_bytes()));
        path
    }
}

/// The label of a number or container in the scalar facet. No JSON text is empty.
pub const NOT_A_SCALAR: &[u8] = b"";

impl Facet {
    /// What a leaf at this facet's path contributes to it.
    pub fn read(self, tag: Tag, value: &[u8]) -> Option<super::Cell<'_>> {
        use super::Cell;
        match (self, tag) {
            (Self::Scalar, Tag::Scalar) | (Self::Elements, Tag::Element) => {
                Some(Cell::Label(value))
            }
            (Self::Scalar, Tag::Number | Tag::Container) => Some(Cell::Label(NOT_A_SCALAR)),
            (Self::Number, Tag::Number) => {
                super::decimal_key(str::from_utf8(value).ok()?).map(Cell::Key)
            }
            _ => None,
        }
    }
}
