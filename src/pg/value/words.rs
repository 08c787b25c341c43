//! The lexemes of texts, exactly as `to_tsvector` finds them.
//!
//! Parsing and stemming cost more than the rest of a training, and most words have been met before.
//! So the server sees each piece between two spaces once, wherever that changes nothing.

use std::borrow::Cow;

use pgrx::pg_sys::Oid;

use super::decoder::lexemes;
use super::names::Catalog;
use crate::pg::errors::Result;
use crate::pg::ffi::encoding::{is_utf8, to_utf8};
use crate::pg::ffi::{builtins, names};
use crate::table::{CatalogName, Dictionary, Texts, Words};

/// Past this many bytes, all pieces are forgotten. The common ones soon come back.
const MOST_BYTES: usize = 4 << 20;

pub struct WordReader {
    parser: Parser,
    /// `None` if a word's lexemes may depend on its neighbours.
    known: Option<Pieces>,
}

struct Parser {
    configuration: Oid,
    /// The words that the configuration drops and the model keeps. The configuration `simple` finds
    /// them.
    kept: Dictionary,
    simple: Oid,
}

#[derive(Default)]
struct Pieces {
    pieces: Dictionary,
    lexemes: Texts,
    /// Where the lexemes of each piece end.
    ends: Vec<usize>,
}

impl WordReader {
    pub fn new(words: &Words, column: &str) -> Result<Self> {
        let find = |name: &CatalogName| Catalog::Configurations.require(name, column);
        let (configuration, simple) =
            (find(&words.configuration)?, find(&CatalogName::built_in("simple"))?);
        let parser = Parser { configuration, kept: words.kept.iter().collect(), simple };
        // Another dictionary, such as a thesaurus, may read phrases.
        let known = names::has_only_builtin_parts(configuration).then(Pieces::default);
        Ok(Self { parser, known })
    }

    /// Adds the lexemes of UTF-8 text, some perhaps twice. It allocates in the current context.
    pub fn read(&mut self, text: &[u8], words: &mut Texts) {
        // A tag is the only token that may hold a space.
        let Some(known) = self.known.as_mut().filter(|_| !text.contains(&b'<')) else {
            return self.parser.parse(text, words);
        };
        if known.pieces.bytes() + known.lexemes.bytes() > MOST_BYTES {
            *known = Pieces::default();
        }
        let mut start = 0_usize;
        for word in text.split(|&byte| byte == b' ') {
            // A piece includes its spaces, since the parser treats the ends of a text differently.
            let piece = &text[start.saturating_sub(1)..text.len().min(start + word.len() + 1)];
            known.read(&self.parser, piece, words);
            start += word.len() + 1;
        }
    }
}

impl Pieces {
    fn read(&mut self, parser: &Parser, piece: &[u8], words: &mut Texts) {
        let code = self.pieces.find(piece).unwrap_or_else(|| {
            pgrx::check_for_interrupts!();
            // An error may have left the lexemes of an unfinished piece behind.
            self.lexemes.truncate(self.ends.last().copied().unwrap_or(0));
            parser.parse(piece, &mut self.lexemes);
            self.ends.push(self.lexemes.len());
            self.pieces.intern(piece)
        }) as usize;
        let first = code.checked_sub(1).map_or(0, |before| self.ends[before]);
        (first..self.ends[code]).for_each(|index| words.push(self.lexemes.get(index)));
    }
}

impl Parser {
    fn parse(&self, text: &[u8], words: &mut Texts) {
        let is_kept = |word: &Cow<[u8]>| self.kept.find(word).is_some();
        parse(self.configuration, text).filter(|it| !is_kept(it)).for_each(|it| words.push(&it));
        if !self.kept.is_empty() {
            parse(self.simple, text).filter(is_kept).for_each(|it| words.push(&it));
        }
    }
}

/// The `words` that a configuration drops, as far as the database's encoding is sure to have them.
pub fn dropped_words<'a>(
    configuration: &CatalogName,
    words: impl Iterator<Item = &'a str>,
    column: &str,
) -> Result<Vec<String>> {
    let configuration = Catalog::Configurations.require(configuration, column)?;
    let is_dropped = |word: &&str| {
        (word.is_ascii() || is_utf8()) && parse(configuration, word.as_bytes()).next().is_none()
    };
    Ok(words.filter(is_dropped).map(String::from).collect())
}

/// The lexemes last as long as the current memory context.
fn parse<'a>(configuration: Oid, text: &[u8]) -> impl Iterator<Item = Cow<'a, [u8]>> {
    lexemes(builtins::to_tsvector(configuration, text)).map(to_utf8)
}
