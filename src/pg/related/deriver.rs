//! Derives a model's columns for one row after another.
//!
//! A call does not know how many rows will follow. So it reads each row's events by their key, until that has
//! taken a good part of the time that one scan of all events would, and then it scans.

use std::ops::Range;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::SourceKeys;
use super::keys::key_type;
use super::path_reader::{ALL_TIMES, PathReader, Sink};
use crate::pg::errors::*;
use crate::pg::ffi::{Field, settings};
use crate::pg::job::Job;
use crate::pg::value::SqlType;
use crate::related::{
    Calculator, Derivation, Derived, Events, Fingerprint, KeyIndex, Path, Prepared, Unsorted,
    joined_key,
};
use crate::runtime::{Control, Reservation};
use crate::table::{Cell, Column, Ordered, Scalar, key_float};

/// The seconds for which reading by key goes on, for each unit of a scan's planned cost or for each
/// planned row. This comes to about a fifth of what the scan takes.
const PATIENCE_PER_COST: f64 = 1.5e-6;
const PATIENCE_PER_ROW: f64 = 4e-8;
/// A plan for one key that costs more than this share of a scan has no index to use.
const INDEXED_SHARE: f64 = 0.125;
/// A plan without an index does little harm if one entity has this share of all events anyway.
const LARGE_SHARE: f64 = 0.02;
/// The running totals of an entity with at least this many events are kept for its later rows.
const MANY_EVENTS: usize = 1024;
/// Handing fewer events to the threads would take longer than sorting them.
const FEW_EVENTS: usize = 20_000;

pub struct Deriver {
    paths: Vec<PathDeriver>,
    /// By derived column: its path, its place there, its type and its input.
    columns: Vec<(usize, usize, Scalar, Option<usize>)>,
    /// The budget of all that the paths hold.
    control: Option<Control>,
}

struct PathDeriver {
    reader: PathReader,
    calculator: Calculator,
    /// See [`Derivation::reach`].
    reach: Option<u32>,
    state: State,
    values: Vec<f64>,
}

/// What a path knows during one statement.
#[derive(Default)]
struct State {
    held: Option<Held>,
    spent: Duration,
    /// How long reading by key may take before a scan, and whether it may go on for ever if the
    /// scan does not fit the memory.
    plan: Option<(Duration, bool)>,
}

/// The events of some entities.
struct Held {
    keys: KeyIndex,
    events: Events,
    /// The times for which all events of a single entity are held. `None` if all events of all
    /// entities are held.
    span: Option<Range<i64>>,
    current: Prepared,
    large: HashMap<u32, Prepared>,
    memory: Reservation,
}

struct Collector {
    keys: KeyIndex,
    events: Unsorted,
    memory: Reservation,
}

impl Sink for Collector {
    #[inline]
    fn events(&mut self) -> &mut Unsorted {
        &mut self.events
    }

    fn tend(&mut self) -> Result<()> {
        self.keys.warm(self.events.unsettled());
        let entities = Vec::from_iter(self.events.unsettled().map(|it| self.keys.intern(it)));
        self.events.settle(|place, _| Some(entities[place]));
        Ok(self
            .memory
            .resize(2 * self.keys.bytes() + self.events.bytes() + self.events.sorting_bytes())?)
    }
}

impl Deriver {
    pub fn new(derivation: &Derivation) -> Result<Self> {
        let open = |(place, path): (usize, &Path)| {
            let calculator =
                Calculator::new(path, derivation.columns.iter().filter(|it| it.path == place));
            Ok(PathDeriver {
                reader: PathReader::open(path)?,
                calculator,
                reach: derivation.reach(place),
                state: State::default(),
                values: Vec::new(),
            })
        };
        let column = |(index, column): (usize, &Derived)| {
            let place =
                derivation.columns[..index].iter().filter(|it| it.path == column.path).count();
            (column.path, place, column.scalar(&derivation.paths[column.path]), column.input)
        };
        Ok(Self {
            paths: derivation.paths.iter().enumerate().map(open).collect::<Result<_>>()?,
            columns: derivation.columns.iter().enumerate().map(column).collect(),
            control: None,
        })
    }

