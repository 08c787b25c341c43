//! An open table, view or other relation.

use hashbrown::HashMap;
use pgrx::pg_sys::{self, Oid};

use crate::lifecycle::RelationName;
use crate::pg::ffi::encoding::{self, cstring_to_string, quote_identifier, server_cstring};
use crate::pg::ffi::report::{ERRCODE_AMBIGUOUS_COLUMN, ERRCODE_UNDEFINED_TABLE, Report, Result};
use crate::pg::ffi::{Description, Node, compat, former_names, server};

pub const READER_LOCK: i32 = pg_sys::AccessShareLock as i32;

/// An open relation. Its lock is held until the transaction ends.
pub struct Relation(pg_sys::Relation);

/// A column of a relation or of a row.
#[derive(Clone, Debug, Default)]
pub struct Field {
    pub name: String,
    /// The column's position from 0, counting dropped columns.
    pub position: usize,
    pub type_oid: Oid,
    pub collation: Oid,
}

impl Field {
    pub fn all_of(description: Description) -> Vec<Self> {
        let field = |(position, column): (usize, &pg_sys::FormData_pg_attribute)| Self {
            name: encoding::name(&column.attname),
            position,
            type_oid: column.atttypid,
            collation: column.attcollation,
        };
        let columns = description.attributes().iter().enumerate();
        columns.filter(|(_, column)| !column.attisdropped).map(field).collect()
    }
}

impl Relation {
    /// A `regclass` is resolved without a lock. So if the relation has been dropped since, this
    /// opens the one that took its name, as a statement that had waited for the lock would.
    pub fn open(oid: Oid) -> Result<Self> {
        let mut wanted = oid;
        while wanted != Oid::INVALID {
            // SAFETY: the function takes any OID, and returns null if there is no such relation.
            let relation = unsafe { pg_sys::try_relation_open(wanted, READER_LOCK) };
            if !relation.is_null() {
                return Ok(Self(relation));
            }
            let Some((name, schema)) = former_names::of(oid)? else { break };
            // SAFETY: a name is a C string.
            wanted = unsafe { pg_sys::get_relname_relid(name.data.as_ptr(), schema) };
        }
        let message = format!("relation with OID {} does not exist", oid.to_u32());
        Err(Report::new(ERRCODE_UNDEFINED_TABLE, message))
    }

    /// Opens a relation that the running statement reads, and has therefore locked.
    pub(in crate::pg::ffi) fn open_locked(oid: Oid) -> Self {
        // SAFETY: it raises an error if there is no such relation.
        Self(unsafe { pg_sys::relation_open(oid, pg_sys::NoLock as i32) })
    }

    /// Opens a relation by its name. It raises an error if the user may not use the schema.
    pub fn find(RelationName { schema, name }: &RelationName) -> Option<Self> {
        // SAFETY: both names are C strings, and null means that there is no such relation.
        let relation = unsafe {
            let name = pg_sys::makeRangeVar(server_cstring(schema), server_cstring(name), -1);
            pg_sys::relation_openrv_extended(name, READER_LOCK, true)
        };
        (!relation.is_null()).then(|| Self(relation))
    }

    pub(in crate::pg::ffi) fn raw(&self) -> pg_sys::Relation {
        self.0
    }

    pub fn catalog_entry(&self) -> &pg_sys::FormData_pg_class {
        // SAFETY: the relation is open.
        unsafe { &*(*self.0).rd_rel }
    }

    pub fn oid(&self) -> Oid {
        // SAFETY: the relation is open.
        unsafe { (*self.0).rd_id }
    }

    pub fn name(&self) -> String {
        encoding::name(&self.catalog_entry().relname)
    }

    /// The session's temporary schema is called `pg_temp`.
    pub fn full_name(&self) -> RelationName {
        // SAFETY: an open relation's schema exists.
        let schema = unsafe {
            cstring_to_string(pg_sys::get_namespace_name_or_temp(self.catalog_entry().relnamespace))
        };
        RelationName { schema, name: self.name() }
    }

    /// The qualified name, quoted for a statement.
    pub fn sql_name(&self) -> String {
        // The relation's lock keeps its definition, but not its schema's name.
        server::AcceptInvalidationMessages();
        qualified_name(&self.full_name())
    }

    pub fn is_temporary(&self) -> bool {
        self.catalog_entry().relpersistence as u8 == pg_sys::RELPERSISTENCE_TEMP
    }

    pub fn is_logged(&self) -> bool {
        self.catalog_entry().relpersistence as u8 == pg_sys::RELPERSISTENCE_PERMANENT
    }

    pub fn is_heap(&self) -> bool {
        // SAFETY: the relation is open.
        unsafe { (*self.0).rd_tableam == compat::unguarded::GetHeapamTableAmRoutine() }
    }

    /// The number of pages of a heap table.
    pub fn blocks(&self) -> u32 {
        // SAFETY: the relation is open.
        unsafe { pg_sys::RelationGetNumberOfBlocksInFork(self.0, pg_sys::ForkNumber::MAIN_FORKNUM) }
    }

    /// Whether the relation is a heap table without pages, or a partitioned table, which never has
    /// any.
    pub fn has_no_pages(&self) -> bool {
        self.catalog_entry().relkind as u8 == pg_sys::RELKIND_PARTITIONED_TABLE
            || self.is_heap() && self.blocks() == 0
    }

    /// Whether the relation is a plain table that the planner would not scan in parallel.
    pub fn is_too_small_for_workers(&self) -> bool {
        let is_plain = self.is_heap() && !self.catalog_entry().relhassubclass;
        is_plain && self.blocks() < crate::pg::ffi::server::least_parallel_blocks()
    }

