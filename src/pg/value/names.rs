//! The objects of the catalog that a model names: collations and text search configurations.

use pgrx::pg_sys::{self, Oid};

use crate::pg::errors::{ERRCODE_UNDEFINED_OBJECT, Report, Result, quoted};
use crate::pg::ffi::names;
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
        let parts = names::split(text)?;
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
        let [schema, name] = names::of_object(class, oid)?;
        Some(CatalogName { schema, name })
    }

    /// `parts` are a name, perhaps after its schema.
    fn find(self, parts: &[&str]) -> Option<Oid> {
        match self {
            Self::Collations => names::collation(parts),
            Self::Configurations => names::configuration(parts),
        }
    }
}
