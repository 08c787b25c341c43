//! The call of a trigger's function.

use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::ffi::{Call, Description, Node, StoredRow};

#[derive(Clone, Copy)]
pub struct Trigger<'call>(Node<'call, pg_sys::TriggerData>);

impl<'call> Trigger<'call> {
    pub fn of(call: &'call Call) -> Option<Self> {
        call.caller()?.cast().map(Self)
    }

    pub fn table(self) -> Oid {
        // SAFETY: the trigger's table is open.
        unsafe { (*self.0.tg_relation).rd_id }
    }

    /// The result with which a BEFORE trigger changes nothing.
    pub fn unchanged_row(self) -> Datum {
        if self.0.tg_newtuple.is_null() { self.0.tg_trigtuple } else { self.0.tg_newtuple }.into()
    }

    /// The old and the new row, and the command that made the change, if the trigger fired after
    /// a change of a row in a heap table.
    pub fn change(self) -> Option<([Option<StoredRow<'call>>; 2], u32)> {
        let pg_sys::TriggerData { tg_event, tg_relation, tg_trigtuple, tg_newtuple, .. } = *self.0;
        let timing = tg_event & (pg_sys::TRIGGER_EVENT_ROW | pg_sys::TRIGGER_EVENT_TIMINGMASK);
        // SAFETY: the table is open. Such an event has its rows, which this transaction has
        // written.
        unsafe {
            if timing != pg_sys::TRIGGER_EVENT_ROW | pg_sys::TRIGGER_EVENT_AFTER
                || (*tg_relation).rd_tableam != pg_sys::GetHeapamTableAmRoutine()
            {
                return None;
            }
            let description = Description::new((*tg_relation).rd_att);
            let [first, second] = [tg_trigtuple, tg_newtuple]
                .map(|it| Some(StoredRow::new(it.as_ref()?, description)));
            Some(match tg_event & pg_sys::TRIGGER_EVENT_OPMASK {
                pg_sys::TRIGGER_EVENT_INSERT => ([None, first], first?.own_inserting_command()?),
                pg_sys::TRIGGER_EVENT_UPDATE => ([first, second], second?.own_inserting_command()?),
                _ => ([first, None], pg_sys::HeapTupleHeaderGetCmax((*tg_trigtuple).t_data)),
            })
        }
    }
}
