//! The labels that a user lists in a scale, as values of the column's type.

use pgrx::pg_sys;

use super::converter::Converter;
use super::names::Catalog;
use super::native::Native;
use super::{Reader, SqlType, money};
use crate::pg::ffi::{OwnedContext, builtins};
use crate::render::RuleWriter;
use crate::scale::{Scale, ValueParser};
use crate::table::{CatalogName, Cell, ColumnSpec, Kind, Ordered, Reading, Scalar};

/// Reads text with the server's input functions.
#[derive(Default)]
pub struct Parser {
    /// A reader for the kind and type of the column that was last asked about.
    reader: Option<((Kind, SqlType), Reader, OwnedContext)>,
    /// A converter for the last column whose equal labels have one spelling, with that column's
    /// name.
    converter: Option<(String, Option<Converter>)>,
}

impl Parser {
    fn respell(&mut self, spec: &ColumnSpec, text: &str) -> Option<String> {
        self.converter.take_if(|(column, _)| *column != spec.name);
        let (_, converter) =
            self.converter.get_or_insert_with(|| (spec.name.clone(), Converter::new(spec)));
        OwnedContext::new().run(|| {
            match converter.as_mut()?.convert(Cell::Label(text.as_bytes())) {
                Ok(Cell::Label(label)) => Some(String::from_utf8_lossy(label).into_owned()),
                // A rule can be listed without the collation that it needs.
                _ => Some(text.to_owned()),
            }
        })
    }
}

impl ValueParser for Parser {
    fn key(&mut self, ordered: Ordered, text: &str) -> i64 {
        let input = SqlType::for_ordered(ordered);
        Native::of(input.base).map_or(0, |native| native.key(input.parse(text), ordered))
    }

    fn label(&mut self, spec: &ColumnSpec, text: &str) -> Option<String> {
        pgrx::check_for_interrupts!();
        match spec.reading {
            Reading::Lowered | Reading::Collated(_) => return self.respell(spec, text),
            Reading::Money(decimals) => {
                return OwnedContext::new().run(|| money::respell(text, decimals));
            }
            _ => {}
        }
        let input = SqlType::for_input(spec);
        let is_compared_as_text = spec.kind == Kind::Scalar(Scalar::Other)
            || matches!(input.base, pg_sys::TEXTOID | pg_sys::VARCHAROID);
        if is_compared_as_text {
            return Some(text.to_owned());
        }
        self.reader.take_if(|(types, ..)| *types != (spec.kind, input));
        let (_, reader, scratch) = self.reader.get_or_insert_with(|| {
            let labels = ColumnSpec { kind: spec.kind, ..ColumnSpec::labels(&spec.name) };
            ((spec.kind, input), Reader::new(&labels, input.base), OwnedContext::new())
        });
        let label = scratch.run_and_reset(|| {
            let label = reader.read_label(input.try_parse(text).ok())?;
            Some(String::from_utf8_lossy(label).into_owned())
        })?;
        (spec.kind.ordered() != Some(Ordered::Integer) || label.parse::<i64>().is_ok())
            .then_some(label)
    }

    fn is_zone(&mut self, name: &str) -> bool {
        builtins::is_zone(name)
    }

    fn configuration(&mut self, name: &str) -> Option<CatalogName> {
        Catalog::Configurations.resolve(name)
    }
}

pub fn rule_writer(scale: &Scale) -> RuleWriter<'_> {
    let mut parser = Parser::default();
    RuleWriter::new(scale, |spec, label| parser.label(spec, label).as_deref() == Some(label))
}
