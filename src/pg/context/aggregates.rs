//! How each aggregate turns its arguments into a row of a context.

use pgrx::pg_sys::{self, Datum};

use super::collation::argument_collation;
use super::state::State;
use crate::pg::errors::Result;
use crate::pg::read::{ColumnChoice, Reader, RowSource, SqlType, push_counted};
use crate::pg::relation::Field;
use crate::pg::sql::{Call, Value, varlena_bytes};
use crate::scale::ScaleRequest;
use crate::table::{Cell, ColumnSpec, Kind, Origin, Scalar, Table, Texts};

sql_functions!(vkf_context_step, vkf_itemset_step, vkf_incidence_step);

/// The columns that a call site fills, and where their values come from.
#[derive(Default)]
struct Layout {
    /// Counts the layouts of a call site from 1.
    number: u64,
    empty: Table,
    /// For each column of `empty`: the position of its field or argument, and its reader.
    readers: Vec<(usize, Reader)>,
}

impl Layout {
    /// Adds a row to the current group. With `as_set`, the first value becomes a set of one item.
    #[inline(always)]
    fn add_row(
        &mut self,
        call: &Call,
        value_at: impl Fn(usize) -> Value,
        mut as_set: Option<&mut Texts>,
    ) -> Result<Datum> {
        let state = State::of(call)?;
        if state.layout != self.number {
            state.append(self.empty.clone())?;
            state.layout = self.number;
        }
        let mut bytes = 4;
        for (column, (position, reader)) in state.table.all_columns_mut().zip(&mut self.readers) {
            let value = value_at(*position);
            // SAFETY: the reader was made for the type of this field or argument.
            unsafe {
                match as_set.take() {
                    None => reader.push_to(&mut column.cells, value, &mut bytes)?,
                    Some(items) => {
                        items.clear();
                        reader.read_label(value).into_iter().for_each(|item| items.push(item));
                        push_counted(&mut column.cells, Cell::Items(items), &mut bytes)?;
                    }
                }
            }
        }
        state.table.rows += 1;
        state.account(bytes)?;
        Ok(state.datum())
    }
}

#[derive(Default)]
struct RowSite {
    source: Option<RowSource>,
    layout: Layout,
    /// The shape of the rows, and the bytes of `target` and `scales`, that the layout is for.
    shape: u64,
    options: [Option<Vec<u8>>; 2],
}

fn vkf_context_step(call: &Call) -> Result<Option<Datum>> {
    // SAFETY: this is the function's only state.
    let site = unsafe { call.site_state::<RowSite>() };
    let source = match &mut site.source {
        Some(source) => source,
        none => none.insert(RowSource::new(call, 1)?),
    };
    // SAFETY: the source was made for this argument, and the options have variable length.
    let (row, options) = unsafe {
        (
            source.row(call.datum(1))?,
            [2, 3].map(|index| call.datum(index).map(|it| varlena_bytes(it))),
        )
    };
    let Some(row) = row else { return Ok(call.datum(0)) };
    if site.shape != row.shape || site.options.iter().map(Option::as_deref).ne(options) {
        let scales =
            call.get::<serde_json::Value>(3)?.as_ref().map(ScaleRequest::parse).transpose()?;
        let choice = ColumnChoice {
            target: call.get(2)?,
            scales: scales.unwrap_or_default(),
            ..ColumnChoice::default()
        };
        choice.check_names(row.fields)?;
        let selection = choice.select(row.fields)?;
        let readers = selection
            .readers()
            .into_iter()
            .map(|(field, reader)| (field.position, reader))
            .collect();
        site.layout =
            Layout { number: site.layout.number + 1, empty: selection.empty_table(), readers };
        (site.shape, site.options) = (row.shape, options.map(|bytes| bytes.map(<[u8]>::to_vec)));
    }
    site.layout.add_row(call, |position| row.get(position), None).map(Some)
}

/// The description of an argument as if it were a column of this name.
fn argument_spec(call: &Call, index: usize, name: &str) -> ColumnSpec {
    SqlType::spec(&Field {
        name: name.into(),
        position: index,
        type_oid: call.argument_type(index),
        collation: argument_collation(call, index),
    })
}

/// The layout of one column of items, read by `items`, and of a label and a key if they are given.
fn items_layout(
    call: &Call,
    spec: ColumnSpec,
    items: (usize, Reader),
    label: usize,
    key: Option<usize>,
) -> Layout {
    // A bare NULL skips an argument.
    let is_given = |&index: &usize| {
        index < call.arguments().len()
            && (call.datum(index).is_some() || call.argument_type(index) != pg_sys::UNKNOWNOID)
    };
    let (label, key) = (Some(label).filter(is_given), key.filter(is_given));
    let texts = label
        .into_iter()
        .chain(key)
        .map(|index| (index, Reader::as_text(call.argument_type(index))));
    Layout {
        number: 1,
        empty: Table::new(vec![spec], label.map(|_| "label"), key.map(|_| "key")),
        readers: [items].into_iter().chain(texts).collect(),
    }
}

/// The step of `vkf_itemset_agg` and of `vkf_bits_agg`.
fn vkf_itemset_step(call: &Call) -> Result<Datum> {
    // SAFETY: this is the function's only state.
    let layout = unsafe { call.site_state::<Layout>() };
    if layout.number == 0 {
        let given = argument_spec(call, 1, "items");
        let name = if given.kind == Kind::Bits { "bits" } else { "items" };
        let spec = ColumnSpec {
            builtin_type: given.builtin_type,
            ..ColumnSpec::items(name, given.kind, &given.type_name, Origin::Items)
        };
        let reader = Reader::new(&spec, call.argument_type(1));
        *layout = items_layout(call, spec, (1, reader), 2, Some(3));
    }
    layout.add_row(call, |index| call.datum(index), None)
}

fn vkf_incidence_step(call: &Call) -> Result<Datum> {
    // SAFETY: this is the function's only state.
    let (layout, items) = unsafe { call.site_state::<(Layout, Texts)>() };
    if layout.number == 0 {
        let given = argument_spec(call, 2, "items");
        let scalar = match given.kind {
            _ if call.argument_type(2) == pg_sys::UNKNOWNOID => Scalar::Text,
            Kind::Scalar(scalar) => scalar,
            Kind::Array(Scalar::CollatedText) => Scalar::CollatedText,
            _ => Scalar::Other,
        };
        let reader = Reader::new(
            &ColumnSpec { kind: Kind::Scalar(scalar), ..ColumnSpec::labels("items") },
            call.argument_type(2),
        );
        let type_name = format!("{}[]", given.type_name);
        let spec = ColumnSpec {
            builtin_type: SqlType::of(call.argument_type(2)).array().builtin(),
            ..ColumnSpec::items("items", Kind::Array(scalar), &type_name, Origin::Crosses)
        };
        *layout = items_layout(call, spec, (2, reader), 3, None);
        layout.empty.key = Table::new(Vec::new(), None, Some("key")).key;
        layout.readers.push((1, Reader::as_text(call.argument_type(1))));
    }
    layout.add_row(call, |index| call.datum(index), Some(items))
}
