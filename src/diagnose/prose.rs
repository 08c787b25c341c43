//! Text that is learned from by its words: sentences and titles, but not names or categories.

use std::collections::{BTreeMap, BTreeSet};

use super::numbers::{sample, start_of};
use super::variance::{Association, EVIDENCE, distinct_rows};
use crate::table::{CatalogName, Cells, Column, Dictionary, Reading, Words, pairs};

const LEAST_TEXTS: usize = 10;
/// The bounds on the number of rows that may share a text which is still rare. More texts allow
/// more rows, by chance. A text that many rows have is a category, however long it is.
const ROWS_OF_RARE_TEXT: [usize; 2] = [3, 20];
/// In a script without spaces, a text of this many letters is a sentence and not a name.
const UNSPACED_SENTENCE: usize = 8;
const SAMPLED_ROWS: usize = 2048;

/// Negations, directions and degrees, which text search drops as too common to look for.
pub const TELLING_WORDS: &str = "not no nor t don up down on off in out over under above below before after \
    against again more most few very too only но не нет ни без никогда нельзя больше более после \
    nicht kein keine keinen ohne pas ne sans non senza sin ni não sem niet geen zonder inte ikke";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Script {
    Other,
    /// A script that shows the language, with the name of the language's text search configuration.
    Of(&'static str),
    /// Chinese, Japanese, Thai and their neighbours.
    Unspaced,
}

impl Script {
    fn of_letter(letter: char) -> Self {
        match u32::from(letter) {
            0x370..0x400 => Self::Of("greek"),
            0x400..0x500 => Self::Of("russian"),
            0x600..0x700 => Self::Of("arabic"),
            0xe00..0x10a0 | 0x1780..0x1800 | 0x3040..0x3100 | 0x3400..0xa000 => Self::Unspaced,
            _ => Self::Other,
        }
    }

    /// The script of most of the texts' letters. They count by bytes, since a Chinese letter says
    /// about as much as three Latin ones.
    fn of(texts: &Dictionary) -> Self {
        let mut bytes = BTreeMap::<Self, usize>::new();
        for text in sample(texts) {
            text.chars()
                .filter(|it| it.is_alphabetic())
                .for_each(|it| *bytes.entry(Self::of_letter(it)).or_default() += it.len_utf8());
        }
        bytes.into_iter().max_by_key(|it| it.1).map_or(Self::Other, |it| it.0)
    }

    fn words(self, text: &str) -> BTreeSet<String> {
        match self {
            Self::Unspaced => pairs(text).map(String::from).collect(),
            _ => spaced_words(text)
                .map(|it| it.trim_matches(|it: char| !it.is_alphanumeric()).to_lowercase())
                .collect(),
        }
    }

    /// Names and addresses have several words too, but few, and each is capitalised.
    fn is_sentence(self, text: &str) -> bool {
        match spaced_words(text).count() {
            _ if self == Self::Unspaced => text.chars().count() >= UNSPACED_SENTENCE,
            0..3 => false,
            3..6 => {
                !(spaced_words(text).all(|it| it.starts_with(char::is_uppercase))
                    && text.contains(char::is_lowercase))
            }
            _ => true,
        }
    }
}

fn spaced_words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().filter(|word| word.starts_with(char::is_alphabetic))
}

/// The reading of texts as words, by their script. It never depends on the session's configuration.
pub fn prose_reading(Column { spec, cells }: &Column) -> Reading {
    let configuration = match cells.dictionary().map(Script::of) {
        Some(Script::Unspaced) if spec.is_parsable() => return Reading::Pairs,
        Some(Script::Of(language)) => language,
        _ => "english",
    };
    Reading::Words(Words { configuration: CatalogName::built_in(configuration), kept: Vec::new() })
}

/// Whether a good part of the rows have sentences of their own, or most have a title of their own
/// whose words tell the target.
pub fn is_prose(column: &Column, target: Option<&Column>) -> bool {
    let Cells::Labels { dictionary: texts, codes } = &column.cells else { return false };
    if texts.len() < LEAST_TEXTS {
        return false;
    }
    let script = Script::of(texts);
    let are_most = |test: &dyn Fn(&str) -> bool| {
        let (all, passed) = sample(texts)
            .fold((0, 0), |(all, passed), text| (all + 1, passed + usize::from(test(&text))));
        passed >= LEAST_TEXTS && 2 * passed >= all
    };
    let share_of_rare = || {
        let counts = column.cells.code_counts();
        let most = (texts.len() / 50).clamp(ROWS_OF_RARE_TEXT[0], ROWS_OF_RARE_TEXT[1]) as u32;
        f64::from(counts.iter().filter(|&&rows| rows <= most).sum::<u32>())
            / f64::from(counts.iter().sum::<u32>())
    };
    if are_most(&|text| script.is_sentence(text)) {
        return share_of_rare() >= 0.05;
    }
    let words_tell = |target: &Column| {
        let words = |row: usize| script.words(&start_of(texts.get(codes[row]))).into_iter();
        let effects =
            Association::of_items(target, &distinct_rows(column, target, SAMPLED_ROWS), words);
        // One word may tell much, or many a little.
        let together =
            effects.iter().map(|it| it.evidence).sum::<f64>() / (effects.len() as f64).sqrt();
        together >= EVIDENCE || effects.iter().any(|it| it.evidence >= EVIDENCE)
    };
    are_most(&|text| script.words(text).len() >= 2)
        && share_of_rare() >= 0.5
        && target.is_some_and(words_tell)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{Cell, ColumnSpec};

    fn column(text: impl Fn(usize) -> String) -> Column {
        let mut column = Column::new(ColumnSpec::labels(""));
        (0..3000).for_each(|row| column.cells.push(Cell::Label(text(row).as_bytes())));
        column
    }

    #[test]
    fn sentences_and_titles_are_told_from_names_and_categories() {
        let target = column(|row| (row % 2).to_string());
        let is_free = |text: fn(usize) -> String| is_prose(&column(text), Some(&target));
        assert!(is_free(|row| format!("Engine damaged on flight {row}")));
        assert!(is_free(|row| format!("заказ {row} не был доставлен")));
        assert!(is_free(|row| format!("订单{row}还没有送到我家")));
        assert!(is_free(|row| format!("CARD PAYMENT {row} CITY FUEL")));
        assert!(is_free(|row| format!("Brand{row} Red {}", ["Shirt", "Phone"][row % 2])));
        assert!(!is_free(|row| format!("Braund{row}, Mr. {}", ["Owen", "John", "Carl"][row % 3])));
        assert!(!is_free(|row| format!("Engine damaged on flight {}", row % 50)));
    }
}
