//! Follows the links from the source, and settles each path's time and inputs.

use super::derivation::{MAX_PATHS, MAX_STEPS, SECONDS_PER_DAY};
use super::links::Link;
use super::{
    AsOf, Derivation, Error, Hints, Input, InputKind, Path, Schema, SchemaTable, Step, Time,
};
use crate::diagnose::{is_birth, is_key, longest_cycle};

/// The most tables of events on a path. `LOOKUP_DEPTH` is the longest chain of lookups from each.
const EVENT_DEPTH: usize = 3;
const LOOKUP_DEPTH: usize = 2;

/// A step, with the table and the link that it stands for.
#[derive(Clone)]
struct Hop<'s> {
    step: Step,
    table: &'s SchemaTable,
    link: Option<&'s Link>,
}

struct Walk<'s> {
    schema: &'s Schema,
    hints: &'s Hints,
    links: &'s [Link],
    /// What `times` and `exclude` say, by the tables' ids.
    times: Vec<(u32, Option<&'s String>)>,
    excluded: Vec<(u32, String)>,
    paths: Vec<Path>,
}

impl Schema {
    /// A derivation with all paths and all their inputs, but no derived columns yet.
    pub fn derivation(&self, hints: &Hints) -> Result<Derivation, Error> {
        let (source, links) = (self.source(), self.links(hints)?);
        let as_of = |column: &String| match source.clock(column) {
            Some(clock) => Ok(AsOf { column: column.clone(), clock }),
            None => Err(Error::NotATime { option: "as_of", column: column.clone() }),
        };
        let as_of = hints.as_of.as_ref().map(as_of).transpose()?;
        let mut walk = Walk::new(self, hints, &links)?;
        for link in links.iter().filter(|it| it.child == source.id) {
            walk.start(&link.columns, link.parent, &link.parent_columns, Some(link))?;
        }
        for link in links.iter().filter(|it| it.parent == source.id) {
            walk.start(&link.parent_columns, source.id, &link.parent_columns, None)?;
        }
        let mut paths = walk.paths;
        let is_reached = |table: &&SchemaTable| {
            table.id == source.id && !paths.is_empty()
                || paths.iter().flat_map(|it| &it.steps).any(|it| it.table == table.name)
        };
        if let Some(table) = self.tables[1..].iter().find(|it| !is_reached(it)) {
            let (table, source) = (table.name.name.clone(), source.name.name.clone());
            return Err(Error::Unreached { table, source });
        }
        super::naming::name_paths(&mut paths);
        let entity = paths.iter().find(|it| !it.is_lookup()).unwrap_or(&paths[0]);
        let entity = entity.source_key().to_vec();
        let paths = paths.into_iter().map(Path::without_idle_lookups).collect();
        Ok(Derivation { as_of, entity, latest: None, paths, columns: Vec::new() })
    }
}

impl<'s> Walk<'s> {
    fn new(schema: &'s Schema, hints: &'s Hints, links: &'s [Link]) -> Result<Self, Error> {
        let (mut times, mut excluded) = (Vec::new(), Vec::new());
        for (name, column) in &hints.times {
            let table = schema.table("times", name)?;
            if let Some(column) = column.as_ref().filter(|it| table.clock(it).is_none()) {
                return Err(Error::NotATime {
                    option: "times",
                    column: format!("{name}.{column}"),
                });
            }
            times.push((table.id, column.as_ref()));
        }
        for name in hints.exclude.iter().filter(|it| schema.source().column(it).is_none()) {
            let (table, columns) = schema.columns("exclude", name)?;
            excluded.extend(columns.into_iter().map(|it| (table.id, it)));
        }
        Ok(Self { schema, hints, links, times, excluded, paths: Vec::new() })
    }

