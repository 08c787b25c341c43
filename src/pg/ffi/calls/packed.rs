//! Passes a row to our functions column by column.
//!
//! Forming a whole-row value costs several times as much as scanning the row, and detoasts every
//! column. So the planner replaces the argument `t.*` with `vkf_columns('{a,b}', t.a, t.b)`.
//! Columns past the limit on arguments go into a further `vkf_columns` in the last place.
//!
//! `vkf_columns` returns a record without fields, followed in memory by the address of its
//! arguments. A function reads that address only if it finds the call in its own expression. The
//! planner never evaluates a function early if it returns a record.

use std::ptr;

use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};

use crate::pg::ffi::report::{ERRCODE_INVALID_PARAMETER_VALUE, Report, Result};
use crate::pg::ffi::{Call, Field, Node, catalog, compat, varlena_bytes};

const FIRST_COLUMN: usize = 1;
const COLUMNS_PER_CALL: usize = pg_sys::FUNC_MAX_ARGS as usize - FIRST_COLUMN - 1;

#[repr(C)]
struct Carrier {
    record: [u64; 3],
    call: pg_sys::FunctionCallInfo,
}

impl Default for Carrier {
    fn default() -> Self {
        // SAFETY: a record without fields is a header of 24 bytes.
        let record = unsafe {
            let empty = pg_sys::BlessTupleDesc(pg_sys::CreateTemplateTupleDesc(0));
            *(*pg_sys::heap_form_tuple(empty, ptr::null_mut(), ptr::null_mut())).t_data.cast()
        };
        Self { record, call: ptr::null_mut() }
    }
}

sql_functions!(before_update: vkf_columns);

/// Reads no argument: the function that receives the result reads them.
#[inline(always)]
fn vkf_columns(call: &Call, (): ()) -> Result<Datum> {
    let carrier = call.site_slot::<Carrier>();
    // SAFETY: the state lasts as long as the call site, and nothing has borrowed it.
    unsafe { (*carrier).call = call.info() };
    Ok(carrier.into())
}

/// The function `vkf_columns`. `None` unless whoever runs the plan may call it; a change of its
/// rights has the query planned again.
pub(super) fn function(call: &Call) -> Option<Oid> {
    catalog::function(call, c"vkf_columns", &[pg_sys::TEXTARRAYOID, pg_sys::ANYOID])
        .filter(|&it| compat::may_execute(it, pg_sys::ACL_ID_PUBLIC.into()))
}

/// The call that packs these columns.
pub fn call_with<'a>(call: &Call, columns: Vec<(String, Node<'a>)>) -> Option<Node<'a>> {
    let function = function(call)?;
    let (names, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let mut names = Some(names);
    columns.chunks(COLUMNS_PER_CALL).enumerate().rfold(None, |rest, (index, part)| {
        // postgres_fdw sends a comparison of texts only if it can trace the collation to a column.
        let names = Node::of_texts(names.take_if(|_| index == 0));
        Some(Node::of_record_call(
            function,
            [names].into_iter().chain(part.iter().copied()).chain(rest),
        ))
    })
}

fn arguments_of_pack(expression: Node<'_>) -> Option<&[Node<'_>]> {
    unsafe extern "C-unwind" {
        #[link_name = "vkf_columns"]
        fn ours(call: pg_sys::FunctionCallInfo) -> Datum;
    }
    let call = expression
        .cast::<pg_sys::FuncExpr>()
        .filter(|it| it.funcresulttype == pg_sys::RECORDOID)?;
    let mut function = pg_sys::FmgrInfo::default();
    // SAFETY: a catalog look-up that fills the structure.
    unsafe { pg_sys::fmgr_info(call.funcid, &mut function) };
    let ours: unsafe extern "C-unwind" fn(_) -> _ = ours;
    function.fn_addr.is_some_and(|it| ptr::fn_addr_eq(it, ours)).then(|| call.args())
}

/// The names and the columns' expressions in a call of `vkf_columns`.
pub struct Pack<'a> {
    names: Node<'a, pg_sys::Const>,
    pub(super) columns: Vec<Node<'a>>,
}

impl<'a> Pack<'a> {
    /// `None` if `expression` is anything else.
    pub fn of(expression: Node<'a>) -> Result<Option<Self>> {
        let Some(mut arguments) = arguments_of_pack(expression) else { return Ok(None) };
        let names = arguments[0].cast::<pg_sys::Const>();
        let names =
            names.filter(|it| !it.constisnull && it.constlen == -1).ok_or_else(malformed)?;
        let mut columns = Vec::new();
        loop {
            columns.extend(arguments.iter().skip(FIRST_COLUMN).take(COLUMNS_PER_CALL));
            let Some(&next) = arguments.get(FIRST_COLUMN + COLUMNS_PER_CALL) else { break };
            arguments = arguments_of_pack(next).ok_or_else(malformed)?;
        }
        Ok(Some(Self { names, columns }))
    }

    /// The array of names, as bytes. Packs with equal bytes and equal types have equal fields.
    pub fn name_bytes(&self) -> &[u8] {
        // SAFETY: `of` has seen that the constant has variable length.
        unsafe { varlena_bytes(self.names.constvalue) }
    }

    pub fn types(&self) -> impl Iterator<Item = Oid> {
        self.columns.iter().map(|column| column.type_oid())
    }

    pub fn names(&self) -> Result<Vec<String>> {
        self.names.get().ok_or_else(malformed)?
    }

    pub fn fields(&self) -> Result<Vec<Field>> {
        let names = self.names()?;
        let field =
            |(position, (name, type_oid))| Field { name, position, type_oid, ..Field::default() };
        let is_whole = names.len() == self.columns.len();
        is_whole
            .then(|| names.into_iter().zip(self.types()).enumerate().map(field).collect())
            .ok_or_else(malformed)
    }
}

fn malformed() -> Report {
    Report::new(
        ERRCODE_INVALID_PARAMETER_VALUE,
        "vkf_columns needs a constant array with a name per column",
    )
    .hint("Pass the row itself; the planner adds this call.")
}

/// The columns of a row whose expression [`Pack`] has accepted. The columns of nested calls are
/// joined in `buffer`.
///
/// # Safety
/// `datum` is what that expression has returned for the running call, which outlasts the result.
#[inline(always)]
pub(super) unsafe fn columns(datum: Datum, buffer: &mut Vec<NullableDatum>) -> &[NullableDatum] {
    // SAFETY: as the caller promises; `Pack::of` has followed the same calls.
    let arguments = |datum: Datum| unsafe { arguments(datum) };
    let mut columns = arguments(datum);
    if columns.len() <= COLUMNS_PER_CALL {
        return columns;
    }
    buffer.clear();
    while let Some(rest) = columns.get(COLUMNS_PER_CALL) {
        buffer.extend_from_slice(&columns[..COLUMNS_PER_CALL]);
        columns = arguments(rest.value);
    }
    buffer.extend_from_slice(columns);
    buffer
}

/// The arguments of one call of `vkf_columns`, after the names.
///
/// # Safety
/// `datum` is what that call has returned for the running call, which outlasts `'a`.
#[inline(always)]
pub(super) unsafe fn arguments<'a>(datum: Datum) -> &'a [NullableDatum] {
    // SAFETY: as the caller promises.
    unsafe {
        let call = (*datum.cast_mut_ptr::<Carrier>()).call;
        &(*call).args.as_slice((*call).nargs as usize)[FIRST_COLUMN..]
    }
}
