//! Writes versions, with ordinary statements, so that replication and triggers see them.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};

use super::ModelTable;
use super::table::{hypothesis_type, temporary_model};
use crate::lifecycle::Version;
use crate::model::{Hypothesis, Model};
use crate::pg::errors::*;
use crate::pg::ffi::encoding::{quote_identifier, quoted_schema};
use crate::pg::ffi::jsonb::JsonText;
use crate::pg::ffi::names::{self, TableName};
use crate::pg::ffi::rights::{self, CATALOG_ONLY, as_role};
use crate::pg::ffi::{
    Call, IntoSql, OwnedContext, Relation, Snapshot, Value, compat, server, spi, uses_one_snapshot,
};
use crate::pg::job::Job;
use crate::pg::visibility::edits;
use crate::runtime::Phase;
use crate::stored::RETIRED_KEY;

/// The lock that lets one writer in at a time, and blocks no reader.
const WRITER_LOCK: u32 = pg_sys::ShareUpdateExclusiveLock;
/// The bytes of hypotheses that one statement inserts. The memory of a larger batch would go back
/// to the system after each batch.
const BATCH_BYTES: usize = 1 << 15;

/// The server's default compression takes longer for a header than storing all the rest of a small
/// model.
const FAST_COMPRESSION: (&CStr, &CStr) = (c"default_toast_compression", c"lz4");

const ACTION: &CStr = c"a change of a model";

/// The right to write a model, held until the transaction ends.
pub struct ModelWriter {
    /// The table as it was when the lock was granted.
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
    /// The destination for the model with this possibly qualified name.
    pub fn new(call: &Call, name: &str) -> Result<Self> {
        rights::forbid_in_read_only_transaction(ACTION);
        let name = TableName::parse(name);
        if let Some(table) = name.find() {
            return ModelWriter::open(call, table).map(Self::Open);
        }
        let (schema, table) = name.place();
        if server::isAnyTempNamespace(schema) {
            return Err(temporary_model());
        }
        names::lock(schema, &table);
        match name.find() {
            Some(table) => ModelWriter::open(call, table).map(Self::Open),
            None => Ok(Self::Missing { schema, table }),
        }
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
        rights::forbid_in_read_only_transaction(ACTION);
        let mut table = ModelTable::of(call, Relation::open(oid)?)?;
        let oid = table.relation.oid();
        if !compat::owns_relation(oid) {
            return Err(Report::new(
                ERRCODE_INSUFFICIENT_PRIVILEGE,
                format!("must be owner of model \"{}\"", table.relation.name()),
            ));
        }
        table.relation.lock(WRITER_LOCK);
        table.snapshot = Snapshot::of_next_statement();
        let mut writer = Self { table, row_type: hypothesis_type(call) };
        writer.check_snapshot_is_current()?;
        Ok(writer)
    }

    /// At the higher isolation levels, the snapshot may be older than the last writer's commit.
    fn check_snapshot_is_current(&mut self) -> Result<()> {
        if !uses_one_snapshot() {
            return Ok(());
        }
        self.table.directory()?;
        let seen = self.table.look_with(Snapshot::latest());
        if seen.as_ref() != Some(self.table.directory()?) {
            let message = format!(
                "could not serialize access due to a concurrent change of model \"{}\"",
                self.table.relation.name()
            );
            return Err(Report::new(ERRCODE_T_R_SERIALIZATION_FAILURE, message)
                .hint("Retry the transaction."));
        }
        Ok(())
    }

