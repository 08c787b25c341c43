//! Rewrites a row argument into the form of [`super::packed`]. It never reads the model, because a
//! cached plan outlives a retraining.

use std::ptr;

use pgrx::is_a;
use pgrx::pg_sys::{self, Datum, Node, NodeTag, Oid, RTEKind};

use super::citus::refuse_distributed;
use super::packed::COLUMNS_PER_CALL;
use crate::pg::compat;
use crate::pg::errors::Result;
use crate::pg::relation::{Field, Relation};
use crate::pg::sql::encoding::cstring_to_string;
use crate::pg::sql::{Call, IntoSql, list_pointers};

const ROW_ARGUMENT: usize = 1;

sql_functions!(vkf_row_support);

/// The planner support function of every function whose second argument is a row.
fn vkf_row_support(call: &Call) -> Result<Datum> {
    let request = call.required::<Datum>(0)?.cast_mut_ptr::<Node>();
    // SAFETY: the planner passes a request, whose tag is checked before the cast.
    unsafe {
        if !is_a(request, NodeTag::T_SupportRequestSimplify) {
            return Ok(Datum::null());
        }
        let request = &*request.cast::<pg_sys::SupportRequestSimplify>();
        if let [model, row, ..] = *list_pointers::<Node>((*request.fcall).args)
            && pg_sys::exprType(model) == pg_sys::REGCLASSOID
        {
            refuse_distributed(row, |var| Some(table_of(var, request.root.as_ref()?)?.0.relid))?;
        }
        Ok(rewrite(request, call.schema()).unwrap_or(ptr::null_mut()).into())
    }
}

/// A row's columns, and the expression that is NULL exactly when the row is.
struct Unpacked {
    names: Vec<String>,
    columns: Vec<*mut Node>,
    marker: *mut Node,
}

/// # Safety
/// The request comes from the planner.
unsafe fn rewrite(
    request: &pg_sys::SupportRequestSimplify,
    schema: Oid,
) -> Option<*mut pg_sys::FuncExpr> {
    // SAFETY: each node's tag is checked before its cast, and the call is copied before it changes.
    unsafe {
        let root = request.root.as_ref()?;
        let row = *list_pointers::<Node>((*request.fcall).args).get(ROW_ARGUMENT)?;
        let Unpacked { names, columns, marker } = match (*row).type_ {
            NodeTag::T_Var => unpack_whole_row(&*row.cast(), root)?,
            NodeTag::T_RowExpr => unpack_constructor(&*row.cast())?,
            _ => return None,
        };
        // A call on constants alone would be evaluated early, and its address would go stale.
        let reads_a_table = |&column: &*mut Node| {
            is_a(column, NodeTag::T_Var) && table_of(&*column.cast(), root).is_some()
        };
        if columns.is_empty()
            || !columns.chunks(COLUMNS_PER_CALL).all(|part| part.iter().any(reads_a_table))
        {
            return None;
        }
        let (function, mut pack, mut names) = (pack_function(schema)?, None, Some(names));
        for (index, part) in columns.chunks(COLUMNS_PER_CALL).enumerate().rev() {
            let names = if index == 0 { names.take().into_sql() } else { None };
            let names = pg_sys::makeConst(
                pg_sys::TEXTARRAYOID,
                -1,
                pg_sys::DEFAULT_COLLATION_OID,
                -1,
                names.unwrap_or(Datum::null()),
                names.is_none(),
                false,
            );
            let marker = if index == 0 { marker } else { pg_sys::makeBoolConst(true, false) };
            let arguments =
                [names.cast(), marker].into_iter().chain(part.iter().copied()).chain(pack);
            let arguments = arguments
                .fold(ptr::null_mut(), |list, argument| pg_sys::lappend(list, argument.cast()));
            // postgres_fdw sends a comparison of texts only if it can trace the collation to a column.
            let (collation, form) =
                (pg_sys::DEFAULT_COLLATION_OID, pg_sys::CoercionForm::COERCE_EXPLICIT_CALL);
            pack = Some(
                pg_sys::makeFuncExpr(
                    function,
                    pg_sys::VOIDOID,
                    arguments,
                    collation,
                    pg_sys::InvalidOid,
                    form,
                )
                .cast(),
            );
        }
        let call = pg_sys::copyObjectImpl(request.fcall.cast()).cast::<pg_sys::FuncExpr>();
        (*(*(*call).args).elements.add(ROW_ARGUMENT)).ptr_value = pack?.cast();
        Some(call)
    }
}

