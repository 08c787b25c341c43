//! Labels that are spelled differently, and that the server calls equal.

use std::cmp::Reverse;

use hashbrown::HashMap;
use pgrx::pg_sys::{self, Oid};
use xxhash_rust::xxh3::xxh3_64;

use super::{SqlType, money};
use crate::pg::ffi::builtins::{self, Operators, money_decimals};
use crate::pg::ffi::encoding::to_utf8;
use crate::pg::ffi::{Field, OwnedContext, Typed};
use crate::runtime::checkpoint;
use crate::table::ordered::plain_decimal;
use crate::table::{Cells, Dictionary, Kind, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub enum Equality {
    /// Equality of decimals, whichever number type they came from.
    Number,
    /// Equality of amounts of `money`, which have this number of decimals.
    Money(u8),
    /// The operator of a type, under a collation.
    Operator(Operators),
}

impl Equality {
    /// The equality of a field's values. `None` if their spelling decides, or they have no
    /// equality.
    pub fn of(field: &Field) -> Option<Self> {
        let sql_type = SqlType::of(field.type_oid);
        match sql_type.kind(field.collation) {
            _ if sql_type.base == pg_sys::MONEYOID => Some(Self::Money(money_decimals())),
            Kind::Scalar(Scalar::Ordered(it)) if it.is_number() => Some(Self::Number),
            Kind::Scalar(Scalar::Text | Scalar::Boolean) => None,
            _ => {
                // The input function of another type may run its owner's code.
                let base = sql_type.builtin().map(|oid| SqlType::of(oid.into()));
                let base = base.or(sql_type.is_citext().then_some(sql_type))?;
                Operators::of(base.base, field.collation).map(Self::Operator)
            }
        }
    }

    pub fn of_text(collation: Oid) -> Self {
        Self::Operator(Operators::of(pg_sys::TEXTOID, collation).expect("text can be hashed"))
    }

    /// The spelling that all labels equal to `label` share. Where an operator decides, it is the
    /// label itself.
    fn canonical(self, label: &[u8]) -> Vec<u8> {
        let text = String::from_utf8_lossy(label);
        match self {
            Self::Number => plain_decimal(&text).unwrap_or(&text).into(),
            Self::Money(decimals) => {
                money::respell(&text, decimals).map_or(label.into(), Vec::from)
            }
            Self::Operator(..) => label.into(),
        }
    }

    /// A label as the value that the operator takes. `None` if the type has no such value, which
    /// may be so for a model's class.
    fn value(self, label: &[u8]) -> Option<(Typed<'_>, Operators)> {
        let Self::Operator(operators) = self else { return None };
        let value = match operators.base() {
            pg_sys::TEXTOID => Typed::text(label),
            base => SqlType::of(base).try_parse(&String::from_utf8_lossy(label)).ok()?,
        };
        Some((value, operators))
    }

    fn hash(self, label: &[u8]) -> u32 {
        match self.value(label) {
            Some((value, operators)) => operators.hash(value),
            None => xxh3_64(&self.canonical(label)) as u32,
        }
    }

    fn equals(self, a: &[u8], b: &[u8]) -> bool {
        match self.value(a).zip(self.value(b)) {
            Some(((a, operators), (b, _))) => operators.equals(a, b),
            None => self.canonical(a) == self.canonical(b),
        }
    }
}

/// A label in lower case as `citext` makes it, in the database's collation.
pub fn lowered(label: &[u8]) -> Vec<u8> {
    to_utf8(builtins::lower(label)).into_owned()
}

/// Gives equal labels one spelling: the first that it learned.
pub struct Spellings {
    equality: Equality,
    learned: Dictionary,
    /// For each learned label, the code of its spelling.
    spelling: Vec<u32>,
    /// The codes of the spellings, by the hash of their value.
    by_hash: HashMap<u32, Vec<u32>>,
    scratch: OwnedContext,
}

impl Spellings {
    /// The bytes that a label takes beside its text.
    pub const BYTES_PER_LABEL: usize = 128;

    /// The `known` labels keep their spellings, even if some are equal.
    pub fn new(equality: Equality, known: &[String]) -> Self {
        let (learned, spelling, by_hash) = Default::default();
        let mut spellings =
            Self { equality, learned, spelling, by_hash, scratch: OwnedContext::new() };
        known.iter().for_each(|label| spellings.learn(label.as_bytes(), false));
        spellings
    }

    /// Learns the labels of some cells, the commonest first.
    pub fn learning(mut self, cells: &Cells) -> Self {
        let labels = cells.dictionary().into_iter().flat_map(Dictionary::iter);
        let mut labels = Vec::from_iter(cells.code_counts().into_iter().map(Reverse).zip(labels));
        labels.sort_unstable_by(|a, b| {
            checkpoint();
            a.cmp(b)
        });
        labels.into_iter().for_each(|(_, label)| self.learn(label, true));
        self
    }

    /// Learns a label. It takes the spelling of an equal label if `may_join`, and is otherwise its
    /// own spelling.
    pub fn learn(&mut self, label: &[u8], may_join: bool) {
        checkpoint();
        if self.learned.find(label).is_none() {
            let (hash, equal) = self.search(label);
            let code = self.learned.intern(label);
            let equal = equal.filter(|_| may_join);
            self.spelling.push(equal.unwrap_or(code));
            self.by_hash.entry(hash).or_default().extend(equal.is_none().then_some(code));
        }
    }

    /// A label's hash, and the code of the spelling that it equals.
    fn search(&mut self, label: &[u8]) -> (u32, Option<u32>) {
        let Self { equality, learned, by_hash, scratch, .. } = self;
        scratch.run_and_reset(|| {
            let hash = equality.hash(label);
            let mut alike = by_hash.get(&hash).into_iter().flatten().copied();
            (hash, alike.find(|&code| equality.equals(label, learned.get(code))))
        })
    }

    /// The spelling of a label that has been learned.
    pub fn of_learned(&self, label: &[u8]) -> &[u8] {
        let code = self.learned.find(label).expect("the label was learned");
        self.learned.get(self.spelling[code as usize])
    }

    /// The spelling of any label that equals a learned one.
    pub fn find(&mut self, label: &[u8]) -> Option<&[u8]> {
        let learned = self.learned.find(label).map(|code| self.spelling[code as usize]);
        let code = learned.or_else(|| self.search(label).1)?;
        Some(self.learned.get(code))
    }

    /// The spelling of each distinct value, in the order of learning.
    pub fn labels(&self) -> Vec<String> {
        let own = (0..).zip(&self.spelling).filter(|&(code, &spelling)| code == spelling);
        own.map(|(code, _)| self.learned.text(code)).collect()
    }
}
