//! A plan node with which each process of a parallel query packs the rows that it reads.
//!
//! Passing single rows to the leader would cost as much as reading them, and a partial aggregate
//! would hold all of a worker's rows until the end. This node sits below the plan's `Gather`, and
//! turns its rows into a stream of `bytea` values.

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::OnceLock;

use pgrx::pg_sys::{self, CustomScanState, NodeTag, TupleTableSlot};
use pgrx::{PgMemoryContexts, pg_guard};

use crate::pg::ffi::report::Result;
use crate::pg::ffi::spi::slot_values;
use crate::pg::ffi::{Node, Value, Values, compat, guarded, types, varlena_bytes, varlena_datum};

const NAME: &CStr = c"vkf_pg packing";
/// Differs from the ids of the server's own nodes, which count from 0.
const NODE_ID: c_int = c_int::MAX;

struct Methods(pg_sys::CustomScanMethods, pg_sys::CustomExecMethods);

// SAFETY: the methods point only to constants.
unsafe impl Sync for Methods {}

static METHODS: Methods = Methods(
    pg_sys::CustomScanMethods { CustomName: NAME.as_ptr(), CreateCustomScanState: Some(create) },
    pg_sys::CustomExecMethods {
        CustomName: NAME.as_ptr(),
        BeginCustomScan: Some(begin),
        ExecCustomScan: Some(next),
        EndCustomScan: Some(end),
        // SAFETY: the other methods are optional, and nothing rescans the top of a plan.
        ..unsafe { std::mem::zeroed() }
    },
);

/// What each process of the query does with its rows.
pub trait Packer {
    /// Returns whether it is time for [`Self::take`].
    fn add(&mut self, row: Values) -> Result<bool>;
    /// A parcel, if there are enough rows for one.
    fn take(&mut self, is_last: bool) -> Result<Option<&[u8]>>;
}

/// Makes a packer from its orders and the types of the rows' columns.
pub type NewPacker = fn(&[u8], &[pg_sys::Oid]) -> Result<Box<dyn Packer>>;

static NEW_PACKER: OnceLock<NewPacker> = OnceLock::new();

#[repr(C)]
struct State {
    base: CustomScanState,
    /// The packer, and the base types of the rows' columns.
    packer: *mut (Box<dyn Packer>, Vec<pg_sys::Oid>),
    is_exhausted: bool,
}

/// A parallel worker loads its leader's libraries, and then finds the node by its name.
pub fn register(new_packer: NewPacker) {
    NEW_PACKER.get_or_init(|| new_packer);
    // SAFETY: the methods stay loaded.
    unsafe { pg_sys::RegisterCustomScanMethods(&METHODS.0) };
}

/// Adds the node, with `orders` for its [`Packer`], if the plan ends by gathering finished rows
/// of these `types`. Other parallel plans may sum floats in an order that changes their values.
///
/// # Safety
/// The plan is the caller's alone, has yet to run, and does not outlive the current memory context.
pub(in crate::pg::ffi) unsafe fn insert(
    statement: Node<pg_sys::PlannedStmt>,
    types: &[pg_sys::Oid],
    orders: &[u8],
) -> bool {
    // SAFETY: a statement has a plan, whose tag says what it is, and a `Gather` has a child.
    unsafe {
        let gather = &mut *statement.planTree;
        if gather.type_ != NodeTag::T_Gather || !statement.subplans.is_null() {
            return false;
        }
        let child = &*gather.lefttree;
        let [outputs, inputs] =
            [gather.targetlist, child.targetlist].map(|it| Node::<pg_sys::TargetEntry>::list(it));
        let passed = outputs.iter().map(|entry| {
            entry.expr()?.cast::<pg_sys::Var>().map(|var| (var.varattno, var.vartype))
        });
        if inputs.len() != types.len() || !passed.eq((1..).zip(types.iter().copied()).map(Some)) {
            return false;
        }
        let (bytea, none) = (pg_sys::BYTEAOID, pg_sys::InvalidOid);
        let only_column = |expression: *mut pg_sys::Expr| {
            let entry = pg_sys::makeTargetEntry(expression, 1, ptr::null_mut(), false);
            pg_sys::lappend(ptr::null_mut(), entry.cast())
        };
        let orders = pg_sys::makeConst(bytea, -1, none, -1, varlena_datum(orders), false, false);
        let plan = pg_sys::Plan {
            type_: NodeTag::T_CustomScan,
            plan_node_id: NODE_ID,
            parallel_safe: true,
            targetlist: only_column(pg_sys::makeNullConst(bytea, -1, none).cast()),
            lefttree: gather.lefttree,
            ..Default::default()
        };
        let node = pg_sys::palloc(size_of::<pg_sys::CustomScan>()).cast::<pg_sys::CustomScan>();
        node.write(pg_sys::CustomScan {
            scan: pg_sys::Scan { plan, scanrelid: 0 },
            custom_private: pg_sys::lappend(ptr::null_mut(), orders.cast()),
            methods: &METHODS.0,
            ..Default::default()
        });
        let packed = pg_sys::makeVar(pg_sys::OUTER_VAR, 1, bytea, -1, none, 0);
        (gather.lefttree, gather.targetlist) = (node.cast(), only_column(packed.cast()));
    }
    true
}