    /// The field of a related table with which a column of the source is compared.
    pub fn partner(&self, column: &str) -> Option<&Field> {
        self.paths.iter().find_map(|it| {
            let place = it.calculator.path().source_key().iter().position(|it| it == column)?;
            Some(&it.reader.key_fields[place])
        })
    }

    /// Fails unless the source's keys are spelled as their partners are.
    pub fn check_keys(&self, keys: &[Field]) -> Result<()> {
        let differs =
            |key: &Field| self.partner(&key.name).filter(|it| key_type(it) != key_type(key));
        let Some((key, partner)) = keys.iter().find_map(|it| Some((it, differs(it)?))) else {
            return Ok(());
        };
        let [given, wanted] = [key, partner].map(|it| SqlType::of(it.type_oid).name());
        Err(Report::new(
            ERRCODE_DATATYPE_MISMATCH,
            format!("column {} has type {given}", quoted(&key.name)),
        )
        .detail(format!("It is the key to a related table, where it has type {wanted}."))
        .hint(format!("Cast it to {wanted}.")))
    }

    /// Drops all events that have been read, which the next statement may not see.
    pub fn forget(&mut self) {
        self.paths.iter_mut().for_each(|it| it.state = State::default());
        self.control = None;
    }

    /// Computes a row's columns. `part` gives the spelling of the row's value in a column of the source.
    pub fn derive<'k>(
        &mut self,
        part: impl Fn(&String) -> Option<&'k [u8]>,
        as_of: i64,
    ) -> Result<()> {
        let control = self.control.get_or_insert_with(|| Control::new(settings::max_memory()));
        let mut buffer = Vec::new();
        for path in &mut self.paths {
            let key =
                joined_key(path.calculator.path().source_key().iter().map(&part), &mut buffer);
            path.derive(key, as_of, control)?;
        }
        Ok(())
    }

    /// The last row's value in a derived column.
    fn cell(&self, column: usize) -> Cell<'_> {
        let (path, place, scalar, input) = self.columns[column];
        let PathDeriver { state, values, .. } = &self.paths[path];
        let labels =
            input.zip(state.held.as_ref()).and_then(|(input, held)| held.events.labels(input));
        Derived::cell(scalar, values[place], labels)
    }

    /// The last row's value in a derived column, as a value of SQL or of JSON. `None` for NULL.
    pub fn value<T: From<i64> + From<f64> + From<bool>>(
        &self,
        column: usize,
        text: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        Some(match (self.cell(column), self.columns[column].2) {
            (Cell::Key(key), Scalar::Ordered(Ordered::Integer)) => key.into(),
            (Cell::Key(key), _) => key_float(key).into(),
            (Cell::Label(label), Scalar::Boolean) => (label == b"true").into(),
            (Cell::Label(label), _) => text(label),
            _ => return None,
        })
    }

    /// Fills columns, each with the place of its derived column, for the rows of a table.
    pub fn fill(
        &mut self,
        keys: &SourceKeys,
        columns: &mut [(usize, &mut Column)],
        job: &Job,
    ) -> Result<()> {
        for (row, &as_of) in keys.as_of.iter().enumerate() {
            job.poll();
            self.derive(|name| keys.column(name)?.label_bytes(row), as_of)?;
            columns.iter_mut().for_each(|(place, column)| column.cells.push(self.cell(*place)));
        }
        Ok(())
    }
}