    fn listed(&self, id: u32) -> Option<&'s SchemaTable> {
        self.schema.listed(id).map(|it| &self.schema.tables[it])
    }

    /// The paths from some columns of the source that hold a key of `parent`.
    fn start(
        &mut self,
        key: &[String],
        parent: u32,
        parent_key: &[String],
        link: Option<&'s Link>,
    ) -> Result<(), Error> {
        let source = self.schema.source();
        let first = |table, columns: &[String], link, is_lookup| {
            hop((source, 0, key), (table, columns), link, is_lookup)
        };
        let entity = self.listed(parent);
        if let Some(table) = entity.filter(|_| link.is_some()) {
            let mut hops = vec![first(table, parent_key, link, true)?];
            self.add_lookups(&mut hops, 0, LOOKUP_DEPTH)?;
            self.add(&hops, &[0])?;
        }
        for child in self.links.iter().filter(|it| it.parent == parent) {
            let Some(table) = self.listed(child.child) else { continue };
            if child.parent_columns == parent_key {
                self.follow(vec![first(table, &child.columns, Some(child), false)?], 0)?;
            } else if let Some(entity) = entity.filter(|_| link.is_some()) {
                // The events point at another key of the entity, so the way leads through its row.
                let from = (entity, 0, &child.parent_columns[..]);
                let events = hop(from, (table, &child.columns), Some(child), false)?;
                self.follow(vec![first(entity, parent_key, link, false)?, events], 1)?;
            }
        }
        Ok(())
    }

    /// Adds the path to the last table of `chain`, and the paths on to that table's own events. The
    /// tables of events start at the step `first`.
    fn follow(&mut self, chain: Vec<Hop<'s>>, first: usize) -> Result<(), Error> {
        let (mut hops, events) = (chain.clone(), Vec::from_iter(first..chain.len()));
        for &step in events.iter().rev() {
            self.add_lookups(&mut hops, step, LOOKUP_DEPTH)?;
        }
        self.add(&hops, &events)?;
        let (last, place) = (chain[chain.len() - 1].table, chain.len() - 1);
        let is_next = |link: &&Link| link.parent == last.id && !has_link(&chain, link);
        for link in self.links.iter().filter(is_next).filter(|_| events.len() < EVENT_DEPTH) {
            let Some(table) = self.listed(link.child) else { continue };
            let from = (last, place, &link.parent_columns[..]);
            let next = hop(from, (table, &link.columns), Some(link), false)?;
            self.follow([&chain[..], &[next]].concat(), first)?;
        }
        Ok(())
    }

    /// Adds the lookups from a step, up to `depth` tables deep. A path follows no link twice, which
    /// ends every cycle.
    fn add_lookups(&self, hops: &mut Vec<Hop<'s>>, from: usize, depth: usize) -> Result<(), Error> {
        let child = hops[from].table;
        for link in self.links.iter().filter(|it| it.child == child.id && depth > 0) {
            if let Some(table) = self.listed(link.parent).filter(|_| !has_link(hops, link)) {
                let to = (table, &link.parent_columns[..]);
                hops.push(hop((child, from, &link.columns), to, Some(link), true)?);
                self.add_lookups(hops, hops.len() - 1, depth - 1)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, hops: &[Hop<'s>], events: &[usize]) -> Result<(), Error> {
        let times = self.times_of(hops, events)?;
        if let (Some(time), None) = (times.first(), &self.hints.as_of) {
            let table = hops[time.step].table.name.name.clone();
            return Err(Error::NeedsAsOf { table, column: time.column.clone() });
        }
        let (steps, inputs) =
            (hops.iter().map(|it| it.step.clone()).collect(), self.inputs(hops, events, &times));
        let path = Path { name: String::new(), steps, times, unit: SECONDS_PER_DAY, inputs };
        self.paths.extend((!self.paths.contains(&path)).then_some(path));
        match self.paths.len() > MAX_PATHS || hops.len() > MAX_STEPS {
            true => Err(Error::TooManyPaths { paths: MAX_PATHS, steps: MAX_STEPS }),
            false => Ok(()),
        }
    }

    fn given_time(&self, table: &SchemaTable) -> Option<Option<&'s String>> {
        self.times.iter().find(|it| it.0 == table.id).map(|it| it.1)
    }

    /// The columns of a step that could be its time. A date of birth in a lookup is not the time of
    /// an event.
    fn dates(&self, hops: &[Hop], step: usize) -> Vec<Time> {
        let Hop { table, step: Step { is_lookup, .. }, .. } = hops[step];
        let (names, given) = (table.columns.iter().map(|it| &it.name), self.given_time(table));
        let is_time = |name: &&String| match given {
            Some(given) => given == Some(name),
            None => !(is_lookup && is_birth(name)),
        };
        let time = |it: &String| Some(Time { step, column: it.clone(), clock: table.clock(it)? });
        names.filter(is_time).filter_map(time).collect()
    }

    /// The time of each table of events on the way. If none has one, the time of a row that the
    /// events point at.
    fn times_of(&self, hops: &[Hop], events: &[usize]) -> Result<Vec<Time>, Error> {
        let only = |step: usize, dates: Vec<Time>| {
            if dates.len() <= 1 {
                return Ok(dates);
            }
            let spell = |it: &Time| format!("{}.{}", hops[it.step].table.name.name, it.column);
            let table = hops[step].table.name.name.clone();
            Err(Error::AmbiguousTime { table, columns: dates.iter().map(spell).collect() })
        };
        if hops[0].step.is_lookup {
            let is_named = self.given_time(hops[0].table).is_some();
            return Ok(if is_named { self.dates(hops, 0) } else { Vec::new() });
        }
        let mut times = Vec::new();
        for &step in events {
            times.extend(only(step, self.dates(hops, step))?);
        }
        let mut pointing = events.to_vec();
        while times.is_empty() && !pointing.is_empty() {
            let is_pointed_at =
                |&it: &usize| hops[it].step.is_lookup && pointing.contains(&hops[it].step.from);
            pointing = (1..hops.len()).filter(is_pointed_at).collect();
            let mut dates = Vec::from_iter(pointing.iter().flat_map(|&it| self.dates(hops, it)));
            let is_named = |it: &Time| self.given_time(hops[it.step].table).is_some();
            if dates.iter().any(is_named) {
                dates.retain(is_named);
            }
            times = only(events[events.len() - 1], dates)?;
        }
        self.check_has_no_other_time(hops, events, &times).map(|()| times)
    }

    /// Refuses events without a date of their own whose time may be in a text or a number, unless
    /// that column points at a calendar table.
    fn check_has_no_other_time(
        &self,
        hops: &[Hop],
        events: &[usize],
        times: &[Time],
    ) -> Result<(), Error> {
        let is_sure =
            |it: &Time| events.contains(&it.step) || self.given_time(hops[it.step].table).is_some();
        if self.hints.as_of.is_none() || times.iter().any(is_sure) {
            return Ok(());
        }
        let gives_time =
            |name| times.iter().any(|it| hops[it.step].step.from_columns.contains(name));
        for table in
            events.iter().map(|&it| hops[it].table).filter(|it| self.given_time(it).is_none())
        {
            let mut names = table.columns.iter().map(|it| &it.name);
            if let Some(column) = names.find(|&it| longest_cycle(it).is_some() && !gives_time(it)) {
                return Err(Error::UnreadTime {
                    table: table.name.name.clone(),
                    column: column.clone(),
                });
            }
        }
        Ok(())
    }

    fn inputs(&self, hops: &[Hop], events: &[usize], times: &[Time]) -> Vec<Input> {
        let (mut inputs, main) = (Vec::new(), events[events.len() - 1]);
        let has_ages = match hops[0].step.is_lookup {
            true => self.hints.as_of.is_some(),
            false => !times.is_empty(),
        };
        for (place, Hop { step, table, .. }) in hops.iter().enumerate().skip(events[0]) {
            let mut owner = place;
            while owner > 0 && hops[owner].step.is_lookup {
                owner = hops[owner].step.from;
            }
            for column in &table.columns {
                let name = &column.name;
                if step.columns.contains(name) || self.is_withheld(hops, place, name) {
                    continue;
                }
                let is_time = times.iter().any(|it| it.step == place && it.column == *name);
                let is_link =
                    self.links.iter().any(|it| it.child == table.id && it.columns.contains(name));
                let is_code = is_link || is_key(name) && column.key_type.is_some();
                let kind = match column.kind {
                    _ if table.primary_key == [name.clone()] => None,
                    // A later date of an event, such as that of its payment, may lie after `as_of`.
                    Some(InputKind::Date(_)) => column
                        .kind
                        .filter(|_| step.is_lookup && has_ages && (!is_time || place == 0)),
                    Some(_) if is_code => Some(InputKind::Label),
                    // An invoice's total would be counted once for each of its lines.
                    kind => kind.filter(|it| it.is_label() || owner == main),
                };
                inputs.extend(kind.map(|kind| Input { step: place, column: name.clone(), kind }));
            }
        }
        inputs
    }

    /// Whether a column must not be an input. The entity's own row repeats none of the source's
    /// columns, except for the ages of its dates, so that the target and what `exclude` names
    /// cannot come back through it.
    fn is_withheld(&self, hops: &[Hop], place: usize, column: &String) -> bool {
        let (source, table) = (self.schema.source(), hops[place].table);
        let is_entity = table.id == source.id
            || self.links.iter().any(|it| it.child == source.id && it.parent == table.id);
        let is_own_row = place == 0 && hops[0].step.is_lookup;
        is_own_row && source.column(column).is_some() && table.clock(column).is_none()
            || is_entity && (self.hints.target == *column || self.hints.exclude.contains(column))
            || self.excluded.iter().any(|it| it.0 == table.id && it.1 == *column)
    }
}

fn has_link(hops: &[Hop], link: &Link) -> bool {
    hops.iter().any(|it| it.link == Some(link))
}

fn hop<'s>(
    (earlier, from, from_columns): (&SchemaTable, usize, &[String]),
    (table, columns): (&'s SchemaTable, &[String]),
    link: Option<&'s Link>,
    is_lookup: bool,
) -> Result<Hop<'s>, Error> {
    let types = table.key_types(columns);
    if types.is_none() || types != earlier.key_types(from_columns) {
        let [a, b] = [table.spell(columns), earlier.spell(from_columns)];
        let (child, parent) = if is_lookup { (b, a) } else { (a, b) };
        return Err(Error::Incomparable { child, parent });
    }
    let (columns, from_columns) = (columns.to_vec(), from_columns.to_vec());
    let step = Step { table: table.name.clone(), columns, from, from_columns, is_lookup };
    Ok(Hop { step, table, link })
}
