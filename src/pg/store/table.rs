//! An open model table, and the versions in it.
//!
//! A version is a header row, whose id is 0, and a row per hypothesis.

use std::cell::OnceCell;

use pgrx::pg_sys::Oid;

use super::directory::{Directory, VersionRows};
use super::rows::{COLUMN_TYPES, Column};
use crate::lifecycle::{Damage, Inspection, Version};
use crate::model::Hypothesis;
use crate::pg::errors::*;
use crate::pg::ffi::encoding::{self, to_utf8};
use crate::pg::ffi::jsonb::JsonText;
use crate::pg::ffi::{
    Call, Relation, RowIdentity, Snapshot, catalog, former_names, rights, server, settings,
};
use crate::pg::visibility;
use crate::runtime::simd;
use crate::stored::{FORMAT, FormatError};
use crate::table::Dictionary;

pub struct ModelTable {
    pub relation: Relation,
    /// The position of each [`Column`]; a table that became typed later may have dropped others.
    pub(super) positions: Vec<usize>,
    pub(super) snapshot: Snapshot,
    directory: OnceCell<Directory>,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub number: i32,
    pub active: bool,
}

/// The row type of models, in the extension's schema.
pub(super) fn hypothesis_type(call: &Call) -> Oid {
    catalog::own_type(call, c"vkf_hypothesis").unwrap_or_default()
}

impl ModelTable {
    /// Opens a model that the user may read, as of the running statement.
    pub fn open(call: &Call, oid: Oid) -> Result<Self> {
        let mut table = Self::of(call, Relation::open(oid)?)?;
        let oid = table.relation.oid();

        let denied = || {
            Report::new(
                ERRCODE_INSUFFICIENT_PRIVILEGE,
                format!("permission denied for model \"{}\"", table.relation.name()),
            )
        };
        if !rights::may_select(oid) {
            return Err(denied().hint("Using a model needs SELECT on its table."));
        }
        if rights::has_row_security(oid) {
            return Err(denied()
                .detail("Row security is enabled on its table, and a part of a model is of no use.")
                .hint("Control access to models with GRANT."));
        }
        table.snapshot = visibility::for_reading_alike(&table.relation)?;
        Ok(table)
    }

    pub(super) fn of(call: &Call, relation: Relation) -> Result<Self> {
        let columns = relation.description().attributes();
        let positions: Vec<usize> =
            (0..columns.len()).filter(|&it| !columns[it].attisdropped).collect();
        let is_model = relation.is_heap()
            && relation.catalog_entry().reloftype == hypothesis_type(call)
            && positions.iter().map(|&position| columns[position].atttypid).eq(COLUMN_TYPES);
        if !is_model {
            return Err(Report::new(
                ERRCODE_WRONG_OBJECT_TYPE,
                format!("\"{}\" is not a vkf_pg model", relation.name()),
            )
            .detail("A model is a table of the type vkf_hypothesis.")
            .hint("Name a model that vkf_train made or, to make one, a name that is not in use."));
        }
        former_names::remember(relation.oid())?;
        if relation.is_temporary() {
            return Err(temporary_model());
        }
        if !relation.is_logged() && server::RecoveryInProgress() {
            return Err(Report::new(
                ERRCODE_FEATURE_NOT_SUPPORTED,
                format!("unlogged model \"{}\" cannot be read during recovery", relation.name()),
            )
            .hint("Run ALTER TABLE ... SET LOGGED on the primary."));
        }
        Ok(Self {
            relation,
            positions,
            snapshot: Snapshot::of_statement(),
            directory: OnceCell::new(),
        })
    }

    /// Reads with another snapshot from now on, and returns what the last one saw.
    pub(super) fn look_with(&mut self, snapshot: Snapshot) -> Option<Directory> {
        self.snapshot = snapshot;
        self.directory.take()
    }

    pub(super) fn directory(&self) -> Result<&Directory> {
        if let Some(directory) = self.directory.get() {
            return Ok(directory);
        }
        let directory = Directory::read(self)?;
        Ok(self.directory.get_or_init(|| directory))
    }

