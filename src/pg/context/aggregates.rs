//! How each aggregate turns its arguments into a row of a context.

use pgrx::pg_sys::{self, Datum};

use super::collation::argument_collation;
use super::state::State;
use crate::pg::errors::Result;
use crate::pg::ffi::aggregate::Group;
use crate::pg::ffi::jsonb::Jsonb;
use crate::pg::ffi::{Any, Arg, Call, Field, RowSource, Text, Typed, TypedArgument, encoding};
use crate::pg::source::ColumnChoice;
use crate::pg::value::{Reader, SqlType, push_counted};
use crate::scale::ScaleRequest;
use crate::table::{Cell, ColumnSpec, Kind, Origin, Scalar, Table, Texts};

sql_functions!(vkf_context_step, vkf_itemset_step, vkf_incidence_step);

arguments! {
    struct RowStep {
        state: Group<'call, State>,
        row: Any,
        target: Text<'call> = Optional,
        scales: Jsonb<'call> = Optional,
    }

    /// Each aggregate has either `items` or `bits`.
    struct ItemsetStep {
        state: Group<'call, State>,
        items: Any = Optional,
        bits: Any = Optional,
        label: Any = Optional,
        key: Any = Optional,
    }

    struct IncidenceStep {
        state: Group<'call, State>,
        object: Any,
        attribute: Any,
        label: Any = Optional,
    }
}

/// The columns that a call site fills, and where their values come from.
struct Layout<Place> {
    /// The layout's number among those of its call site, from 1.
    number: u64,
    empty: Table,
    /// For each column of `empty`: its argument or the position of its field, and its reader.
    readers: Vec<(Place, Reader)>,
}

impl<Place> Default for Layout<Place> {
    fn default() -> Self {
        Self { number: 0, empty: Table::default(), readers: Vec::new() }
    }
}

impl<Place: Copy> Layout<Place> {
    /// Adds a row to the current group. With `as_set`, the first value becomes a set of one item.
    #[inline(always)]
    fn add_row<'call, 'row>(
        &mut self,
        call: &'call Call,
        state: Arg<'call, Group<'call, State>>,
        value_at: impl Fn(Place) -> Option<Typed<'row>>,
        mut as_set: Option<&mut Texts>,
    ) -> Result<Datum> {
        let group = State::of(call, state)?;
        let mut state = group.state();
        if state.layout != self.number {
            state.append(self.empty.clone())?;
            state.layout = self.number;
        }
        let mut bytes = 4;
        for (column, (position, reader)) in state.table.all_columns_mut().zip(&mut self.readers) {
            let value = value_at(*position);
            match as_set.take() {
                None => reader.push_to(&mut column.cells, value, &mut bytes)?,
                Some(items) => {
                    items.clear();
                    reader.read_label(value).into_iter().for_each(|item| items.push(item));
                    push_counted(&mut column.cells, Cell::Items(items), &mut bytes)?;
                }
            }
        }
        state.table.rows += 1;
        state.account(bytes)?;
        Ok(group.datum())
    }
}

#[derive(Default)]
struct RowSite {
    source: Option<RowSource>,
    layout: Layout<usize>,
    /// The shape of the rows that the layout is for. `options` has the bytes of its `target` and
    /// `scales`.
    shape: u64,
    options: [Option<Vec<u8>>; 2],
}

