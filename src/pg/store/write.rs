//! Writes versions, with ordinary statements, so that replication and triggers see them.

use std::ffi::CStr;
use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};
use xxhash_rust::xxh3::xxh3_64;

use super::freshness::Stamp;
use super::table::{hypothesis_type, temporary_model};
use super::{ModelTable, edits};
use crate::lifecycle::{RelationName, Version};
use crate::model::{Hypothesis, Model};
use crate::pg::compat;
use crate::pg::errors::*;
use crate::pg::ffi::encoding::{cstring_to_string, server_cstring};
use crate::pg::ffi::jsonb::JsonText;
use crate::pg::ffi::{Array, Call, IntoSql, OwnedContext, RowType, Value, server, spi};
use crate::pg::job::Job;
use crate::pg::relation::{READER_LOCK, Relation, qualified_name};
use crate::pg::snapshot::{Snapshot, uses_one_snapshot};
use crate::runtime::Phase;
use crate::stored::RETIRED_KEY;

/// It lets one writer in at a time, and blocks neither readers nor hand edits.
const WRITER_LOCK: i32 = pg_sys::ShareUpdateExclusiveLock as i32;
/// The memory of a larger batch would go back to the system after each.
const BATCH_BYTES: usize = 1 << 15;
const CATALOG_ONLY: &[(&CStr, &CStr)] = &[(c"search_path", c"pg_catalog, pg_temp")];
/// The server's own method takes longer for a header than all else that a small model stores.
const FAST_COMPRESSION: (&CStr, &CStr) = (c"default_toast_compression", c"lz4");

/// The right to write a model, held until the transaction ends.
pub struct ModelWriter {
    /// As it was when the lock was granted.
    pub table: ModelTable,
    row_type: Oid,
}

/// A model that is about to be written.
pub enum Destination {
    Open(ModelWriter),
    /// The name is locked, so the table can be created when there is time for it.
    Missing {
        schema: Oid,
        table: String,
    },
}

impl Destination {
    /// Of the model with this possibly qualified name.
    pub fn new(call: &Call, name: &str) -> Result<Self> {
        forbid_in_read_only_transaction();
        let name = name.into_sql().unwrap_or(Datum::null()).cast_mut_ptr();
        // SAFETY: the server parses the name, and raises an error if it is malformed.
        let name =
            unsafe { pg_sys::makeRangeVarFromNameList(pg_sys::textToQualifiedNameList(name)) };
        let existing = || {
            let (missing_ok, none) = (pg_sys::RVROption::RVR_MISSING_OK, ptr::null_mut());
            // SAFETY: a look-up that starts again if the name changes hands while it waits.
            unsafe { pg_sys::RangeVarGetRelidExtended(name, READER_LOCK, missing_ok, None, none) }
        };
        if existing() == Oid::INVALID {
            // SAFETY: it returns a schema in which the user may create tables.
            let (schema, table) = unsafe {
                let schema = pg_sys::RangeVarGetAndCheckCreationNamespace(name, 0, ptr::null_mut());
                (schema, cstring_to_string((*name).relname))
            };
            // SAFETY: a catalog look-up.
            if unsafe { pg_sys::isAnyTempNamespace(schema) } {
                return Err(temporary_model());
            }
            lock_name(schema, &table);
            if existing() == Oid::INVALID {
                return Ok(Self::Missing { schema, table });
            }
        }
        ModelWriter::open(call, existing()).map(Self::Open)
    }

    /// Creates the table if it is missing.
    pub fn into_writer(self, call: &Call) -> Result<ModelWriter> {
        match self {
            Self::Open(writer) => Ok(writer),
            Self::Missing { schema, table } => {
                ModelWriter::open(call, create_table(call, schema, &table))
            }
        }
    }
}

impl ModelWriter {
    /// Opens the model with this possibly qualified name, or creates its table.
    pub fn open_or_create(call: &Call, name: &str) -> Result<Self> {
        Destination::new(call, name)?.into_writer(call)
    }