    /// The versions, oldest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let versions =
            self.directory()?.versions.iter().filter(|(_, rows)| !rows.headers.is_empty());
        Ok(versions.map(|(&number, rows)| Entry { number, active: rows.active }).collect())
    }

    /// The highest version number of any row, even one whose header was deleted.
    pub(super) fn last_number(&self) -> Result<i32> {
        Ok(self.directory()?.versions.last_key_value().map_or(0, |(&number, _)| number.max(0)))
    }

    /// The version with this number, or else the active one.
    pub fn find(&self, number: Option<i32>) -> Result<Entry> {
        let is_wanted =
            |entry: &Entry| number.map_or(entry.active, |number| entry.number == number);
        let wanted: Vec<Entry> = self.entries()?.into_iter().filter(is_wanted).collect();
        let name = self.relation.name();
        match (&wanted[..], number) {
            ([entry], _) => Ok(*entry),
            ([], Some(number)) => Err(Report::new(
                ERRCODE_UNDEFINED_OBJECT,
                format!("model \"{name}\" has no version {number}"),
            )
            .hint("vkf_versions() lists its versions.")),
            ([], None) => Err(Report::new(
                ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                format!("model \"{name}\" has no active version"),
            )
            .hint("Train it, or activate one of its versions with vkf_activate().")),
            _ => Err(self.damaged(FormatError::Damaged("Several versions are active.".into()))),
        }
    }

    pub(super) fn rows(&self, number: i32) -> Result<&VersionRows> {
        self.directory()?.versions.get(&number).filter(|rows| rows.headers.len() == 1).ok_or_else(
            || {
                self.damaged(FormatError::Damaged(format!(
                    "Version {number} has no single header."
                )))
            },
        )
    }

    /// A version without its hypotheses.
    pub fn header(&self, number: i32) -> Result<Version> {
        let mut header = JsonText("null".into());
        self.fetch(&self.rows(number)?.headers, |row| {
            if let Some(text) = row.get(Column::Header) {
                header = text;
            }
            Ok(())
        })?;
        Version::from_header(header.within_budget()?).map_err(|error| self.damaged(error))
    }

    pub fn load(&self, number: i32) -> Result<Version> {
        let mut version = self.header(number)?;
        let rows: usize = self.directory()?.versions.values().map(|it| it.hypotheses.len()).sum();
        let held =
            size_of::<RowIdentity>() * rows + version.model.bytes() + 2 * version.header_bytes;
        let (mut memory, mut hypotheses) = (settings::reserve(held)?, Vec::new());
        self.for_each_hypothesis(number, &version, |hypothesis| {
            memory.grow_by::<u64>(hypothesis.intent.len() + hypothesis.premise.len())?;
            Ok(memory.push(&mut hypotheses, hypothesis.clone())?)
        })?;
        hypotheses.sort_unstable_by_key(|hypothesis| hypothesis.id);
        version.model.hypotheses = hypotheses;
        Ok(version)
    }

    /// Visits the hypotheses of the version with this header, checked and in any order.
    pub(super) fn for_each_hypothesis(
        &self,
        number: i32,
        header: &Version,
        mut visit: impl FnMut(&Hypothesis) -> Result<()>,
    ) -> Result<()> {
        let (model, rows) = (&header.model, &self.rows(number)?.hypotheses);
        let names: Dictionary = model.classes.iter().map(|class| &class.name).collect();
        let (mut inspection, mut hypothesis) = (Inspection::new(header), Hypothesis::default());
        let class_index = |name: &[u8]| {
            let found = names.find(&to_utf8(name)).map(|code| code as usize);
            found.or_else(|| model.class_index(&encoding::string(name)))
        };
        self.fetch(rows, |row| {
            hypothesis.id = row.get(Column::Id).unwrap_or(-1);
            let read = simd::dispatch(
                #[inline(always)]
                || {
                    hypothesis.class = match (row.text(Column::Class), model.quantity) {
                        (Some(name), None) => class_index(name)?,
                        (None, Some(_)) => 0,
                        _ => return None,
                    };
                    hypothesis.weight = row.get(Column::Weight)?;
                    hypothesis.support = row.get::<i64>(Column::Support)? as u64;
                    hypothesis.counter_examples = row.get::<i64>(Column::CounterExamples)? as u64;
                    row.read_bits(Column::Intent, &mut hypothesis.intent)?;
                    row.read_bits(Column::Premise, &mut hypothesis.premise)
                },
            );
            read.ok_or(Damage::Altered(hypothesis.id))
                .and_then(|()| inspection.check(&hypothesis))
                .map_err(|error| self.damaged(error))?;
            visit(&hypothesis)
        })
    }

    fn damaged(&self, error: impl Into<FormatError>) -> Report {
        let hint = "Only deleting a hypothesis and changing its weight are supported. Activate another version, or train again.";
        damaged(
            &format!("model \"{}\"", self.relation.name()),
            error.into(),
            ERRCODE_DATA_EXCEPTION,
            hint,
        )
    }
}

pub fn damaged(subject: &str, error: FormatError, code: PgSqlErrorCode, hint: &str) -> Report {
    match error {
        FormatError::Damaged(problem) => {
            Report::new(code, format!("{subject} is damaged")).detail(problem).hint(hint)
        }
        FormatError::Unknown(format) => Report::new(
            ERRCODE_FEATURE_NOT_SUPPORTED,
            format!("{subject} has the unknown format {format}"),
        )
        .detail(format!("This release reads the formats up to {FORMAT}."))
        .hint("Upgrade vkf_pg."),
    }
}

pub(super) fn temporary_model() -> Report {
    Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, "a model cannot be a temporary table")
        .hint("Name an ordinary schema, or use vkf_fit() to train without storing.")
}
