//! Labels that are spelled differently, and that the server calls equal.

use std::cmp::Reverse;

use hashbrown::HashMap;
use pgrx::pg_sys::{self, Datum, Oid};
use xxhash_rust::xxh3::xxh3_64;

use super::{SqlType, money};
use crate::pg::ffi::encoding::{from_utf8, to_utf8};
use crate::pg::ffi::{OwnedContext, varlena_bytes, varlena_datum};
use crate::pg::relation::Field;
use crate::runtime::checkpoint;
use crate::table::ordered::plain_decimal;
use crate::table::{Cells, Dictionary, Kind, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub enum Equality {
    /// Of decimals, whichever number type they came from.
    Number,
    /// With so many decimals.
    Money(u8),
    /// The operator of a type, under a collation.
    Operator(SqlType, Oid),
}

impl Equality {
    /// That of a field's values. `None` if their spelling decides, or they have no equality.
    pub fn of(field: &Field) -> Option<Self> {
        let sql_type = SqlType::of(field.type_oid);
        match sql_type.kind(field.collation) {
            _ if sql_type.base == pg_sys::MONEYOID => Some(Self::Money(money::session_decimals())),
            Kind::Scalar(Scalar::Ordered(it)) if it.is_number() => Some(Self::Number),
            Kind::Scalar(Scalar::Text | Scalar::Boolean) => None,
            _ => {
                // The input function of another type may run its owner's code.
                let base = sql_type.builtin().map(|oid| SqlType::of(oid.into()));
                let base = base.or(sql_type.is_citext().then_some(sql_type))?;
                // SAFETY: the cache has an entry for every type.
                let can_hash = unsafe { (*operators(base)).hash_proc } != Oid::INVALID;
                can_hash.then_some(Self::Operator(base, field.collation))
            }
        }
    }

    pub fn of_text(collation: Oid) -> Self {
        Self::Operator(SqlType::of(pg_sys::TEXTOID), collation)
    }

    /// The one spelling of all that equal a label, unless an operator decides.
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

    /// The value that an operator takes. A model's class need not be one of the type.
    fn value(self, label: &[u8]) -> Option<(Datum, *mut pg_sys::TypeCacheEntry, Oid)> {
        let Self::Operator(sql_type, collation) = self else { return None };
        let value = match sql_type.base {
            pg_sys::TEXTOID => text_datum(label),
            _ => sql_type.try_parse(&String::from_utf8_lossy(label)).ok()?,
        };
        Some((value, operators(sql_type), collation))
    }

    fn hash(self, label: &[u8]) -> u32 {
        let Some((value, operators, collation)) = self.value(label) else {
            return xxh3_64(&self.canonical(label)) as u32;
        };
        // SAFETY: the function takes a value of the type.
        unsafe {
            pg_sys::FunctionCall1Coll(&raw mut (*operators).hash_proc_finfo, collation, value)
        }
        .value() as u32
    }

    fn equals(self, a: &[u8], b: &[u8]) -> bool {
        let Some(((a, ..), (b, operators, collation))) = self.value(a).zip(self.value(b)) else {
            return self.canonical(a) == self.canonical(b);
        };
        // SAFETY: the function takes two values of the type.
        unsafe { pg_sys::FunctionCall2Coll(&raw mut (*operators).eq_opr_finfo, collation, a, b) }
            .value()
            != 0
    }
}

/// With a type's hash function and its equality, if it has them.
fn operators(sql_type: SqlType) -> *mut pg_sys::TypeCacheEntry {
    let wanted = pg_sys::TYPECACHE_HASH_PROC_FINFO | pg_sys::TYPECACHE_EQ_OPR_FINFO;
    // SAFETY: a look-up in the type cache, whose entries last as long as the backend.
    unsafe { pg_sys::lookup_type_cache(sql_type.base, wanted as i32) }
}

/// In the current memory context.
pub fn text_datum(label: &[u8]) -> Datum {
    varlena_datum(&from_utf8(&String::from_utf8_lossy(label)))
}

/// As `citext` does it, in the database's collation.
pub fn lowered(label: &[u8]) -> Vec<u8> {
    let (lower, collation) = (pg_sys::F_LOWER_TEXT.into(), pg_sys::DEFAULT_COLLATION_OID);
    // SAFETY: the function takes and returns a text.
    to_utf8(unsafe {
        varlena_bytes(pg_sys::OidFunctionCall1Coll(lower, collation, text_datum(label)))
    })
    .into_owned()
}

/// Gives equal labels one spelling: the first that it learned.
pub struct Spellings {
    equality: Equality,
    learned: Dictionary,
    /// For each learned label, the code of its spelling.
    spelling: Vec<u32>,
    /// The codes of the spellings.
    by_hash: HashMap<u32, Vec<u32>>,
    scratch: OwnedContext,
}

impl Spellings {
    /// What a label takes beside its text.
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

    /// Unless it `may_join` an equal label, the label is its own spelling.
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

    /// The spelling of a label that it has learned.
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

    /// One for each value, in the order of learning.
    pub fn labels(&self) -> Vec<String> {
        let own = (0..).zip(&self.spelling).filter(|&(code, &spelling)| code == spelling);
        own.map(|(code, _)| self.learned.text(code)).collect()
    }
}