fn vkf_context_step<'call>(call: &'call Call, args: RowStep<'call>) -> Result<Option<Datum>> {
    let site = &mut *call.site::<RowSite>();
    let source = match &mut site.source {
        Some(source) => source,
        none => none.insert(RowSource::new(args.row)?),
    };
    let Some(row) = source.row(args.row, &|_| false)? else { return Ok(args.state.datum()) };
    let (target, scales) = (args.target.get()?.map(|text| text.0), args.scales.get()?);
    let options = [target, scales.map(Jsonb::bytes)];
    if site.shape != row.shape || site.options.iter().map(Option::as_deref).ne(options) {
        let scales = scales
            .map(|it| it.text().parse())
            .transpose()?
            .as_ref()
            .map(ScaleRequest::parse)
            .transpose()?;
        let choice = ColumnChoice {
            target: target.map(encoding::string),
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
    site.layout.add_row(call, args.state, |position| row.get(position), None).map(Some)
}

/// The description of an argument as if it were a column of this name.
fn argument_spec(call: &Call, argument: Arg<Any>, name: &str) -> ColumnSpec {
    SqlType::spec(&Field {
        name: name.into(),
        position: argument.position(),
        type_oid: argument.actual_type(),
        collation: argument_collation(call, argument.position()),
    })
}

/// The layout of one column of items, read by `items`, and of a label and a key if they are given.
fn items_layout(
    spec: ColumnSpec,
    items: (TypedArgument, Reader),
    label: Arg<Any>,
    key: Option<Arg<Any>>,
) -> Layout<TypedArgument> {
    // A bare NULL skips an argument.
    let is_given = |it: &Arg<Any>| {
        it.is_declared() && (!it.is_null() || it.actual_type() != pg_sys::UNKNOWNOID)
    };
    let (label, key) = (Some(label).filter(is_given), key.filter(is_given));
    let texts = label.into_iter().chain(key).map(text_reader);
    Layout {
        number: 1,
        empty: Table::new(vec![spec], label.map(|_| "label"), key.map(|_| "key")),
        readers: [items].into_iter().chain(texts).collect(),
    }
}

fn text_reader(argument: Arg<Any>) -> (TypedArgument, Reader) {
    (TypedArgument::new(argument), Reader::as_text(argument.actual_type()))
}

/// The step of `vkf_itemset_agg` and of `vkf_bits_agg`.
fn vkf_itemset_step<'call>(call: &'call Call, args: ItemsetStep<'call>) -> Result<Datum> {
    let layout = &mut *call.site::<Layout<TypedArgument>>();
    if layout.number == 0 {
        let items = if args.bits.is_declared() { args.bits } else { args.items };
        let given = argument_spec(call, items, "items");
        let name = if given.kind == Kind::Bits { "bits" } else { "items" };
        let spec = ColumnSpec {
            builtin_type: given.builtin_type,
            ..ColumnSpec::items(name, given.kind, &given.type_name, Origin::Items)
        };
        let reader = Reader::new(&spec, items.actual_type());
        *layout =
            items_layout(spec, (TypedArgument::new(items), reader), args.label, Some(args.key));
    }
    layout.add_row(call, args.state, |argument| argument.get(call), None)
}

fn vkf_incidence_step<'call>(call: &'call Call, args: IncidenceStep<'call>) -> Result<Datum> {
    let (layout, items) = &mut *call.site::<(Layout<TypedArgument>, Texts)>();
    if layout.number == 0 {
        let given = argument_spec(call, args.attribute, "items");
        let scalar = match given.kind {
            _ if args.attribute.actual_type() == pg_sys::UNKNOWNOID => Scalar::Text,
            Kind::Scalar(scalar) => scalar,
            Kind::Array(Scalar::CollatedText) => Scalar::CollatedText,
            _ => Scalar::Other,
        };
        let reader = Reader::new(
            &ColumnSpec { kind: Kind::Scalar(scalar), ..ColumnSpec::labels("items") },
            args.attribute.actual_type(),
        );
        let type_name = format!("{}[]", given.type_name);
        let spec = ColumnSpec {
            builtin_type: SqlType::of(args.attribute.actual_type()).array().builtin(),
            ..ColumnSpec::items("items", Kind::Array(scalar), &type_name, Origin::Crosses)
        };
        *layout =
            items_layout(spec, (TypedArgument::new(args.attribute), reader), args.label, None);
        layout.empty.key = Table::new(Vec::new(), None, Some("key")).key;
        layout.readers.push(text_reader(args.object));
    }
    layout.add_row(call, args.state, |argument| argument.get(call), Some(items))
}