/// The table that a variable reads, and the query that it belongs to.
///
/// # Safety
/// The variable is part of the query that `root` plans.
unsafe fn table_of<'a>(
    var: &pg_sys::Var,
    root: &'a pg_sys::PlannerInfo,
) -> Option<(&'a pg_sys::RangeTblEntry, &'a pg_sys::Query)> {
    // SAFETY: the planner's structures are valid, and absent ones are null.
    unsafe {
        let root = (0..var.varlevelsup).try_fold(root, |root, _| root.parent_root.as_ref())?;
        let query = root.parse.as_ref().filter(|query| query.groupingSets.is_null())?;
        let entry = &**list_pointers::<pg_sys::RangeTblEntry>(query.rtable)
            .get((var.varno as usize).checked_sub(1)?)?;
        (entry.rtekind == RTEKind::RTE_RELATION).then_some((entry, query))
    }
}

/// # Safety
/// As for [`table_of`].
unsafe fn unpack_whole_row(var: &pg_sys::Var, root: &pg_sys::PlannerInfo) -> Option<Unpacked> {
    // SAFETY: the variables are copies of `var` that name existing columns.
    unsafe {
        let (entry, query) = table_of(var, root).filter(|_| var.varattno == 0)?;
        let column = |number: i16, type_oid, modifier, collation| {
            let column = pg_sys::copyObjectImpl(ptr::from_ref(var).cast()).cast::<pg_sys::Var>();
            ((*column).varattno, (*column).varattnosyn) = (number, number);
            ((*column).vartype, (*column).vartypmod, (*column).varcollid) =
                (type_oid, modifier, collation);
            column.cast::<Node>()
        };
        let is_outer_join = |&entry: &*mut pg_sys::RangeTblEntry| {
            (*entry).rtekind == RTEKind::RTE_JOIN
                && (*entry).jointype != pg_sys::JoinType::JOIN_INNER
        };
        let is_select = query.commandType == pg_sys::CmdType::CMD_SELECT;
        let may_be_null = list_pointers(query.rtable).iter().any(is_outer_join)
            || !query.returningList.is_null()
            || !query.mergeActionList.is_null();
        let has_addresses =
            [pg_sys::RELKIND_RELATION, pg_sys::RELKIND_MATVIEW, pg_sys::RELKIND_PARTITIONED_TABLE]
                .contains(&(entry.relkind as u8));
        let marker = match may_be_null {
            false if query.onConflict.is_null() => pg_sys::makeBoolConst(true, false),
            true if is_select && has_addresses => column(
                pg_sys::TableOidAttributeNumber as i16,
                pg_sys::OIDOID,
                -1,
                pg_sys::InvalidOid,
            ),
            _ => return None,
        };
        let table = Relation::open(entry.relid).ok()?;
        let attributes =
            compat::attributes((*table.raw()).rd_att).iter().filter(|it| !it.attisdropped);
        let columns = attributes
            .map(|it| column(it.attnum, it.atttypid, it.atttypmod, it.attcollation))
            .collect();
        Some(Unpacked {
            names: table.fields().into_iter().map(|field| field.name).collect(),
            columns,
            marker,
        })
    }
}

/// The planner turns the row of a view or subquery into a row constructor.
///
/// # Safety
/// `row` is a valid node.
unsafe fn unpack_constructor(row: &pg_sys::RowExpr) -> Option<Unpacked> {
    // SAFETY: column names are string nodes, and a row of a named type has a value per column.
    unsafe {
        let values = list_pointers::<Node>(row.args);
        let fields: Vec<(usize, String)> = if row.row_typeid == pg_sys::RECORDOID {
            list_pointers::<pg_sys::String>(row.colnames)
                .iter()
                .map(|&name| cstring_to_string((*name).sval))
                .enumerate()
                .collect()
        } else {
            let fields = Field::all_of(pg_sys::lookup_rowtype_tupdesc_copy(
                pg_sys::getBaseType(row.row_typeid),
                -1,
            ));
            fields.into_iter().map(|field| (field.position, field.name)).collect()
        };
        let columns = fields
            .iter()
            .map(|&(position, _)| values.get(position).copied())
            .collect::<Option<_>>()?;
        Some(Unpacked {
            names: fields.into_iter().map(|(_, name)| name).collect(),
            columns,
            marker: pg_sys::makeBoolConst(true, false),
        })
    }
}

fn pack_function(schema: Oid) -> Option<Oid> {
    let types = [pg_sys::TEXTARRAYOID, pg_sys::ANYOID, pg_sys::ANYOID];
    // SAFETY: a catalog look-up by name, argument types and schema.
    let oid = unsafe {
        let (name, types) = (c"vkf_columns".as_ptr(), pg_sys::buildoidvector(types.as_ptr(), 3));
        let cache = pg_sys::SysCacheIdentifier::PROCNAMEARGSNSP as i32;
        pg_sys::GetSysCacheOid(
            cache,
            pg_sys::Anum_pg_proc_oid as i16,
            name.into(),
            types.into(),
            schema.into(),
            Datum::null(),
        )
    };
    (oid != pg_sys::InvalidOid).then_some(oid)
}