    pub fn description(&self) -> Description<'_> {
        // SAFETY: an open relation's description stays until the transaction ends.
        unsafe { Description::new((*self.0).rd_att) }
    }

    pub fn fields(&self) -> Vec<Field> {
        Field::all_of(self.description())
    }

    /// Locks the relation until the transaction ends.
    pub fn lock(&self, mode: u32) {
        // SAFETY: the relation is open.
        unsafe { pg_sys::LockRelationOid(self.oid(), mode as i32) };
    }

    /// Whether this transaction holds a lock of this mode, or a stronger one.
    pub fn is_locked_by_us(&self, mode: u32) -> bool {
        // SAFETY: the relation is open.
        unsafe { pg_sys::CheckRelationLockedByMe(self.0, mode as i32, true) }
    }

    /// Whether a running statement or another part of our code has the relation open too.
    pub fn is_open_elsewhere(&self) -> bool {
        // SAFETY: the relation is open.
        unsafe { (*self.0).rd_refcnt > 1 }
    }

    /// Locks the relation for a change of its triggers, unless that would wait or fail.
    pub fn try_lock_triggers(&self) -> bool {
        let lock = pg_sys::ShareRowExclusiveLock as i32;
        // SAFETY: the relation is open.
        !self.is_open_elsewhere()
            && unsafe {
                !pg_sys::AfterTriggerPendingOnRel(self.oid())
                    && pg_sys::ConditionalLockRelationOid(self.oid(), lock)
            }
    }

    /// Whether the relation is at either end of a foreign key.
    pub fn has_constraint_triggers(&self) -> bool {
        // SAFETY: the relation is open, and its trigger description holds `numtriggers` triggers.
        let triggers = unsafe {
            let all = (*self.0).trigdesc.as_ref();
            all.map_or(&[][..], |all| {
                std::slice::from_raw_parts(all.triggers, all.numtriggers as usize)
            })
        };
        triggers.iter().any(|it| it.tgconstrrelid != Oid::INVALID)
    }

    /// Whether the column is an identity or serial column.
    pub fn is_generated_by_sequence(&self, field: &Field) -> bool {
        let column = &self.description().attributes()[field.position];
        // SAFETY: the column exists, and its default is used at once.
        let default = || unsafe {
            let default = pg_sys::build_column_default(self.0, column.attnum.into());
            Node::new(pg_sys::strip_implicit_coercions(default))?.cast::<pg_sys::FuncExpr>()
        };
        column.attidentity != 0
            || column.atthasdef && default().is_some_and(|it| it.funcid == pg_sys::F_NEXTVAL.into())
    }

    /// Whether the column alone refers to another table's key.
    pub fn is_foreign_key(&self, field: &Field) -> bool {
        // SAFETY: the relation is open, and the list is read before anything can invalidate it.
        let keys = unsafe {
            Node::<pg_sys::ForeignKeyCacheInfo>::list(pg_sys::RelationGetFKeyList(self.0))
        };
        keys.iter().any(|key| key.nkeys == 1 && key.conkey[0] == field.position as i16 + 1)
    }

    /// Whether each of the columns at these positions is in some index.
    pub fn are_indexed(&self, mut positions: impl Iterator<Item = usize>) -> bool {
        // SAFETY: the set holds column numbers, offset to make room for the system columns.
        unsafe {
            let indexed = pg_sys::RelationGetIndexAttrBitmap(self.0, compat::INDEXED_COLUMNS);
            let member =
                |position| position as i32 + 1 - pg_sys::FirstLowInvalidHeapAttributeNumber;
            positions.all(|position| pg_sys::bms_is_member(member(position), indexed))
        }
    }

    /// The position of the primary key's column, if it has just one.
    pub fn lone_key_column(&self) -> Option<usize> {
        let mut member = 0;
        // SAFETY: the set holds column numbers, offset to make room for the system columns.
        let is_lone = unsafe {
            let key = pg_sys::RelationGetIndexAttrBitmap(
                self.0,
                pg_sys::IndexAttrBitmapKind::INDEX_ATTR_BITMAP_PRIMARY_KEY,
            );
            pg_sys::bms_get_singleton_member(key, &mut member)
        };
        is_lone.then(|| (member + pg_sys::FirstLowInvalidHeapAttributeNumber - 1) as usize)
    }
}

impl Drop for Relation {
    fn drop(&mut self) {
        // After an error the transaction's abort closes the relation.
        if !std::thread::panicking() {
            // SAFETY: the relation is open.
            unsafe { pg_sys::relation_close(self.0, pg_sys::NoLock as i32) };
        }
    }
}

pub fn qualified_name(RelationName { schema, name }: &RelationName) -> String {
    format!("{}.{}", quote_identifier(schema), quote_identifier(name))
}

/// A join's row can have two fields of one name, which is an error only if that name is needed.
pub struct FieldsByName<'a>(HashMap<&'a str, Option<&'a Field>>);

impl<'a> FieldsByName<'a> {
    pub fn new(fields: &'a [Field]) -> Self {
        let mut by_name = HashMap::with_capacity(fields.len());
        for field in fields {
            by_name.entry(&*field.name).and_modify(|known| *known = None).or_insert(Some(field));
        }
        Self(by_name)
    }

    pub fn find(&self, name: &str) -> Result<Option<&'a Field>> {
        let ambiguous = || {
            Report::new(
                ERRCODE_AMBIGUOUS_COLUMN,
                format!("row has more than one column \"{name}\""),
            )
            .hint("Rename or leave out one of them in a subquery.")
        };
        self.0.get(name).map(|field| field.ok_or_else(ambiguous)).transpose()
    }
}
