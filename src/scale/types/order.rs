//! Values in ranks that the user lists.

use serde_json::Value;

use super::ScaleType;
use crate::runtime::Control;
use crate::scale::request::{check_list, invalid, label, texts};
use crate::scale::{Axis, ValueParser, Variable};
use crate::table::{ColumnSpec, Dictionary, Error, Kind, Result, Scaling};

pub const ORDER: ScaleType = ScaleType {
    family: None,
    check_argument: Some(check_list),
    scaling,
    fixed_axis: Some(axis),
    ..ScaleType::plain("order", |spec| matches!(spec.kind, Kind::Scalar(_)))
};

fn scaling(order: &Value, spec: &mut ColumnSpec, parser: &mut dyn ValueParser) -> Result<Scaling> {
    let order = texts(&spec.name, order).map(|text| Ok(label(&text?, spec, parser)));
    let order: Vec<String> = order.collect::<Result<_>>()?;
    if order.len() < 2 || order.iter().collect::<Dictionary>().len() < order.len() {
        return Err(invalid(&spec.name, "An order lists at least two values, each of them once."));
    }
    Ok(Scaling::Order(order))
}

fn axis(variable: &Variable, _: &Control) -> Result<Axis> {
    let Scaling::Order(order) = &variable.spec.scaling else { unreachable!("not an order") };
    let listed: Dictionary = order.iter().collect();
    let is_unlisted = |label: &String| listed.find(label.as_bytes()).is_none();
    if let Some(value) = variable.sorted_labels().into_iter().find(is_unlisted) {
        return Err(Error::ValueNotInOrder { column: variable.spec.name.clone(), value });
    }
    Ok(Axis::Order(order.iter().map(|label| vec![label.clone()]).collect()))
}
