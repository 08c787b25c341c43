//! Amounts as people write them, such as `12,50 €` and `$1,200.00`.
//!
//! A rule casts only the texts that match [`Notation::pattern`], so [`Notation::key`] must accept
//! exactly those.

use super::{Ordered, parsed};

const MOST_DIGITS: usize = 40;
/// The most groups of digits after the first. A group has three digits, or two as in India, but the
/// last always has three.
const MOST_GROUPS: usize = 12;
const LONGEST_AFFIX: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notation {
    /// A currency or a unit, with its space. A text may leave either out.
    pub prefix: String,
    pub suffix: String,
    /// The decimal mark: a point or a comma.
    pub decimal: char,
    /// What stands between thousands.
    pub grouping: char,
}

impl Notation {
    pub fn is_valid(&self) -> bool {
        let is_affix = |it: &str| {
            it.len() <= LONGEST_AFFIX
                && !it.contains(|it: char| it.is_ascii_digit() || "+-.,\0".contains(it))
        };
        let Self { prefix, suffix, decimal, grouping } = self;
        is_affix(prefix)
            && is_affix(suffix)
            && !prefix.starts_with(' ')
            && !suffix.ends_with(' ')
            && ".,".contains(*decimal)
            && decimal != grouping
            && !grouping.is_alphanumeric()
            && !"+-\0".contains(*grouping)
    }

    /// A regular expression for the texts that are numbers.
    pub fn pattern(&self) -> String {
        let escape =
            |it: char| if it.is_ascii_punctuation() { format!("\\{it}") } else { it.into() };
        let [prefix, suffix] = [&self.prefix, &self.suffix].map(|affix| match affix.is_empty() {
            true => String::new(),
            false => format!("({})?", String::from_iter(affix.chars().map(escape))),
        });
        let (grouping, fraction) =
            (self.grouping, format!("[{}][0-9]{{1,{MOST_DIGITS}}}", self.decimal));
        let grouping = if grouping.is_ascii() { format!("[{grouping}]") } else { grouping.into() };
        let grouped = format!(
            "[1-9][0-9]{{0,2}}({grouping}[0-9]{{2,3}}){{0,{}}}{grouping}[0-9]{{3}}",
            MOST_GROUPS - 1
        );
        format!(
            "^ *[-+]?{prefix}(([0-9]{{1,{MOST_DIGITS}}}|{grouped})({fraction})?|{fraction}){suffix} *$"
        )
    }

    /// The characters that SQL's `translate` replaces: the decimal mark, which becomes a point, and
    /// then those that are removed.
    pub fn marks(&self) -> String {
        format!("{}{}{}{}", self.decimal, self.grouping, self.prefix, self.suffix)
    }

    pub fn key(&self, text: &[u8]) -> Option<i64> {
        let text = str::from_utf8(parsed::without_blanks(text)).ok()?;
        let (sign, rest) = text.split_at(usize::from(text.starts_with(['-', '+'])));
        // An empty string has no address, and comparing with it takes longer than all the rest.
        let [prefix, suffix] =
            [&self.prefix, &self.suffix].map(|it| (!it.is_empty()).then_some(it));
        let rest = prefix.and_then(|it| rest.strip_prefix(it)).unwrap_or(rest);
        let rest = suffix.and_then(|it| rest.strip_suffix(it)).unwrap_or(rest);
        let (whole, fraction) =
            rest.split_once(self.decimal).map_or((rest, None), |(whole, it)| (whole, Some(it)));
        let has = |digits: &str, least, most| {
            (least..=most).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_digit())
        };
        let is_whole = match whole.split(self.grouping).collect::<Vec<_>>()[..] {
            [digits] => has(digits, usize::from(fraction.is_none()), MOST_DIGITS),
            [first, ref middle @ .., last] => {
                has(first, 1, 3)
                    && !first.starts_with('0')
                    && has(last, 3, 3)
                    && middle.len() < MOST_GROUPS
                    && middle.iter().all(|it| has(it, 2, 3))
            }
            [] => false,
        };
        let fraction = fraction.unwrap_or("0");
        let plain = || format!("{sign}{}.{fraction}", whole.replace(self.grouping, ""));
        (is_whole && has(fraction, 1, MOST_DIGITS))
            .then(|| parsed::key(Ordered::Numeric, plain().as_bytes()))?
    }
}
