//! Dates and timestamps by their hour, weekday, day and month, beside the moment itself.

use std::borrow::Cow;

use serde_json::Value;

use super::{Parts, ScaleType};
use crate::runtime::{Control, Reservation};
use crate::scale::leveler::CellReader;
use crate::scale::lookup::Lookup;
use crate::scale::request::{argument, invalid};
use crate::scale::{Feature, Levels, ValueParser};
use crate::table::{Calendar, Cell, Column, ColumnSpec, Ordered, Part, Result, Scaling, Unit};

pub const CALENDAR: ScaleType = ScaleType {
    check_argument: Some(|column, zone| argument::<String>(column, zone).map(drop)),
    scaling,
    split: Some(split),
    reader: Some(reader),
    ..ScaleType::plain("calendar", |spec| spec.kind.ordered().is_some_and(Ordered::has_calendar))
};

fn scaling(zone: &Value, spec: &mut ColumnSpec, parser: &mut dyn ValueParser) -> Result<Scaling> {
    let zone = zone.as_str().filter(|&zone| zone != "UTC");
    if let Some(zone) = zone.filter(|zone| !parser.is_zone(zone)) {
        return Err(invalid(&spec.name, format!("There is no time zone \"{zone}\".")));
    }
    // Only `timestamptz` needs a zone: the other types are local times already.
    let zone = zone.filter(|_| spec.keys() == Ordered::TimestampTz).map(|zone| {
        // The server takes a word such as CET for an abbreviation, unless a colon marks it as a name.
        if zone.bytes().all(|it| it.is_ascii_alphabetic()) {
            format!(":{zone}")
        } else {
            zone.into()
        }
    });
    Ok(Scaling::Calendar(Calendar {
        zone,
        units: units_of(spec.keys()).collect(),
        has_moment: true,
    }))
}

fn units_of(ordered: Ordered) -> impl Iterator<Item = Unit> {
    Unit::ALL.into_iter().filter(move |&unit| unit != Unit::Hour || ordered != Ordered::Date)
}

/// A calendar scale with the units that recur within a column's dates, if any do. A unit that does
/// not recur only restates the date, and would apply its effect to the same days of a later period.
pub fn recurring(Column { spec, cells }: &Column) -> Option<Scaling> {
    let ordered = spec.kind.ordered().filter(|it| it.has_calendar())?;
    let days = cells.present_keys().filter_map(|key| ordered.day(key));
    let (first, last) =
        days.fold((i64::MAX, i64::MIN), |(first, last), day| (first.min(day), last.max(day)));
    let least_days = |unit: &Unit| match unit {
        Unit::Hour => 1,
        Unit::Weekday => 13,
        Unit::Day => 58,
        Unit::Month => 360,
    };
    let recurs = |unit: &Unit| last.saturating_sub(first) >= least_days(unit);
    let units = Vec::from_iter(units_of(ordered).filter(recurs));
    (!units.is_empty()).then_some(Scaling::Calendar(Calendar {
        zone: None,
        units,
        has_moment: true,
    }))
}

fn split<'t>(column: &'t Column, memory: &mut Reservation, control: &Control) -> Result<Parts<'t>> {
    let Column { spec, cells } = column;
    let mut parts = Vec::from_iter((!spec.scaling.has_parts_only()).then_some((
        None,
        Cow::Borrowed(cells),
        None,
    )));
    for &unit in spec.scaling.units() {
        control.check()?;
        memory.grow(cells.rows() * 17 / 8)?;
        parts.push((Some(Part::Calendar(unit)), Cow::Owned(unit.cells(spec.keys(), cells)), None));
    }
    Ok(parts)
}

/// The type of the moments, and the unit of each feature that has one.
struct Units(Ordered, Vec<Option<Unit>>);

fn reader(spec: &ColumnSpec, features: &[&Feature]) -> Box<dyn CellReader> {
    let unit = |feature: &&Feature| match feature.part {
        Some(Part::Calendar(unit)) => Some(unit),
        _ => None,
    };
    Box::new(Units(spec.keys(), features.iter().map(unit).collect()))
}

impl CellReader for Units {
    fn read(&self, cell: Cell, lookups: &[Lookup], levels: &mut Levels) {
        for (lookup, unit) in lookups.iter().zip(&self.1) {
            let cell = match (unit, cell) {
                (Some(unit), Cell::Key(key)) => unit.of(self.0, key).map_or(Cell::Null, Cell::Key),
                _ => cell,
            };
            lookup.read(cell, levels);
        }
    }
}
