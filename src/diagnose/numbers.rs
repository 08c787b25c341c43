//! Numbers and dates that are kept as text.
//!
//! Text is judged by its distinct values, so the order of the rows has no say.

use std::borrow::Cow;
use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::{Doubt, names};
use crate::runtime::checkpoint;
use crate::table::{Dictionary, Notation, Ordered, Reading, parsed};

/// The fewest distinct values that are read as numbers or dates. Two do as well as categories,
/// whose rules are easier to read.
const LEAST_VALUES: usize = 3;
/// The most distinct words, such as "n/a", that may stand for a missing value.
const MOST_STAND_INS: usize = 3;
/// A word stands for a missing value only beside this many values. Beside fewer, all are
/// categories: "2", "3", "4", "more".
const MANY_VALUES: usize = 20;
/// One text in this many may be a typing error such as "12..5", which must not cost a column its
/// reading.
const TEXTS_PER_SLIP: usize = 100;
/// Whole numbers that all have the same length, of at least this many digits, are account or
/// telephone numbers.
const CODE_DIGITS: usize = 9;
/// Pairs of a decimal mark and a mark for thousands. If two pairs read equally many texts, the
/// earlier is taken.
const MARKS: [(char, char); 8] = [
    ('.', ','),
    (',', '.'),
    (',', ' '),
    ('.', ' '),
    (',', '\u{a0}'),
    (',', '\u{202f}'),
    ('.', '\''),
    ('.', '’'),
];
const CURRENCY_SIGNS: &str = "$€£¥₹₽₩₺₪₫₴฿¢";
const CURRENCIES: [&str; 12] =
    ["USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "SEK", "PLN", "RUB"];
/// The units that may follow a number without a space. Other letters make it a code, such as "12B".
const UNITS: [&str; 14] =
    ["%", "°", "°C", "°F", "kg", "g", "mg", "km", "m", "cm", "mm", "ml", "ms", "GB"];

/// How the texts of a column spell values.
#[derive(Clone, Debug, PartialEq)]
pub struct Spelling {
    pub ordered: Ordered,
    pub reading: Reading,
    pub doubt: Option<Doubt>,
}

/// The spelling of all texts of a column with this name, apart from blanks, stand-ins and slips.
pub fn spelling(name: &str, texts: &Dictionary) -> Option<Spelling> {
    let most_slips = texts.len() / TEXTS_PER_SLIP;
    let values = |ordered: Ordered, reading: &Reading| {
        let (mut values, mut stand_ins, mut slips) = (0, 0, 0);
        for text in texts.iter().map(parsed::without_blanks) {
            checkpoint();
            match text {
                _ if parsed::is_missing(text) => {}
                [b'0', b'0'..=b'9', ..] if ordered == Ordered::Numeric => return None,
                _ if reading.key(ordered, text).is_some() => values += 1,
                _ if stand_ins < MOST_STAND_INS && !has_digit(text) => stand_ins += 1,
                _ if slips < most_slips => slips += 1,
                _ => return None,
            }
        }
        (values >= if stand_ins > 0 { MANY_VALUES } else { LEAST_VALUES }).then_some(values)
    };
    best_spelling(texts, values)
        .filter(|it| it.ordered != Ordered::Numeric || !(are_codes(texts) || names::is_key(name)))
}

/// The spelling that most texts have, for a column that is to be ordered.
pub fn likeliest_spelling(texts: &Dictionary) -> Option<Spelling> {
    best_spelling(texts, |ordered, reading| {
        let values =
            texts.iter().inspect(|_| checkpoint()).filter_map(|text| reading.key(ordered, text));
        Some(values.count()).filter(|&count| count > 0)
    })
}

/// The first spelling with the most `values`.
fn best_spelling(
    texts: &Dictionary,
    values: impl Fn(Ordered, &Reading) -> Option<usize>,
) -> Option<Spelling> {
    let numeric = texts.iter().filter(|text| has_digit(text)).count();
    let plain = parsed::TYPES.into_iter().map(|ordered| (ordered, Reading::Parsed));
    let formatted = std::iter::once(texts)
        .flat_map(notations)
        .map(|it| (Ordered::Numeric, Reading::Formatted(it)));
    let (mut best, mut most) = (None, 0);
    for (ordered, reading) in plain.chain(formatted).take_while(|_| numeric > 0) {
        if let Some(count) = values(ordered, &reading).filter(|&count| count > most) {
            (best, most) = (Some((ordered, reading)), count);
        }
        if most == numeric {
            break;
        }
    }
    best.map(|(ordered, reading)| Spelling { ordered, doubt: ambiguity(texts, &reading), reading })
}

/// The notations with the currency or unit that most texts have.
fn notations(texts: &Dictionary) -> Vec<Notation> {
    let mut affixes = BTreeMap::<[String; 2], usize>::new();
    for text in sample(texts) {
        let text = text.trim_matches(' ').trim_start_matches(['-', '+']);
        let is_affix = |it: char| !it.is_ascii_digit();
        let (prefix, suffix) = (
            text.strip_suffix(text.trim_start_matches(is_affix)),
            text.strip_prefix(text.trim_end_matches(is_affix)),
        );
        let [prefix, suffix] = [prefix, suffix].map(Option::unwrap_or_default);
        let is_currency = |it: &str| {
            it.contains(|sign| CURRENCY_SIGNS.contains(sign)) || CURRENCIES.contains(&it.trim())
        };
        let is_unit = is_currency(suffix)
            || UNITS.contains(&suffix)
            || suffix.starts_with(char::is_whitespace);
        let own =
            [if is_currency(prefix) { prefix } else { "" }, if is_unit { suffix } else { "" }];
        if own != ["", ""] && has_digit(text.as_bytes()) {
            *affixes.entry(own.map(String::from)).or_default() += 1;
        }
    }
    let [prefix, suffix] =
        affixes.into_iter().max_by_key(|it| it.1).map(|it| it.0).unwrap_or_default();
    let notation = |(decimal, grouping)| Notation {
        prefix: prefix.clone(),
        suffix: suffix.clone(),
        decimal,
        grouping,
    };
    MARKS.into_iter().map(notation).filter(Notation::is_valid).collect()
}

/// A doubt if the texts can also be read with a decimal comma: `1,200` may be 1.2. There is none if
/// every text has a point, since the order is then the same either way.
fn ambiguity(texts: &Dictionary, reading: &Reading) -> Option<Doubt> {
    let (prefix, suffix) = match reading {
        Reading::Formatted(it) => (it.prefix.clone(), it.suffix.clone()),
        _ => Default::default(),
    };
    let other = Notation { prefix, suffix, decimal: ',', grouping: '.' };
    let values = || {
        texts
            .iter()
            .inspect(|_| checkpoint())
            .filter_map(|text| Some((text, reading.key(Ordered::Numeric, text)?)))
    };
    if values().any(|(text, _)| other.key(text).is_none()) {
        return None;
    }
    let differs_by =
        |mark: u8| values().any(|(text, key)| text.contains(&mark) && other.key(text) != Some(key));
    let has_unmarked = || values().any(|(text, _)| !text.contains(&b'.'));
    let mark =
        if differs_by(b',') { ',' } else { (differs_by(b'.') && has_unmarked()).then_some('.')? };
    Some(Doubt::AmbiguousMark { mark, is_decimal: mark == '.' })
}

/// What texts without a [`spelling`] look like, if nine in ten look like dates or like amounts.
pub fn unread_format(texts: &Dictionary) -> Option<Doubt> {
    let look = |text: &str| {
        let first = text.split_whitespace().next()?;
        let digits = |part: &str| part.parse::<u16>().map_or(0, |_| part.len());
        if let [1..=2, 1..=2, 2 | 4] | [4, 1..=2, 1..=2] =
            Vec::from_iter(first.split(['/', '.', '-']).map(digits))[..]
        {
            return Some(Doubt::UnreadDates);
        }
        let number = text.trim_matches(|it: char| !it.is_ascii_digit());
        let is_amount = (1..3)
            .contains(&number.matches('.').count().max(number.matches(',').count()))
            && text.len() <= number.len() + 6;
        (is_amount && number.chars().all(|it| it.is_ascii_digit() || "., ".contains(it)))
            .then_some(Doubt::UnreadNumbers)
    };
    let looks = Vec::from_iter(sample(texts).map(|text| look(&text)));
    let is_usual = |doubt: &Doubt| {
        10 * looks.iter().flatten().filter(|&it| it == doubt).count()
            >= 9 * looks.len().max(MANY_VALUES)
    };
    [Doubt::UnreadDates, Doubt::UnreadNumbers].into_iter().find(is_usual)
}

/// The starts of some hundreds of the texts.
pub(super) fn sample(texts: &Dictionary) -> impl Iterator<Item = Cow<'_, str>> {
    let stride = texts.len().div_ceil(500) as u64;
    let some = texts
        .iter()
        .inspect(|_| checkpoint())
        .filter(move |text| xxh3_64(text).is_multiple_of(stride));
    some.map(start_of)
}

