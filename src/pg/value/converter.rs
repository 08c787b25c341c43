//! The readings that start from a value's own cell, such as the number that a text spells.
//!
//! Rows, JSON and the columns of a training all pass through here. `render::value` says the same
//! in SQL.

use super::equality::{Equality, Spellings, lowered};
use super::names::Catalog;
use super::words::WordReader;
use crate::pg::errors::Result;
use crate::pg::ffi::builtins;
use crate::scale::CROSSES;
use crate::table::ordered::MICROS_PER_DAY;
use crate::table::{Cell, ColumnSpec, Oddities, Reading, Scaling, Texts, WORDS_CHARACTERS, pairs};

pub struct Converter {
    spec: ColumnSpec,
    /// `words` and `spellings` are looked up for the first value, so that an unused column needs
    /// neither.
    words: Option<WordReader>,
    spellings: Option<Spellings>,
    items: Texts,
    /// Whether a text was too long to be read whole, or a moment had no local time.
    pub has_met_oddity: bool,
}

impl Converter {
    /// `None` for a column whose cells need no conversion.
    pub fn new(spec: &ColumnSpec) -> Option<Self> {
        let is_plain = matches!(
            spec.reading,
            Reading::Plain | Reading::Money(_) | Reading::Floats | Reading::JsonNumbers
        ) && spec.scaling != Scaling::Flag
            && spec.scaling.zone().is_none();
        (!is_plain).then(|| Self {
            spec: spec.clone(),
            words: None,
            spellings: None,
            items: Texts::default(),
            has_met_oddity: false,
        })
    }

    /// Allocates in the current memory context. A text that the column refuses stays a label.
    pub fn convert<'a>(&'a mut self, cell: Cell<'a>) -> Result<Cell<'a>> {
        self.items.clear();
        Ok(match (cell, &self.spec.reading) {
            (Cell::Key(key), _) => self.local_time(key).map_or(Cell::Null, Cell::Key),
            (Cell::Label(text), _) if self.spec.scaling == Scaling::Flag => {
                let is_cross = CROSSES.iter().any(|cross| cross.as_bytes() == text);
                if is_cross { Cell::Label(CROSSES[0].as_bytes()) } else { Cell::Null }
            }
            (Cell::Label(text), reading) if reading.is_parsed() => {
                let key = self.spec.kind.ordered().and_then(|ordered| reading.key(ordered, text));
                match key {
                    Some(key) => self.local_time(key).map_or(Cell::Null, Cell::Key),
                    None if self.spec.refuses_text(text) => cell,
                    None => Cell::Null,
                }
            }
            (Cell::Label(text), Reading::Words(_) | Reading::Pairs) => {
                self.add_words(text)?;
                Cell::Items(&self.items)
            }
            (Cell::Label(label), Reading::Lowered | Reading::Collated(_)) => {
                self.add_respelled(label)?;
                Cell::Label(self.items.get(0))
            }
            (Cell::Items(items), Reading::Lowered | Reading::Collated(_)) => {
                items.iter().try_for_each(|item| self.add_respelled(item))?;
                Cell::Items(&self.items)
            }
            _ => cell,
        })
    }

    /// A moment as the local time of the column's zone. `None` if it is so near the ends of time
    /// that the server may refuse it.
    fn local_time(&mut self, key: i64) -> Option<i64> {
        /// From 4713-01-01 BC to 294276-12-01, as in a rule.
        const DAYS: [i64; 2] = [-2_451_507, 106_751_952];
        let zone = self.spec.scaling.zone().filter(|_| i64::MIN < key && key < i64::MAX);
        let Some(zone) = zone else { return Some(key) };
        let [first, last] = DAYS.map(|days| days * MICROS_PER_DAY);

        let is_in_range = (first..=last).contains(&key);
        self.has_met_oddity |= !is_in_range;
        is_in_range.then(|| builtins::local_time(zone, key))
    }

    fn add_words(&mut self, mut text: &[u8]) -> Result<()> {
        if let (None, Reading::Words(words)) = (&self.words, &self.spec.reading) {
            self.words = Some(WordReader::new(words, &self.spec.name)?);
        }
        if text.len() > WORDS_CHARACTERS && self.spec.oddities != Oddities::AsInSql {
            let starts_character = |&at: &usize| text[at] & 0xc0 != 0x80;
            if let Some(end) = (0..text.len()).filter(starts_character).nth(WORDS_CHARACTERS) {
                (text, self.has_met_oddity) = (&text[..end], true);
            }
        }
        match &mut self.words {
            Some(words) => words.read(text, &mut self.items),
            None => {
                pairs(&String::from_utf8_lossy(text)).for_each(|it| self.items.push(it.as_bytes()))
            }
        }
        Ok(())
    }

    fn add_respelled(&mut self, label: &[u8]) -> Result<()> {
        pgrx::check_for_interrupts!();
        let Reading::Collated(collated) = &self.spec.reading else {
            self.items.push(&lowered(label));
            return Ok(());
        };
        let spellings = match &mut self.spellings {
            Some(spellings) => spellings,
            none => {
                let collation =
                    Catalog::Collations.require(&collated.collation, &self.spec.name)?;
                none.insert(Spellings::new(Equality::of_text(collation), &collated.labels))
            }
        };
        self.items.push(spellings.find(label).unwrap_or(label));
        Ok(())
    }
}
