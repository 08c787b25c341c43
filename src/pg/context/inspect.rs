//! Looking inside a context. None of these functions builds a matrix, which can be far larger.

use super::{ContextValue, OneContext};
use crate::fca::Incidence;
use crate::pg::errors::Result;
use crate::pg::ffi::{Call, RowType, Rows, Value, Varlena, text_array, varbit};
use crate::pg::job::Job;
use crate::pg::value::rule_writer;
use crate::render::RuleWriter;
use crate::runtime::Control;
use crate::scale::{Leveler, Scale, Variables};
use crate::stored::split_context_format;
use crate::table::{self, CellBuffer, Column, Table};

sql_functions!(vkf_context_info, vkf_context_attributes, vkf_context_objects);

/// The exact scale, and how many objects have each attribute.
fn scale_with_supports(table: &Table, control: &Control) -> table::Result<(Scale, Vec<u64>)> {
    let variables = Variables::of(table, control)?;
    let scale = Scale::of_variables(table, &variables, usize::MAX, control)?;
    let supports = scale.supports(&variables, control)?;
    Ok((scale, supports))
}

fn vkf_context_info(call: &Call, args: OneContext) -> Result<Varlena> {
    let job = Job::start();
    let ContextValue { table, bytes, memory: _memory } = ContextValue::of(args.context, &job)?;
    let (_, supports) = job.run(|control| scale_with_supports(&table, control))?;
    let (crosses, cells) = (supports.iter().sum::<u64>(), table.rows * supports.len());
    Ok(RowType::returned_by(call).row(&values![
        table.rows,
        supports.len(),
        crosses,
        (cells > 0).then(|| crosses as f64 / cells as f64),
        table.target.as_ref().map(Column::distinct_labels).unwrap_or_default(),
        table.columns.iter().map(|column| &column.spec.name).collect::<Vec<_>>(),
        table.target_name(),
        table.key_name(),
        i32::from(split_context_format(args.context.required()?.0)?.0),
        bytes,
    ]))
}

fn vkf_context_attributes(call: &Call, args: OneContext) -> Result<Rows> {
    let job = Job::start();
    let context = ContextValue::of(args.context, &job)?;
    let (scale, supports) = job.run(|control| scale_with_supports(&context.table, control))?;
    let (writer, mut rows) = (rule_writer(&scale), Rows::new(call));
    for (bit, &support) in supports.iter().enumerate() {
        rows.push(|| {
            let [bit, name, column, scale, rule] = attribute_values(&scale, &writer, bit);
            let [support] = values![support];
            [bit, name, column, scale, rule, support]
        });
    }
    Ok(rows)
}

fn vkf_context_objects(call: &Call, args: OneContext) -> Result<Rows> {
    let job = Job::start();
    let context = ContextValue::of(args.context, &job)?;
    let table = &context.table;
    let (scale, lists) = job.run(|control| scale_with_sparse_rows(table, control))?;
    let (names, leveler) = (rule_writer(&scale).names(&job.control)?, Leveler::new(&scale));
    let (mut levels, mut buffer, mut rows) =
        (leveler.levels(), CellBuffer::default(), Rows::new(call));
    for row in 0..table.rows {
        let intent = lists.as_ref().map(|lists| lists.row(row)).unwrap_or_else(|| {
            leveler.read_row(table, row, &mut buffer, &mut levels);
            levels.attributes(&scale).members()
        });
        let class = table.target.as_ref().and_then(|target| target.label(row));
        rows.push(|| {
            let attributes = text_array(intent.iter().map(|&bit| &names[bit as usize]));
            let intent = varbit::of_ones(&intent, names.len());
            values![row + 1, table.object_name(row), class, attributes, intent]
        });
    }
    Ok(rows)
}

/// The exact scale and, if the context is sparse, its rows.
fn scale_with_sparse_rows(
    table: &Table,
    control: &Control,
) -> table::Result<(Scale, Option<Incidence>)> {
    let variables = Variables::of(table, control)?;
    let scale = Scale::of_variables(table, &variables, usize::MAX, control)?;
    let lists = scale.sparse_context(&variables, control)?;
    Ok((scale, lists))
}

/// An attribute's bit, name, column, scale and rule.
pub fn attribute_values(scale: &Scale, writer: &RuleWriter, bit: usize) -> [Value; 5] {
    let column = &scale.columns()[scale.features()[scale.attributes()[bit].feature].column];
    values![bit, writer.name(bit), &column.name, column.scale_name(), writer.condition(bit)]
}