pub(super) fn start_of(text: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&text[..text.len().min(400)])
}

fn has_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}

fn are_codes(texts: &Dictionary) -> bool {
    let mut texts = texts.iter().map(parsed::without_blanks).filter(|text| !text.is_empty());
    let digits = |text: &[u8]| {
        let digits = text.strip_prefix(b"+").unwrap_or(text);
        digits.iter().all(|it| it.is_ascii_digit() || *it == b' ').then_some(digits.len())
    };
    let length = texts.next().and_then(digits).filter(|&length| length >= CODE_DIGITS);
    length.is_some() && texts.all(|text| digits(text) == length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(texts: &[&str]) -> Option<Ordered> {
        spelling("x", &texts.iter().collect()).map(|it| it.ordered)
    }

    #[test]
    fn numbers_and_dates_are_told_from_codes() {
        assert_eq!(spelled(&["1", " 0.5", "-2e3", "", "NaN"]), Some(Ordered::Numeric));
        assert_eq!(spelled(&["2024-01-01", "2024-01-02", "2024-02-29"]), Some(Ordered::Date));
        assert_eq!(
            spelled(&["2024-01-01", "2024-01-02 10:00", "2024-02-29"]),
            Some(Ordered::Timestamp)
        );
        let codes: [&[&str]; 7] = [
            &["10115", "01067", "80331", "20095"],
            &["2", "3", "4", "more"],
            &["5550100123", "5550100456", "5550100789"],
            &["555 010 123", "555 010 456", "555 010 789"],
            &["A12", "A13", "A14"],
            &["12B", "13B", "14B"],
            &["ad 1", "ad 2", "ad 3"],
        ];
        codes.into_iter().for_each(|texts| assert_eq!(spelled(texts), None, "{texts:?}"));
        let slipped = |one_in: u32| {
            (1..300).map(move |it| format!("{it}{}", if it % one_in == 0 { "x" } else { "" }))
        };
        assert!(spelling("x", &slipped(150).collect()).is_some());
        assert_eq!(spelling("x", &slipped(10).collect()), None);
    }

    #[test]
    fn amounts_are_read_in_their_notation_and_doubts_are_named() {
        let cases = [
            (["1,200.50", "12.00", "7"], 1200.5, false),
            (["1.200,50", "12,5", "7"], 1200.5, false),
            (["1 200,50 €", "12,00 €", "7 €"], 1200.5, false),
            (["-$1,200.50", "$12.00", "$7"], -1200.5, false),
            (["12,5%", "3%", "7,25%"], 12.5, false),
            (["1,200", "950", "12,000"], 1200.0, true),
            (["1,200", "0,950", "12,000"], 1.2, false),
            (["1.200", "950", "12.000"], 1.2, true),
            (["1.200", "3.141", "12.000"], 1.2, false),
        ];
        for (texts, first, is_ambiguous) in cases {
            let Spelling { ordered, reading, doubt } =
                spelling("x", &texts.iter().collect()).unwrap();
            let value = reading.key(ordered, texts[0].as_bytes()).map(|key| ordered.number(key));
            assert_eq!((value, doubt.is_some()), (Some(first), is_ambiguous), "{texts:?}");
        }
    }
}
