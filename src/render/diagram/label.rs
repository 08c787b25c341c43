//! The names at one concept, shortened to fit a picture.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The names that a tooltip lists.
const MAX_NAMES: usize = 40;
const MAX_LINES: usize = 4;
/// The longest drawn name, in columns of a fixed-width font.
const MAX_WIDTH: usize = 36;
const MAX_TOOLTIP_WIDTH: usize = 200;
/// Short names share a line up to this width.
const SHARED_WIDTH: usize = 16;

#[derive(Default)]
pub struct Label {
    names: Vec<String>,
    count: usize,
}

impl Label {
    pub fn add(&mut self, name: impl FnOnce() -> String) {
        self.count += 1;
        if self.names.len() < MAX_NAMES {
            self.names.push(shorten(&name(), MAX_TOOLTIP_WIDTH));
        }
    }

    #[cfg(test)]
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What is drawn. If names are left out, the last line counts them.
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<(String, usize)> = Vec::new();
        for name in self.names.iter().map(|name| shorten(name, MAX_WIDTH)) {
            match lines.last_mut() {
                Some((line, names))
                    if !name.contains([' ', ','])
                        && line.width() + 2 + name.width() <= SHARED_WIDTH =>
                {
                    *line = format!("{line}, {name}");
                    *names += 1;
                }
                _ => lines.push((name, 1)),
            }
        }
        if lines.len() > MAX_LINES || self.count > self.names.len() {
            lines.truncate(MAX_LINES - 1);
        }
        let shown = lines.iter().map(|(_, names)| names).sum();
        lines.into_iter().map(|(line, _)| line).chain(self.rest(shown)).collect()
    }

    /// The names at greater length, for a tooltip.
    pub fn in_full(&self) -> Option<String> {
        let names: Vec<String> =
            self.names.iter().cloned().chain(self.rest(self.names.len())).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    fn rest(&self, shown: usize) -> Option<String> {
        (shown < self.count).then(|| format!("+ {} more", self.count - shown))
    }
}

/// Cuts out the middle, since a condition has its column at the start and its value at the end.
fn shorten(name: &str, width: usize) -> String {
    const GAP: &str = "...";
    // Marks without a width count too, so that the length is bounded as well.
    let cost = |character: char| character.width().map_or(4, |width| (4 * width).max(1));
    let fitting = |characters: &mut dyn Iterator<Item = char>, width: usize| -> usize {
        let mut used = 0;
        let fits = |&character: &char| {
            used += cost(character);
            used <= 4 * width
        };
        characters.take_while(fits).map(char::len_utf8).sum()
    };
    let short = if fitting(&mut name.chars(), width) == name.len() {
        name.to_owned()
    } else {
        let half = (width - GAP.len()) / 2;
        let (start, end) =
            (fitting(&mut name.chars(), half + 1), fitting(&mut name.chars().rev(), half));
        format!("{}{GAP}{}", &name[..start], &name[name.len() - end..])
    };
    // XML has no way to write these.
    short.replace(
        |character: char| character.is_control() || ('\u{fffe}'..='\u{ffff}').contains(&character),
        " ",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines<Name: ToString>(names: impl IntoIterator<Item = Name>) -> Vec<String> {
        let mut label = Label::default();
        names.into_iter().for_each(|name| label.add(|| name.to_string()));
        label.lines()
    }

    #[test]
    fn every_name_is_shown_or_counted() {
        assert_eq!(lines(["g1", "g2", "a = 1"]), ["g1, g2", "a = 1"]);
        assert_eq!(
            lines(100..1100),
            ["100, 101, 102", "103, 104, 105", "106, 107, 108", "+ 991 more"]
        );
    }

    #[test]
    fn long_names_keep_both_ends() {
        let long = format!("column = '{}z'", "y".repeat(500));
        assert_eq!(lines([long]), ["column = 'yyyyyyy...yyyyyyyyyyyyyyz'"]);
        assert_eq!(lines(["語".repeat(30)])[0].width(), 35);
        assert!(lines(["\u{301}".repeat(10_000)])[0].len() < 300);
    }
}
