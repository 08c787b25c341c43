//! What an aggregate keeps for each group, and for its call site.

use std::any::TypeId;
use std::cell::{RefCell, RefMut};
use std::ffi::c_void;
use std::ptr;

use pgrx::pg_sys::{self, Datum};

use crate::pg::ffi::report::{ERRCODE_FEATURE_NOT_SUPPORTED, Report, Result};
use crate::pg::ffi::{Argument, Call, Node, Type};

/// A group's state, as an argument or result of the type `internal`.
///
/// It lies in the server's memory, so that a hash aggregate counts it and spills groups in time.
pub struct Group<'call, T>(&'call Slot<T>);

#[repr(C)]
struct Slot<T> {
    content: TypeId,
    on_reset: pg_sys::MemoryContextCallback,
    state: RefCell<T>,
}

impl<'call, T: 'static> Group<'call, T> {
    /// A state that lasts as long as the current group.
    pub fn lasting(call: &'call Call, state: T) -> Result<Self> {
        let mut context = ptr::null_mut();
        // SAFETY: it fills in the aggregate's memory context, which outlasts the call, or returns
        // 0.
        unsafe {
            match pg_sys::AggCheckCallContext(call.info(), &mut context) {
                0 => Err(not_in_an_aggregate()),
                _ => Ok(Self::within(context, state)),
            }
        }
    }

    /// A state that only has to last until the next call, such as a state from another process.
    pub fn passing(call: &'call Call, state: T) -> Self {
        // SAFETY: the context outlasts the call.
        unsafe { Self::within(call.memory(), state) }
    }

    /// # Safety
    /// `context` outlasts the call.
    unsafe fn within(context: pg_sys::MemoryContext, state: T) -> Self {
        unsafe extern "C-unwind" fn drop_slot<T>(slot: *mut c_void) {
            // SAFETY: the server calls this once, before it frees the slot.
            unsafe { slot.cast::<Slot<T>>().drop_in_place() }
        }
        const { assert!(align_of::<Slot<T>>() <= pg_sys::MAXIMUM_ALIGNOF as usize) };
        // SAFETY: the allocation is large and aligned enough, and is written before it is read.
        unsafe {
            let slot = pg_sys::MemoryContextAlloc(context, size_of::<Slot<T>>()).cast::<Slot<T>>();
            let on_reset = pg_sys::MemoryContextCallback {
                func: Some(drop_slot::<T>),
                arg: slot.cast(),
                next: ptr::null_mut(),
            };
            slot.write(Slot { content: TypeId::of::<T>(), on_reset, state: RefCell::new(state) });
            pg_sys::MemoryContextRegisterResetCallback(context, &raw mut (*slot).on_reset);
            Self(&*slot)
        }
    }

    #[inline(always)]
    pub fn datum(&self) -> Datum {
        ptr::from_ref(self.0).into()
    }

    #[inline(always)]
    pub fn state(&self) -> RefMut<'call, T> {
        self.0.state.borrow_mut()
    }
}

impl<'call, T: 'static> Argument<'call> for Group<'call, T> {
    const TYPE: Type = Type::Builtin(pg_sys::INTERNALOID);

    #[inline(always)]
    unsafe fn read(_: &'call Call, datum: Datum) -> Result<Self> {
        // SAFETY: only a superuser can join the functions of different aggregates, and every slot
        // starts with the type of its content.
        unsafe {
            match datum.cast_mut_ptr::<TypeId>().read() == TypeId::of::<T>() {
                true => Ok(Self(&*datum.cast_mut_ptr())),
                false => Err(not_in_an_aggregate()),
            }
        }
    }
}

/// Whether this call of a final function is the last to see its state. A window calls it again for
/// each row and a hash table for each scan, and other aggregates may share the state.
pub fn is_last_call(call: &Call) -> bool {
    use pg_sys::AggStrategy::{AGG_PLAIN, AGG_SORTED};
    let aggregation = call.caller().and_then(Node::cast::<pg_sys::AggState>);
    aggregation.is_some_and(|it| matches!(it.aggstrategy, AGG_PLAIN | AGG_SORTED))
        // SAFETY: it only looks at the caller's state.
        && !unsafe { pg_sys::AggStateIsShared(call.info()) }
}

fn not_in_an_aggregate() -> Report {
    Report::new(ERRCODE_FEATURE_NOT_SUPPORTED, "function can only be called by an aggregate")
}

/// Passes `work` what `prepare` made in the call site's first call.
#[inline(always)]
pub fn with_site<S: 'static, T>(
    call: &Call,
    prepare: impl FnOnce() -> Result<S>,
    work: impl FnOnce(&mut S) -> Result<T>,
) -> Result<T> {
    let mut site = call.site::<Option<S>>();
    work(match &mut *site {
        Some(state) => state,
        none => none.insert(prepare()?),
    })
}
