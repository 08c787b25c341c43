//! Texts that spell no value, in a column that is read as numbers or dates.
//!
//! Such a text is missing. A model that refuses new labels also refuses these texts, apart from
//! those that its training met.

use std::collections::BTreeSet;

use super::{ColumnSpec, parsed};

/// The most texts that a model lists. A column that had more in training is not checked.
const MOST_MISSING_TEXTS: usize = 254;

impl ColumnSpec {
    /// Makes the column refuse any unreadable text but the `unreadable` ones of its training.
    pub fn allow_only<'a>(&mut self, unreadable: impl Iterator<Item = &'a [u8]>) {
        let mut texts = BTreeSet::new();
        for text in unreadable.filter(|it| !parsed::is_missing(it)) {
            texts.insert(parsed::without_blanks(text));
            if texts.len() > MOST_MISSING_TEXTS {
                return;
            }
        }
        let texts = texts.into_iter().map(|it| String::from_utf8_lossy(it).into_owned());
        self.missing_texts = Some(texts.collect());
    }

    /// Whether a row gets no prediction if it has this text, which spells no value.
    pub fn refuses_text(&self, text: &[u8]) -> bool {
        let is_same = |known: &String| known.as_bytes() == parsed::without_blanks(text);
        self.missing_texts
            .as_ref()
            .is_some_and(|known| !parsed::is_missing(text) && !known.iter().any(is_same))
    }
}