#[pg_guard]
unsafe extern "C-unwind" fn create(_plan: *mut pg_sys::CustomScan) -> *mut pg_sys::Node {
    // SAFETY: zeros are a valid state.
    unsafe {
        let state = pg_sys::palloc0(size_of::<State>()).cast::<State>();
        (*state).base.ss.ps.type_ = NodeTag::T_CustomScanState;
        (*state).base.methods = &METHODS.1;
        state.cast()
    }
}

unsafe extern "C-unwind" fn begin(
    node: *mut CustomScanState,
    run: *mut pg_sys::EState,
    flags: c_int,
) {
    // SAFETY: `insert` made the plan and `create` the state. The packer lasts as long as the query.
    unsafe {
        guarded(|| {
            let state = &mut *node.cast::<State>();
            let plan = &*state.base.ss.ps.plan.cast::<pg_sys::CustomScan>();
            let child = pg_sys::ExecInitNode(plan.scan.plan.lefttree, run, flags);
            state.base.ss.ps.lefttree = child;
            let columns = compat::attributes(pg_sys::ExecGetResultType(child));
            let types = Vec::from_iter(columns.iter().map(|column| column.atttypid));
            let orders = Node::<pg_sys::Const>::list(plan.custom_private)[0].constvalue;
            let new_packer = NEW_PACKER.get().expect("the node is registered");
            let packer = (
                new_packer(varlena_bytes(orders), &types)?,
                types.into_iter().map(types::base).collect(),
            );
            state.packer =
                PgMemoryContexts::For((*run).es_query_cxt).leak_and_drop_on_delete(packer);
            Ok(())
        })
    }
}

/// An error of the child jumps over this frame, which owns nothing.
unsafe extern "C-unwind" fn next(node: *mut CustomScanState) -> *mut TupleTableSlot {
    // SAFETY: `begin` has run, and has made the packer for the types of the child's rows. A value
    // lasts until the next call, as the server expects.
    unsafe {
        let State { base, packer, is_exhausted } = &mut *node.cast::<State>();
        let ((packer, bases), own) = (&mut **packer, &base.ss.ps);
        let (child, result) = (own.lefttree, own.ps_ResultTupleSlot);
        let (Some(next_row), false) = ((*child).ExecProcNode, *is_exhausted) else {
            return ptr::null_mut();
        };
        loop {
            // The child's first call replaces its `ExecProcNode`, so the field is read each time.
            let row = (*child).ExecProcNode.unwrap_or(next_row)(child);
            *is_exhausted =
                row.is_null() || u32::from((*row).tts_flags) & pg_sys::TTS_FLAG_EMPTY != 0;
            if *is_exhausted {
                break;
            }
            let values = Values::new(slot_values(row), bases);
            if guarded(|| packer.add(values)) {
                break;
            }
        }
        guarded(|| {
            let mut memory = PgMemoryContexts::For((*own.ps_ExprContext).ecxt_per_tuple_memory);
            memory.reset();
            let packed = packer.take(*is_exhausted)?;
            let value: Value = crate::pg::ffi::run_in(memory.value(), || packed.map(varlena_datum));
            (*result).tts_flags |= pg_sys::TTS_FLAG_EMPTY as u16;
            *(*result).tts_values = value.unwrap_or(pg_sys::Datum::null());
            *(*result).tts_isnull = value.is_none();
            pg_sys::ExecStoreVirtualTuple(result);
            Ok(())
        });
        result
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn end(node: *mut CustomScanState) {
    // SAFETY: `begin` has started the child.
    unsafe { pg_sys::ExecEndNode((*node).ss.ps.lefttree) };
}