    pub fn open(call: &Call, oid: Oid) -> Result<Self> {
        forbid_in_read_only_transaction();
        let mut table = ModelTable::of(call, Relation::open(oid)?)?;
        let oid = table.relation.oid();
        if !compat::owns_relation(oid) {
            return Err(Report::new(
                ERRCODE_INSUFFICIENT_PRIVILEGE,
                format!("must be owner of model \"{}\"", table.relation.name()),
            ));
        }
        // SAFETY: the lock is released with the transaction.
        unsafe { pg_sys::LockRelationOid(oid, WRITER_LOCK) };
        table.snapshot = Snapshot::of_next_statement();
        let mut writer = Self { table, row_type: hypothesis_type(call) };
        writer.check_snapshot_is_current(call)?;
        Ok(writer)
    }

    /// At the higher isolation levels, the snapshot may be older than the last writer's commit.
    fn check_snapshot_is_current(&mut self, call: &Call) -> Result<()> {
        if !uses_one_snapshot() {
            return Ok(());
        }
        let mut seen = Stamp::of(call, &self.table)?;
        self.table.look_with(Snapshot::latest());
        if !seen.refresh(call, &self.table)? {
            let message = format!(
                "could not serialize access due to a concurrent change of model \"{}\"",
                self.table.relation.name()
            );
            return Err(Report::new(ERRCODE_T_R_SERIALIZATION_FAILURE, message)
                .hint("Retry the transaction."));
        }
        Ok(())
    }

    /// Stores a version, and returns its number.
    pub fn add(&self, version: &Version, activate: bool, job: &Job) -> Result<i32> {
        let number = self.table.last_number()?.checked_add(1).ok_or_else(|| {
            Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "model has no version numbers left")
                .hint("Train into a new model.")
        })?;
        let (row_type, mut scratch) = (RowType::named(self.row_type), OwnedContext::new());
        let row = |hypothesis: &Hypothesis| {
            let Hypothesis { id, class, weight, intent, premise, support, counter_examples } =
                hypothesis;
            let class = version.model.class_name(*class);
            row_type.row(&values![
                number,
                *id,
                class,
                *weight,
                intent,
                premise,
                *support,
                *counter_examples,
                None::<bool>,
                None::<bool>
            ])
        };
        let Model { classes, scale, hypotheses, .. } = &version.model;
        let longest_class = classes.iter().map(|class| class.name.len()).max().unwrap_or(0);
        let batch_size = 1 + BATCH_BYTES / (100 + longest_class + scale.attributes().len() / 4);
        self.inserting(|insert| {
            let insert_hypotheses = || {
                for (batch, done) in hypotheses.chunks(batch_size).zip((0..).step_by(batch_size)) {
                    job.control.report(
                        Phase::StoringHypotheses,
                        done,
                        Some(hypotheses.len() as u64),
                    );
                    job.poll();
                    scratch.run_and_reset(|| insert(&mut Vec::from_iter(batch.iter().map(row))));
                }
                Ok(())
            };
            let header = |_: &_| Ok::<_, Report>(JsonText(version.header().to_string()));
            let header = job.run_beside(header, insert_hypotheses)?;
            // A version that could not be read again must not become active.
            header.within_budget()?;
            if activate && number > 1 {
                self.set_active(number);
            }
            let mut row: [Value; 10] = [None; 10];
            [row[0], row[1], row[8], row[9]] = values![number, 0, activate, header];
            insert(&mut [row_type.row(&row)]);
            Ok(number)
        })
    }

    /// Hands `work` a function that inserts rows of the table's type.
    fn inserting<T>(&self, work: impl FnOnce(&dyn Fn(&mut [Datum])) -> T) -> T {
        let table = self.table.relation.sql_name();
        let statement = format!("INSERT INTO {table} SELECT * FROM pg_catalog.unnest($1)");
        let compression = spi::is_valid_setting(FAST_COMPRESSION).then_some(FAST_COMPRESSION);
        let array = Array::of(self.row_type);
        self.as_owner(&[CATALOG_ONLY, compression.as_slice()].concat(), || {
            spi::repeat(&statement, server::get_array_type(self.row_type), |execute| {
                // SAFETY: the rows are of the row type.
                work(&|rows| execute(unsafe { array.build(rows) }))
            })
        })
    }

    /// The version that was active keeps the time at which it left production.
    pub fn set_active(&self, number: i32) {
        let change = format!(
            "SET active = (version = $1), header = CASE WHEN active THEN header || \
                jsonb_build_object('{RETIRED_KEY}', extract(epoch FROM clock_timestamp())) \
                ELSE header END \
             WHERE id = 0 AND active IS DISTINCT FROM (version = $1)"
        );
        self.execute("UPDATE ONLY", &change, (pg_sys::INT4OID, number.into_sql()));
    }

    pub fn delete(&self, numbers: &[i32]) {
        let mut numbers: Vec<Datum> = numbers.iter().map(|&number| number.into()).collect();
        // SAFETY: they are integers.
        let array = unsafe { Array::of(pg_sys::INT4OID).build(&mut numbers) };
        let parameter = (pg_sys::INT4ARRAYOID, Some(array));
        self.execute("DELETE FROM ONLY", "WHERE version = ANY ($1)", parameter);
    }

    /// Ends the writing, and gives the table its trigger if it lacks that.
    pub fn finish(self, call: &Call) {
        let Self { table: ModelTable { relation, .. }, .. } = self;
        let owner = relation.catalog_entry().relowner;
        as_role(owner, CATALOG_ONLY, || edits::announce(call, relation));
    }

    fn execute(&self, command: &str, rest: &str, parameter: (Oid, Value)) {
        let statement = format!("{command} {} {rest}", self.table.relation.sql_name());
        self.as_owner(CATALOG_ONLY, || spi::execute(&statement, &[parameter]));
    }

    pub fn as_owner<T>(&self, settings: &[(&CStr, &CStr)], work: impl FnOnce() -> T) -> T {
        as_role(self.table.relation.catalog_entry().relowner, settings, work)
    }
}

