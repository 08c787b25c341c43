//! What a column's values show it to be, where its type says only "text" or "array".
//!
//! Text is judged by its distinct values, so the order of the rows has no say. Most columns are
//! told from numbers and dates by the first few.

use std::ops::RangeInclusive;

use xxhash_rust::xxh3::xxh3_64;

use crate::runtime::checkpoint;
use crate::table::{Cells, Dictionary, MAX_POSITIONS, Ordered, parsed};

/// Two values are as well off as categories, whose rules are easier to read.
const LEAST_VALUES: usize = 3;
/// So many words, such as "n/a", may stand for a missing value.
const MOST_STAND_INS: usize = 3;
/// Beside fewer values, a word is a category as they are: "2", "3", "4", "more".
const LEAST_VALUES_WITH_STAND_INS: usize = 20;
/// One text in so many may be a slip such as "12,5", which must not cost a column its reading.
const TEXTS_PER_SLIP: usize = 100;
/// Whole numbers that all have one length, of at least this, are accounts or telephones.
const CODE_DIGITS: usize = 9;
/// About so many texts are looked at for sentences.
const SAMPLED_TEXTS: usize = 500;
const SAMPLED_BYTES: usize = 400;
const LEAST_SENTENCES: usize = 10;
/// A text that many rows have is a category, however long it is. The more texts there are, the more
/// rows may share one by chance, within these bounds.
const FREE_TEXT_ROWS: RangeInclusive<usize> = 3..=20;
/// One array in so many may have another length than the rest of the vectors.
const ARRAYS_PER_SLIP: usize = 20;

/// The type of which the texts spell values, apart from blanks, stand-ins and slips.
pub fn spelled_type(texts: &Dictionary) -> Option<Ordered> {
    let spells = |&ordered: &Ordered| {
        let (mut values, mut stand_ins, mut slips) = (0, 0, 0);
        for text in texts.iter().map(parsed::without_blanks) {
            checkpoint();
            match text {
                _ if parsed::is_missing(text) => {}
                [b'0', b'0'..=b'9', ..] if ordered == Ordered::Numeric => return false,
                _ if parsed::key(ordered, text).is_some() => values += 1,
                _ if stand_ins < MOST_STAND_INS && !text.iter().any(u8::is_ascii_digit) => {
                    stand_ins += 1
                }
                _ if slips < texts.len() / TEXTS_PER_SLIP => slips += 1,
                _ => return false,
            }
        }
        values >= if stand_ins > 0 { LEAST_VALUES_WITH_STAND_INS } else { LEAST_VALUES }
    };
    parsed::TYPES.into_iter().find(spells).filter(|_| !are_codes(texts))
}

fn are_codes(texts: &Dictionary) -> bool {
    let mut texts = texts.iter().map(parsed::without_blanks).filter(|text| !text.is_empty());
    let digits = |text: &[u8]| {
        let digits = text.strip_prefix(b"+").unwrap_or(text);
        digits.iter().all(u8::is_ascii_digit).then_some(digits.len())
    };
    let length = texts.next().and_then(digits).filter(|&length| length >= CODE_DIGITS);
    length.is_some() && texts.all(|text| digits(text) == length)
}

/// The type of which most texts spell values, for a column that is to be ordered.
pub fn likeliest_type(texts: &Dictionary) -> Option<Ordered> {
    let values = |ordered| {
        let texts = texts.iter().inspect(|_| checkpoint());
        (texts.filter(|text| parsed::key(ordered, text).is_some()).count(), ordered)
    };
    let best = parsed::TYPES.into_iter().rev().map(values).max_by_key(|&(count, _)| count);
    best.filter(|&(count, _)| count > 0).map(|(_, ordered)| ordered)
}

