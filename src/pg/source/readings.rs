//! How a training reads the columns whose types leave that open.
//!
//! Text is read as labels, and converted once they have been seen. So the source is read once, and
//! each distinct text is parsed once.

use pgrx::pg_sys;

use super::Selection;
use crate::intake::RowSample;
use crate::model::Method;
use crate::pg::errors::*;
use crate::pg::ffi::OwnedContext;
use crate::pg::job::Job;
use crate::pg::relation::Field;
use crate::pg::value::SqlType;
use crate::pg::value::converter::Converter;
use crate::pg::value::equality::{Equality, Spellings};
use crate::pg::value::labels::Parser;
use crate::pg::value::names::Catalog;
use crate::scale::by_value::{is_free_text, likeliest_type, spelled_type};
use crate::scale::{Role, ScaleRequest, default_configuration, recurring};
use crate::table::{
    Cell, CellBuffer, Cells, Collated, Column, ColumnSpec, Kind, Oddities, Ordered, Reading,
    Scalar, Scaling, Table,
};
use crate::task::Options;

pub struct Readings<'a> {
    pub scales: &'a ScaleRequest,
    pub options: &'a Options,
    pub job: &'a Job,
}

impl Readings<'_> {
    /// Gives the columns that `selection` has read their readings.
    pub fn settle(&self, selection: &Selection, sample: &mut RowSample) -> Result<()> {
        sample.table.settle_oddities();
        for (field, spec) in &selection.features {
            let Some(index) = sample.table.columns.iter().position(|it| it.spec.name == spec.name)
            else {
                continue;
            };
            self.job.poll();
            if let Some(spec) = self.choose(field, &sample.table.columns[index])? {
                sample.table.columns[index] = sample.retry(
                    |sample| self.convert(&sample.table, index, spec.clone()),
                    |error| error.code() == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
                    |sample| self.job.run(|control| sample.shrink(control)),
                )?;
            }
            // The other methods cannot tell the parts that help, and would use them all.
            let column = &mut sample.table.columns[index];
            if self.options.method == Method::Weighted
                && self.scales.asked(&column.spec).is_none()
                && let Some(calendar) = recurring(column)
            {
                column.spec.scaling = calendar;
            }
        }
        Ok(())
    }

    /// How to read a column, unless it stays as it is.
    fn choose(&self, field: &Field, column: &Column) -> Result<Option<ColumnSpec>> {
        let Column { spec, cells } = column;
        let Some(texts) = cells.dictionary() else { return Ok(None) };
        let parsed =
            |ordered| spec.read_as(Kind::Scalar(Scalar::Ordered(ordered)), Reading::Parsed);
        let has_role = |role: &Option<String>| role.as_ref() == Some(&spec.name);
        match self.scales.asked(spec) {
            // The name of a group is neither a number nor a sentence.
            _ if has_role(&self.options.group_by) && !has_role(&self.options.order_by) => {
                return self.by_equality(field, column);
            }
            Some(_) if self.scales.orders_text(spec) => {
                return self.as_asked(likeliest_type(texts).map_or_else(|| spec.clone(), parsed));
            }
            Some("words") => return self.as_asked(spec.clone()),
            Some(_) => {}
            None => {
                if let Some(ordered) = spec.is_parsable().then(|| spelled_type(texts)).flatten() {
                    return self.as_asked(parsed(ordered));
                }
                let is_text = spec.is_text() || SqlType::of(field.type_oid).is_citext();
                if is_text && is_free_text(cells) {
                    let words = Reading::Words(default_configuration());
                    return Ok(Some(spec.read_as(Kind::Lexemes, words)));
                }
            }
        }
        self.by_equality(field, column)?.map_or(Ok(None), |spec| self.as_asked(spec))
    }

    /// A column that is read although it is no feature, as that of `order_by` is, keeps its scale.
    fn as_asked(&self, spec: ColumnSpec) -> Result<Option<ColumnSpec>> {
        let role = self.scales.role(spec.clone(), &mut Parser::default())?;
        Ok(Some(if let Role::Feature(scaled) = role { scaled } else { spec }))
    }

    /// The reading of a column whose type or collation calls different texts equal.
    fn by_equality(&self, field: &Field, column: &Column) -> Result<Option<ColumnSpec>> {
        let (Column { spec, cells }, whole) = (column, SqlType::of(field.type_oid));
        // A cross, and an array on the nominal scale, count by their exact text.
        if spec.scaling == Scaling::Flag || spec.kind != whole.kind(field.collation) {
            return Ok(None);
        }
        if whole.element().map_or(whole, SqlType::of).is_citext() {
            let has_own_collation = field.collation != pg_sys::DEFAULT_COLLATION_OID;
            let kind = match spec.kind {
                Kind::Scalar(_) if has_own_collation => Kind::Scalar(Scalar::CollatedText),
                kind => kind,
            };
            return Ok(Some(spec.read_as(kind, Reading::Lowered)));
        }
        let (Kind::Scalar(Scalar::CollatedText) | Kind::Array(Scalar::CollatedText), Some(texts)) =
            (spec.kind, cells.dictionary())
        else {
            return Ok(None);
        };
        let bytes = 3 * texts.bytes() + Spellings::BYTES_PER_LABEL * texts.len();
        let _memory = self.job.control.reserve(bytes)?;
        let mut spellings = Spellings::new(Equality::of_text(field.collation), &[]);
        spec.scaling.listed_labels().iter().for_each(|it| spellings.learn(it.as_bytes(), true));
        let labels = spellings.learning(cells).labels();
        let collated = |collation| Reading::Collated(Collated { collation, labels });
        let reading = Catalog::Collations.name_of(field.collation).map(collated);
        Ok(reading.map(|reading| spec.read_as(spec.kind, reading)))
    }

    fn convert(&self, table: &Table, index: usize, mut spec: ColumnSpec) -> Result<Column> {
        let (old, held) = (&table.columns[index].cells, table.bytes());
        let mut memory = self.job.control.reserve(held)?;
        let mut converter = Converter::new(&spec).expect("the column has a reading of its own");
        let (mut values, mut scratch) = (Cells::for_column(&spec), OwnedContext::new());
        let mut add = |cell: Cell| -> Result<()> {
            pgrx::check_for_interrupts!();
            scratch.run_and_reset(|| converter.convert(cell).map(|cell| values.push(cell)))?;
            Ok(memory.resize(held + values.bytes())?)
        };
        let cells = if let Cells::Labels { dictionary, codes } = old {
            dictionary.iter().map(Cell::Label).chain([Cell::Null]).try_for_each(add)?;
            let rows = codes.iter().map(|&code| dictionary.len().min(code as usize));
            let items: usize = rows.clone().map(|row| values.items(row).len()).sum();
            memory.grow(
                values.dictionary().map_or(0, |it| it.bytes()) + 9 * codes.len() + 4 * items,
            )?;
            let mut cells = Cells::for_column(&spec);
            cells.extend(&values, rows.inspect(|_| crate::runtime::checkpoint()));
            cells
        } else {
            let mut buffer = CellBuffer::default();
            (0..old.rows()).try_for_each(|row| add(old.get(row, &mut buffer)))?;
            values
        };
        if converter.has_met_oddity {
            spec.oddities = Oddities::Seen;
        }
        Ok(Column { spec, cells })
    }

    /// Says which columns were read by their values, and not by their types or on request.
    pub fn announce(&self, selection: &Selection, table: &Table) {
        let mut groups =
            ["numbers", "dates", "timestamps", "words", "vectors"].map(|it| (it, Vec::new()));
        for Column { spec, .. } in &table.columns {
            let group = match (&spec.reading, spec.kind.ordered()) {
                (Reading::Parsed, Some(Ordered::Numeric)) => 0,
                (Reading::Parsed, Some(Ordered::Date)) => 1,
                (Reading::Parsed, _) => 2,
                (Reading::Words(_), _) => 3,
                (Reading::Plain, _) if spec.scaling == Scaling::Vector => 4,
                _ => continue,
            };
            let given = selection.features.iter().find(|(field, _)| field.name == spec.name);
            if given.is_some_and(|(_, given)| self.scales.asked(given).is_none()) {
                groups[group].1.push(&spec.name);
            }
        }
        let groups = groups.iter().filter(|(_, names)| !names.is_empty());
        let groups =
            Vec::from_iter(groups.map(|(what, names)| format!("{} as {what}", listed(names))));
        if !groups.is_empty() {
            Report::new(ERRCODE_SUCCESSFUL_COMPLETION, format!("reading {}", groups.join("; ")))
                .hint("To read a column by its type, give it \"nominal\" in \"scales\", or \"set\" for an array.")
                .notice();
        }
    }
}