/// Runs `work` as `REFRESH MATERIALIZED VIEW` runs its query, so that a view, policy or trigger
/// that the role wrote gains nothing from the caller. After an error the abort restores the user.
fn as_role<T>(role: Oid, settings: &[(&CStr, &CStr)], work: impl FnOnce() -> T) -> T {
    let (mut caller, mut context) = (pg_sys::InvalidOid, 0);
    let restricted = pg_sys::SECURITY_RESTRICTED_OPERATION | pg_sys::SECURITY_LOCAL_USERID_CHANGE;
    // SAFETY: the user is restored after any settings that the work changed.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut caller, &mut context);
        pg_sys::SetUserIdAndSecContext(role, context | restricted as i32);
        let result = spi::with_settings(settings, work);
        pg_sys::SetUserIdAndSecContext(caller, context);
        result
    }
}

/// Giving back the pages of deleted versions would make vacuum lock readers out.
fn create_table(call: &Call, schema: Oid, name: &str) -> Oid {
    // SAFETY: the schema exists.
    let schema_name = unsafe { cstring_to_string(pg_sys::get_namespace_name(schema)) };
    let table = qualified_name(&RelationName { schema: schema_name, name: name.into() });
    let row_type = call.qualify("vkf_hypothesis");
    let statement = format!(
        "CREATE TABLE {table} OF {row_type} (PRIMARY KEY (version, id)) USING heap \
         WITH (vacuum_truncate = false, toast.vacuum_truncate = false)"
    );
    spi::execute(&statement, &[]);
    // SAFETY: a catalog look-up.
    unsafe { pg_sys::get_relname_relid(server_cstring(name), schema) }
}

fn forbid_in_read_only_transaction() {
    // SAFETY: it raises an error or does nothing.
    unsafe { pg_sys::PreventCommandIfReadOnly(c"a change of a model".as_ptr()) };
}

/// Makes two sessions that create the same model take turns, and then shows each the other's table.
fn lock_name(schema: Oid, table: &str) {
    /// SQL's advisory locks use 1 and 2.
    const OUR_ADVISORY_LOCKS: u16 = 0x766b;
    // SAFETY: the tag is complete, and the lock is released with the transaction.
    unsafe {
        let tag = pg_sys::LOCKTAG {
            locktag_field1: pg_sys::MyDatabaseId.to_u32(),
            locktag_field2: schema.to_u32(),
            locktag_field3: xxh3_64(table.as_bytes()) as u32,
            locktag_field4: OUR_ADVISORY_LOCKS,
            locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
            locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
        };
        pg_sys::LockAcquire(&tag, pg_sys::ExclusiveLock as i32, false, false);
        pg_sys::AcceptInvalidationMessages();
    }
}