impl PathDeriver {
    fn derive(&mut self, key: Option<&[u8]>, as_of: i64, control: &Control) -> Result<()> {
        self.values.clear();
        let Some(key) = key else {
            self.calculator.compute_without_events(&mut self.values);
            return Ok(());
        };
        let (print, span) = (Fingerprint::of(key), self.calculator.path().span(as_of, self.reach));
        let has_them = |held: &Held| {
            let covers = |it: &Range<i64>| it.start <= span.start && span.end <= it.end;
            held.span.as_ref().is_none_or(|it| covers(it) && held.keys.find(print).is_some())
        };
        if !self.state.held.as_ref().is_some_and(has_them) {
            self.state.held = None;
            self.state.held = Some(self.fetch(key, span, control)?);
        }
        let Held { keys, events, current, large, memory, .. } =
            self.state.held.as_mut().expect("it was fetched");
        let Some(code) = keys.find(print) else {
            self.calculator.compute_without_events(&mut self.values);
            return Ok(());
        };
        let entity = code as usize;
        let count = events.of(entity..entity + 1).len();
        let prepared = match count < MANY_EVENTS {
            true => current,
            false => {
                if !large.contains_key(&code)
                    && memory.grow(self.calculator.prepared_bytes(count)).is_err()
                {
                    large.clear();
                    memory.resize(
                        keys.bytes() + events.bytes() + self.calculator.prepared_bytes(count),
                    )?;
                }
                large.entry(code).or_default()
            }
        };
        self.calculator.prepare(events, entity..entity + 1, prepared);
        self.calculator.compute(events, prepared, (Some(entity), as_of), &mut self.values);
        Ok(())
    }

    /// Reads events that include those of `key`: by the key, or by a scan of all.
    fn fetch(&mut self, key: &[u8], span: Range<i64>, control: &Control) -> Result<Held> {
        if !self.state.spent.is_zero() {
            let (patience, can_go_on) = *self.state.plan.get_or_insert_with(|| {
                let [one, all] = self.reader.estimates();
                let seconds = (PATIENCE_PER_COST * all.cost).max(PATIENCE_PER_ROW * all.rows);
                (
                    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX),
                    one.cost < INDEXED_SHARE * all.cost || one.rows > LARGE_SHARE * all.rows,
                )
            });
            if self.state.spent > patience {
                match self.read(None, control) {
                    Err(error) if error.code() == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED => {
                        match can_go_on {
                            true => self.state.plan = Some((Duration::MAX, true)),
                            false => return Err(needs_index(self.calculator.path())),
                        }
                    }
                    held => return held,
                }
            }
        }
        // The next row may be of the same entity at another moment, so all its times are read. But
        // where memory is short, only the window is read, which may be much smaller.
        let is_short =
            self.reach.is_some() && self.state.plan.is_some_and(|it| it.0 == Duration::MAX);
        let (started, span) =
            (Instant::now(), if is_short || self.state.spent.is_zero() { span } else { ALL_TIMES });
        let held = self.read(Some((key, span)), control)?;
        self.state.spent += started.elapsed();
        Ok(held)
    }

    fn read(&mut self, key: Option<(&[u8], Range<i64>)>, control: &Control) -> Result<Held> {
        let (keys, events) = (KeyIndex::default(), Unsorted::new(self.calculator.path()));
        let mut collector = Collector { keys, events, memory: control.reserve(0)? };
        key.as_ref().map(|(key, _)| collector.keys.intern(Fingerprint::of(key)));
        self.reader.read(key.clone(), &mut collector)?;
        let Collector { keys, events, mut memory } = collector;
        let events = match events.len() < FEW_EVENTS {
            true => events.sort(keys.len(), control)?,
            false => Job::start().run(|control| events.sort(keys.len(), control))?,
        };
        memory.resize(keys.bytes() + events.bytes())?;
        Ok(Held {
            keys,
            events,
            span: key.map(|it| it.1),
            current: Prepared::default(),
            large: HashMap::new(),
            memory,
        })
    }
}

fn needs_index(path: &Path) -> Report {
    let message = format!(
        "the events of {} do not fit vkf.max_memory, and have no index",
        quoted(&path.name)
    );
    let links = path.steps[..=path.main_step()]
        .iter()
        .map(|it| format!("{} ({})", it.table.name, it.columns.join(", ")));
    Report::new(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, message)
        .detail("Each row would need a scan of all events.")
        .hint(format!(
            "Create an index on {}, or raise vkf.max_memory.",
            Vec::from_iter(links).join(" and on ")
        ))
}
