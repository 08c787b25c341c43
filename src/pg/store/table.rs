//! Reads a model table directly, which works on standbys and in parallel workers.
//!
//! A version is a header row, whose id is 0, and a row per hypothesis.

use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};

use crate::fca::BitSet;
use crate::learn::{FORMAT, FormatError, Hypothesis, Version};
use crate::pg::errors::*;
use crate::pg::relation::Relation;
use crate::pg::sql::jsonb::JsonText;
use crate::pg::sql::{Call, FromSql, OwnedContext, Value};
use crate::pg::{compat, settings};

/// The columns of `vkf_hypothesis`.
#[derive(Clone, Copy)]
enum Column {
    Version,
    Id,
    Class,
    Weight,
    Intent,
    Premise,
    Support,
    CounterExamples,
    Active,
    Header,
}

const COLUMN_TYPES: [Oid; 10] = {
    use pg_sys::{BOOLOID, FLOAT8OID, INT4OID, INT8OID, JSONBOID, TEXTOID, VARBITOID};
    [
        INT4OID, INT4OID, TEXTOID, FLOAT8OID, VARBITOID, VARBITOID, INT8OID, INT8OID, BOOLOID,
        JSONBOID,
    ]
};

pub struct ModelTable {
    pub relation: Relation,
    /// The position of each [`Column`]; a table that became typed later may have dropped others.
    positions: Vec<usize>,
    pub(super) snapshot: pg_sys::Snapshot,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub number: i32,
    pub active: bool,
}

struct StoredRow<'a> {
    positions: &'a [usize],
    values: &'a [Datum],
    nulls: &'a [bool],
    tuple: &'a pg_sys::HeapTupleData,
}

impl StoredRow<'_> {
    fn get<T: FromSql>(&self, column: Column) -> Option<T> {
        let position = self.positions[column as usize];
        let value: Value = (!self.nulls[position]).then_some(self.values[position]);
        // SAFETY: the columns' types were checked when the table was opened.
        unsafe { T::from_sql(value?) }.ok()
    }
}

/// The row type of models, in the extension's schema.
pub(super) fn hypothesis_type(call: &Call) -> Oid {
    // SAFETY: a catalog look-up by name and schema.
    unsafe {
        let (cache, name) =
            (pg_sys::SysCacheIdentifier::TYPENAMENSP as i32, c"vkf_hypothesis".as_ptr());
        pg_sys::GetSysCacheOid(
            cache,
            pg_sys::Anum_pg_type_oid as i16,
            name.into(),
            call.schema().into(),
            Datum::null(),
            Datum::null(),
        )
    }
}

impl ModelTable {
    /// Opens a model that the user may read, as of the running statement.
    pub fn open(call: &Call, oid: Oid) -> Result<Self> {
        let table = Self::of(call, Relation::open(oid)?, super::freshness::statement_snapshot())?;
        // SAFETY: catalog look-ups of an open relation.
        let (access, row_security) = unsafe {
            let access = pg_sys::pg_class_aclcheck(
                oid,
                pg_sys::GetUserId(),
                pg_sys::ACL_SELECT as pg_sys::AclMode,
            );
            (access, pg_sys::check_enable_rls(oid, pg_sys::InvalidOid, true))
        };
        let denied = || {
            Report::new(
                ERRCODE_INSUFFICIENT_PRIVILEGE,
                format!("permission denied for model \"{}\"", table.relation.name()),
            )
        };
        if access != pg_sys::AclResult::ACLCHECK_OK {
            return Err(denied().hint("Using a model needs SELECT on its table."));
        }
        if row_security == pg_sys::CheckEnableRlsResult::RLS_ENABLED as i32 {
            return Err(denied()
                .detail("Row security is enabled on its table, and a part of a model is of no use.")
                .hint("Control access to models with GRANT."));
        }
        Ok(table)
    }

    pub(super) fn of(call: &Call, relation: Relation, snapshot: pg_sys::Snapshot) -> Result<Self> {
        // SAFETY: the relation is open.
        let (columns, is_heap) = unsafe {
            (
                compat::attributes((*relation.raw()).rd_att),
                (*relation.raw()).rd_tableam == pg_sys::GetHeapamTableAmRoutine(),
            )
        };
        let positions: Vec<usize> =
            (0..columns.len()).filter(|&it| !columns[it].attisdropped).collect();
        let is_model = is_heap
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
        if relation.is_temporary() {
            return Err(temporary_model());
        }
        Ok(Self { relation, positions, snapshot })
    }