    /// The number of the version that is stored next.
    pub fn next_number(&self) -> Result<i32> {
        self.table.last_number()?.checked_add(1).ok_or_else(|| {
            Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "model has no version numbers left")
                .hint("Train into a new model.")
        })
    }

    /// Stores a version, and returns its number.
    pub fn add(&self, version: &Version, activate: bool, job: &Job) -> Result<i32> {
        let number = self.next_number()?;
        let mut scratch = OwnedContext::new();
        let row = |hypothesis: &Hypothesis| {
            let Hypothesis { id, class, weight, intent, premise, support, counter_examples } =
                hypothesis;
            let class = version.model.class_name(*class);
            values![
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
            ]
        };
        let Model { classes, scale, hypotheses, .. } = &version.model;
        let longest_class = classes.iter().map(|class| class.name.len()).max().unwrap_or(0);
        let batch_size = 1 + BATCH_BYTES / (100 + longest_class + scale.attributes().len() / 4);
        self.inserting(number, |insert| {
            let insert_hypotheses = || {
                for (batch, done) in hypotheses.chunks(batch_size).zip((0..).step_by(batch_size)) {
                    job.control.report(
                        Phase::StoringHypotheses,
                        done,
                        Some(hypotheses.len() as u64),
                    );
                    job.poll();
                    scratch.run_and_reset(|| insert(&Vec::from_iter(batch.iter().map(row))));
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
            insert(&[row]);
            Ok(number)
        })
    }

    /// Hands `work` a function that inserts rows of one version.
    fn inserting<T>(&self, number: i32, work: impl FnOnce(&dyn Fn(&[[Value; 10]])) -> T) -> T {
        let table = &self.table.relation;
        let statement =
            format!("INSERT INTO {} SELECT * FROM pg_catalog.unnest($1)", table.sql_name());
        let compression = spi::is_valid_setting(FAST_COMPRESSION).then_some(FAST_COMPRESSION);
        self.as_owner(&[CATALOG_ONLY, compression.as_slice()].concat(), || {
            edits::while_writing(table, number, || {
                spi::repeat_with_rows(&statement, self.row_type, work)
            })
        })
    }

    /// Activates a version. The version that was active records the time at which it left
    /// production.
    pub fn set_active(&self, number: i32) {
        let change = format!(
            "SET active = (version = $1), header = CASE WHEN active THEN header || \
                jsonb_build_object('{RETIRED_KEY}', extract(epoch FROM clock_timestamp())) \
                ELSE header END \
             WHERE id = 0 AND active IS DISTINCT FROM (version = $1)"
        );
        edits::while_writing(&self.table.relation, number, || {
            self.execute("UPDATE ONLY", &change, (pg_sys::INT4OID, number.into_sql()))
        });
    }

    pub fn delete(&self, numbers: &[i32]) {
        let parameter = (pg_sys::INT4ARRAYOID, numbers.into_sql());
        self.execute("DELETE FROM ONLY", "WHERE version = ANY ($1)", parameter);
    }

    /// Ends the writing, and gives the table its trigger if it lacks that.
    pub fn finish(self, call: &Call) -> Result<()> {
        let Self { table: ModelTable { relation, .. }, .. } = self;
        let owner = relation.catalog_entry().relowner;
        as_role(owner, CATALOG_ONLY, || edits::add_trigger(call, relation))
    }

    fn execute(&self, command: &str, rest: &str, parameter: (Oid, Value)) {
        let statement = format!("{command} {} {rest}", self.table.relation.sql_name());
        self.as_owner(CATALOG_ONLY, || spi::execute(&statement, &[parameter]));
    }

    pub fn as_owner<T>(&self, settings: &[(&CStr, &CStr)], work: impl FnOnce() -> T) -> T {
        as_role(self.table.relation.catalog_entry().relowner, settings, work)
    }
}

/// Creates a model's table. Vacuum must not truncate it, since giving back the pages of deleted
/// versions would lock readers out.
fn create_table(call: &Call, schema: Oid, name: &str) -> Oid {
    let table = format!("{}.{}", quoted_schema(schema), quote_identifier(name));
    let row_type = call.qualify("vkf_hypothesis");
    let statement = format!(
        "CREATE TABLE {table} OF {row_type} (PRIMARY KEY (version, id)) USING heap \
         WITH (vacuum_truncate = false, toast.vacuum_truncate = false)"
    );
    spi::execute(&statement, &[]);
    names::relation(schema, name).unwrap_or_default()
}
