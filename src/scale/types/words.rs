//! Free text, as the set of its words.

use serde_json::Value;

use super::ScaleType;
use crate::scale::ValueParser;
use crate::scale::request::{argument, invalid};
use crate::table::{CatalogName, ColumnSpec, Kind, Reading, Result, Scalar, Scaling, Words};

pub const WORDS: ScaleType = ScaleType {
    check_argument: Some(|column, name| argument::<String>(column, name).map(drop)),
    scaling,
    // A type of an extension, such as `citext`, is read by its text.
    ..ScaleType::plain("words", |spec| {
        spec.is_text() || spec.kind == Kind::Scalar(Scalar::Other) && spec.builtin_type.is_none()
    })
};

fn scaling(name: &Value, spec: &mut ColumnSpec, parser: &mut dyn ValueParser) -> Result<Scaling> {
    let unknown = |name| format!("There is no text search configuration \"{name}\".");
    let configuration = match name.as_str() {
        Some(name) => {
            parser.configuration(name).ok_or_else(|| invalid(&spec.name, unknown(name)))?
        }
        // The default is fixed, since a model must not depend on the session's settings.
        None => CatalogName::built_in("english"),
    };
    (spec.kind, spec.reading) =
        (Kind::Lexemes, Reading::Words(Words { configuration, kept: Vec::new() }));
    Ok(Scaling::Items)
}