    /// Visits the visible rows, or only those in which an integer column has some value.
    fn scan(
        &self,
        filter: Option<(Column, i32)>,
        mut visit: impl FnMut(&StoredRow) -> Result<()>,
    ) -> Result<()> {
        let (relation, mut key, mut scratch) =
            (self.relation.raw(), pg_sys::ScanKeyData::default(), OwnedContext::new());
        // SAFETY: the scan is ended on every path that does not abort the transaction, and the
        // arrays have room for all the columns.
        unsafe {
            if let Some((column, value)) = filter {
                let (number, strategy) = (
                    self.positions[column as usize] as i16 + 1,
                    pg_sys::BTEqualStrategyNumber as u16,
                );
                pg_sys::ScanKeyInit(
                    &mut key,
                    number,
                    strategy,
                    pg_sys::F_INT4EQ.into(),
                    value.into(),
                );
            }
            let scan = pg_sys::systable_beginscan(
                relation,
                pg_sys::InvalidOid,
                false,
                self.snapshot,
                filter.is_some().into(),
                &mut key,
            );
            let columns = (*(*relation).rd_att).natts as usize;
            let (mut values, mut nulls) = (vec![Datum::null(); columns], vec![true; columns]);
            let outcome = std::iter::from_fn(|| pg_sys::systable_getnext(scan).as_ref())
                .try_for_each(|tuple| {
                    pg_sys::heap_deform_tuple(
                        ptr::from_ref(tuple).cast_mut(),
                        (*relation).rd_att,
                        values.as_mut_ptr(),
                        nulls.as_mut_ptr(),
                    );
                    scratch.run_and_reset(|| {
                        visit(&StoredRow {
                            positions: &self.positions,
                            values: &values,
                            nulls: &nulls,
                            tuple,
                        })
                    })
                });
            pg_sys::systable_endscan(scan);
            outcome
        }
    }

    /// The address and creating transaction of each visible row. These change with any write.
    pub(super) fn row_identities(&self) -> Result<u128> {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        self.scan(None, |row| {
            let address = row.tuple.t_self;
            // SAFETY: the tuple's page is pinned.
            let creator =
                unsafe { pg_sys::HeapTupleHeaderGetRawXmin(row.tuple.t_data) }.into_inner();
            hasher.update(bytemuck::bytes_of(&[
                address.ip_blkid.bi_hi,
                address.ip_blkid.bi_lo,
                address.ip_posid,
            ]));
            hasher.update(&creator.to_le_bytes());
            Ok(())
        })?;
        Ok(hasher.digest128())
    }

    /// The versions, oldest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.scan(Some((Column::Id, 0)), |row| {
            let active = row.get(Column::Active).unwrap_or(false);
            entries.extend(row.get(Column::Version).map(|number| Entry { number, active }));
            Ok(())
        })?;
        entries.sort_by_key(|entry| entry.number);
        Ok(entries)
    }

    /// The highest version number of any row, even one whose header was deleted.
    pub(super) fn last_number(&self) -> Result<i32> {
        let mut last = 0;
        self.scan(None, |row| {
            last = last.max(row.get(Column::Version).unwrap_or(0));
            Ok(())
        })?;
        Ok(last)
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
            _ => Err(self.damaged(FormatError::Damaged(
                "Several versions are active, or have the same number.".into(),
            ))),
        }
    }

    /// A version without its hypotheses.
    pub fn header(&self, number: i32) -> Result<Version> {
        let mut header = String::new();
        self.scan(Some((Column::Id, 0)), |row| {
            if row.get(Column::Version) == Some(number) {
                header = row.get(Column::Header).map_or("null".into(), |JsonText(text)| text);
            }
            Ok(())
        })?;
        Version::from_header(&header).map_err(|error| self.damaged(error))
    }

    pub fn load(&self, number: i32) -> Result<Version> {
        let mut version = self.header(number)?;
        let mut memory = crate::fca::Control::new(settings::max_memory()).reserve(0)?;
        let mut hypotheses = Vec::new();
        self.scan(Some((Column::Version, number)), |row| {
            let id = row.get(Column::Id).unwrap_or(-1);
            let read = || {
                Some(Hypothesis {
                    id,
                    class: version.model.class_index(&row.get::<String>(Column::Class)?)?,
                    weight: row.get(Column::Weight)?,
                    intent: row.get::<BitSet>(Column::Intent)?,
                    premise: row.get::<BitSet>(Column::Premise)?,
                    support: row.get::<i64>(Column::Support)? as u64,
                    counter_examples: row.get::<i64>(Column::CounterExamples)? as u64,
                })
            };
            if id != 0 {
                let hypothesis = read().ok_or_else(|| self.damaged(FormatError::altered(id)))?;
                memory.grow(128 + 8 * (hypothesis.intent.len() + hypothesis.premise.len()))?;
                hypotheses.push(hypothesis);
            }
            Ok(())
        })?;
        version.attach(hypotheses).map_err(|error| self.damaged(error))?;
        Ok(version)
    }

    fn damaged(&self, error: FormatError) -> Report {
        let hint = "Only deleting a hypothesis and changing its weight are supported. Activate another version, or train again.";
        damaged(&format!("model \"{}\"", self.relation.name()), error, ERRCODE_DATA_EXCEPTION, hint)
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
        .detail(format!("This release reads format {FORMAT}."))
        .hint("Upgrade vkf_pg."),
    }
}

pub(super) fn temporary_model() -> Report {
    Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, "a model cannot be a temporary table")
        .hint("Name an ordinary schema, or use vkf_fit() to train without storing.")
}
