//! How a training reads the columns whose types leave that open.
//!
//! Text is read as labels, and converted once they have been seen. So the source is read once, and
//! each distinct text is parsed once.

use pgrx::pg_sys;

use super::Selection;
use crate::diagnose::{
    Doubt, Finding, Spelling, TELLING_WORDS, is_prose, likeliest_spelling, prose_reading, spelling,
    unread_format,
};
use crate::intake::{Sample, Settled};
use crate::model::Method;
use crate::pg::errors::*;
use crate::pg::ffi::{Field, OwnedContext};
use crate::pg::job::Job;
use crate::pg::value::converter::Converter;
use crate::pg::value::equality::{Equality, Spellings};
use crate::pg::value::labels::Parser;
use crate::pg::value::names::Catalog;
use crate::pg::value::{SqlType, dropped_words};
use crate::scale::{Role, ScaleRequest, recurring};
use crate::table::{
    Cell, CellBuffer, Cells, Collated, Column, ColumnSpec, Kind, Oddities, Reading, Scalar,
    Scaling, Table,
};
use crate::task::Options;

pub struct Readings<'a> {
    pub scales: &'a ScaleRequest,
    pub options: &'a Options,
    pub job: &'a Job,
}

impl Readings<'_> {
    /// Gives the columns that `selection` has read their readings. The first `settled` columns
    /// already have theirs.
    pub fn settle(
        &self,
        selection: &Selection,
        settled: usize,
        sample: &mut Sample<Settled>,
    ) -> Result<()> {
        for (index, (field, given)) in selection.features.iter().enumerate().skip(settled) {
            self.job.poll();
            let (spec, mut doubt) =
                self.choose(field, &sample.table.columns[index], sample.table.target.as_ref())?;
            if let Some(spec) = spec {
                let is_full = |error: &Report| error.code() == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
                sample.table.columns[index] = loop {
                    match self.convert(&sample.table, index, spec.clone()) {
                        Err(error)
                            if is_full(&error)
                                && self.job.run(|control| sample.shrink(control))? => {}
                        converted => break converted?,
                    }
                };
            }
            let column = &mut sample.table.columns[index];
            let (is_open, Column { spec, .. }) = (self.scales.asked(given).is_none(), &*column);
            let is_vector = spec.scaling == Scaling::Vector && spec.reading != Reading::Floats;
            let is_guess =
                is_open && (spec.reading.is_parsed() || spec.reading.has_words() || is_vector);
            if spec.reading.has_words() && spec.oddities == Oddities::Seen {
                doubt = Some(Doubt::CutText);
            }
            sample.findings.extend(is_guess.then(|| Finding::ReadByValues(given.name.clone())));
            sample.findings.extend(doubt.map(|doubt| Finding::Doubt(given.name.clone(), doubt)));
            // Only `weighted` gets calendar parts. The other methods cannot tell which parts help,
            // and would use them all.
            if self.options.method == Method::Weighted
                && self.scales.asked(spec).is_none()
                && let Some(calendar) = recurring(column)
            {
                column.spec.scaling = calendar;
            }
        }
        Ok(())
    }

    /// How to read a column, unless it stays as it is, and what may be wrong with that.
    fn choose(
        &self,
        field: &Field,
        column: &Column,
        target: Option<&Column>,
    ) -> Result<(Option<ColumnSpec>, Option<Doubt>)> {
        let Column { spec, cells } = column;
        let Some(texts) = cells.dictionary() else { return Ok((None, None)) };
        let parsed = |Spelling { ordered, reading, doubt }| {
            Ok((
                self.as_asked(spec.read_as(Kind::Scalar(Scalar::Ordered(ordered)), reading))?,
                doubt,
            ))
        };
        let has_role = |role: &Option<String>| role.as_ref() == Some(&spec.name);
        let is_text = spec.is_text() || SqlType::of(field.type_oid).is_citext();
        let mut doubt = None;
        match self.scales.asked(spec) {
            // The name of a group is neither a number nor a sentence.
            _ if has_role(&self.options.group_by) && !has_role(&self.options.order_by) => {
                return Ok((self.by_equality(field, column)?, None));
            }
            Some(_) if self.scales.orders_text(spec) => {
                return likeliest_spelling(texts)
                    .map_or_else(|| Ok((self.as_asked(spec.clone())?, None)), parsed);
            }
            Some("words") => {
                let named = self.as_asked(spec.clone())?.filter(|_| self.scales.has_argument(spec));
                return Ok((
                    Some(as_words(
                        spec,
                        named.map_or_else(|| prose_reading(column), |it| it.reading),
                    )?),
                    None,
                ));
            }
            None if is_text => {
                match spec.is_parsable().then(|| spelling(&spec.name, texts)).flatten() {
                    Some(spelling) => return parsed(spelling),
                    None if is_prose(column, target) => {
                        return Ok((Some(as_words(spec, prose_reading(column))?), None));
                    }
                    None => doubt = unread_format(texts),
                }
            }
            _ => {}
        }
        Ok((self.by_equality(field, column)?.map_or(Ok(None), |spec| self.as_asked(spec))?, doubt))
    }

    /// The spec with the scale that the user asked for. A column that is read although it is no
    /// feature, such as the column of `order_by`, keeps its scale.
    fn as_asked(&self, spec: ColumnSpec) -> Result<Option<ColumnSpec>> {
        let role = self.scales.role(spec.clone(), &mut Parser::default())?;
        let mut spec = if let Role::Feature(scaled) = role { scaled } else { spec };
        self.options.keep_monotone(&mut spec);
        Ok(Some(spec))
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
            if spec.reading.is_parsed() && self.options.new_labels().are_refused() {
                let unreadable = (0..dictionary.len()).filter(|&code| values.is_null(code));
                spec.allow_only(unreadable.map(|code| dictionary.get(code as u32)));
                spec.new_labels = self.options.new_labels();
            }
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
}

/// The spec of a column that is read as words. It keeps the telling words, such as "not", that text
/// search would drop.
fn as_words(spec: &ColumnSpec, mut reading: Reading) -> Result<ColumnSpec> {
    if let Reading::Words(words) = &mut reading {
        words.kept = dropped_words(&words.configuration, TELLING_WORDS.split(' '), &spec.name)?;
    }
    Ok(spec.read_as(Kind::Lexemes, reading))
}
