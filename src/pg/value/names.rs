//! The objects of the catalog that a model names: collations and text search configurations.

use std::ptr;

use pgrx::pg_sys::{self, Oid};

use crate::pg::errors::{ERRCODE_UNDEFINED_OBJECT, Report, Result, quoted};
use crate::pg::ffi::encoding::{cstring_to_string, server_cstring};
use crate::table::CatalogName;

#[derive(Clone, Copy)]
pub enum Catalog {
    Collations,
    Configurations,
}

impl Catalog {
    /// The object that a model's column needs.
    pub fn require(self, CatalogName { schema, name }: &CatalogName, column: &str) -> Result<Oid> {
        self.find(&[schema, name]).ok_or_else(|| {
            let what = match self {
                Self::Collations => "collation",
                Self::Configurations => "text search configuration",
            };
            let message = format!("{what} {} does not exist", quoted(&format!("{schema}.{name}")));
            Report::new(ERRCODE_UNDEFINED_OBJECT, message)
                .detail(format!("The model reads column {} with it.", quoted(column)))
                .hint("Create it as it was in training, or train the model again.")
        })
    }

    /// The object that a user names as in SQL. A built-in one comes first, whatever the search path.
    pub fn resolve(self, text: &str) -> Option<CatalogName> {
        let mut list = ptr::null_mut();
        // SAFETY: it splits its own copy of the text into a list of C strings.
        let parts = unsafe {
            pg_sys::SplitIdentifierString(server_cstring(text), b'.' as _, &mut list)
                .then(|| strings(list))?
        };
        let oid = match &parts[..] {
            [name] => self.find(&["pg_catalog", name]).or_else(|| self.find(&[name])),
            [schema, name] => self.find(&[schema, name]),
            _ => None,
        };
        self.name_of(oid?)
    }

    pub fn name_of(self, oid: Oid) -> Option<CatalogName> {
        const TS_CONFIG_RELATION: u32 = 3602;
        let class = match self {
            Self::Collations => pg_sys::CollationRelationId,
            Self::Configurations => TS_CONFIG_RELATION.into(),
        };
        let address = pg_sys::ObjectAddress { classId: class, objectId: oid, objectSubId: 0 };
        let (mut names, mut arguments) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: a catalog look-up, which gives a list of C strings.
        let names = unsafe {
            pg_sys::getObjectIdentityParts(&address, &mut names, &mut arguments, true);
            strings(names)
        };
        let [schema, name] = names.try_into().ok()?;
        Some(CatalogName { schema, name })
    }

    /// `parts` are a name, perhaps after its schema.
    fn find(self, parts: &[&str]) -> Option<Oid> {
        // SAFETY: a catalog look-up by a list of string nodes.
        let oid = unsafe {
            let names = parts.iter().fold(ptr::null_mut(), |names, part| {
                pg_sys::lappend(names, pg_sys::makeString(server_cstring(part)).cast())
            });
            match self {
                Self::Collations => pg_sys::get_collation_oid(names, true),
                Self::Configurations => pg_sys::get_ts_config_oid(names, true),
            }
        };
        (oid != Oid::INVALID).then_some(oid)
    }
}

/// # Safety
/// `list` holds C strings, or is null for an empty one.
unsafe fn strings(list: *const pg_sys::List) -> Vec<String> {
    // SAFETY: as the caller promises.
    unsafe {
        let Some(list) = list.as_ref() else { return Vec::new() };
        let cells = std::slice::from_raw_parts(list.elements, list.length as usize);
        cells.iter().map(|cell| cstring_to_string(cell.ptr_value.cast())).collect()
    }
}