/// Whether a good part of the rows have texts of their own, and most of those are sentences.
pub fn is_free_text(cells: &Cells) -> bool {
    let Some(texts) = cells.dictionary().filter(|it| it.len() >= LEAST_SENTENCES) else {
        return false;
    };
    let stride = texts.len().div_ceil(SAMPLED_TEXTS) as u64;
    let sample =
        texts.iter().inspect(|_| checkpoint()).filter(|text| xxh3_64(text).is_multiple_of(stride));
    let (all, sentences) =
        sample.fold((0, 0), |(all, some), text| (all + 1, some + usize::from(is_sentence(text))));
    if sentences < LEAST_SENTENCES || 2 * sentences < all {
        return false;
    }
    let counts = cells.code_counts();
    let most_rows = (texts.len() / 50).clamp(*FREE_TEXT_ROWS.start(), *FREE_TEXT_ROWS.end()) as u32;
    let own: u32 = counts.iter().filter(|&&rows| rows <= most_rows).sum();
    own >= counts.iter().sum::<u32>() / 20
}

/// Names and addresses have several words too, but few, and each is capitalised.
fn is_sentence(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&text[..text.len().min(SAMPLED_BYTES)]);
    let initials = text.split_whitespace().filter_map(|word| word.chars().next());
    let mut initials = initials.filter(|initial| initial.is_alphabetic());
    match initials.clone().count() {
        0..3 => false,
        3..6 => !(initials.all(char::is_uppercase) && text.chars().any(char::is_lowercase)),
        _ => true,
    }
}

/// Whether arrays have the lengths of vectors, given how many have each. Sets often have one
/// element nearly always.
pub fn have_one_length(counts: &[(usize, usize)]) -> bool {
    let arrays: usize = counts.iter().map(|&(_, count)| count).sum();
    counts.iter().any(|&(length, count)| {
        count == arrays || length > 1 && arrays - count <= arrays / ARRAYS_PER_SLIP
    })
}

/// Whole numbers may be so many codes, unless they repeat within arrays as flags and counts do.
#[derive(Default)]
pub struct RepeatSurvey {
    arrays: usize,
    with_repeats: usize,
    sorted: Vec<i64>,
}

impl RepeatSurvey {
    pub fn add(&mut self, keys: &[Option<i64>]) {
        self.arrays += 1;
        // Those that may be longer than a vector can be stay sets, of which all is read.
        if keys.len() < MAX_POSITIONS {
            self.sorted.clear();
            self.sorted.extend(keys.iter().flatten());
            self.sorted.sort_unstable();
            self.with_repeats += usize::from(!self.sorted.is_sorted_by(|a, b| a < b));
        }
    }

    pub fn shows_vectors(&self) -> bool {
        4 * self.with_repeats >= self.arrays
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Cell;

    fn spelled(texts: &[&str]) -> Option<Ordered> {
        spelled_type(&texts.iter().collect())
    }

    #[test]
    fn numbers_and_dates_are_told_from_codes() {
        assert_eq!(spelled(&["1", " 0.5", "-2e3", "", "NaN"]), Some(Ordered::Numeric));
        assert_eq!(spelled(&["2024-01-01", "2024-01-02", "2024-02-29"]), Some(Ordered::Date));
        assert_eq!(
            spelled(&["2024-01-01", "2024-01-02 10:00", "2024-02-29"]),
            Some(Ordered::Timestamp)
        );
        assert_eq!(spelled(&["10115", "01067", "80331", "20095"]), None);
        assert_eq!(spelled(&["2", "3", "4", "more"]), None);
        let slipped = |one_in: u32| {
            (1..300).map(move |it| format!("{it}{}", if it % one_in == 0 { "x" } else { "" }))
        };
        assert_eq!(spelled_type(&slipped(150).collect()), Some(Ordered::Numeric));
        assert_eq!(spelled_type(&slipped(10).collect()), None);
        assert_eq!(spelled(&["5550100123", "5550100456", "5550100789"]), None);
    }

    #[test]
    fn sentences_are_told_from_names_and_categories() {
        let is_free = |text: fn(usize) -> String| {
            let mut cells = Cells::labels();
            (0..3000).for_each(|row| cells.push(Cell::Label(text(row).as_bytes())));
            is_free_text(&cells)
        };
        assert!(is_free(|row| format!("Engine damaged on flight {row}")));
        assert!(is_free(|row| format!("заказ {row} не был доставлен")));
        assert!(is_free(|row| format!("CARD PAYMENT {row} CITY FUEL")));
        assert!(!is_free(|row| format!("Braund{row}, Mr. Owen Harris")));
        assert!(!is_free(|row| format!("Engine damaged on flight {}", row % 50)));
    }
}
