//! Users' text on the page.

use maud::{Markup, PreEscaped, html};

use super::numbers::counted;
use crate::runtime::checkpoint;
use crate::table::excerpt;

const LONGEST: usize = 120;
/// A longer list ends with the number of the others.
const MOST_LISTED: usize = 12;

/// A user's text, cut short if it is long, and isolated so that right-to-left text does not reorder
/// its surroundings.
pub fn text(content: &str) -> Markup {
    cut(content, LONGEST)
}

pub fn cut(content: &str, characters: usize) -> Markup {
    checkpoint();
    let start = excerpt(content, characters);
    html! { bdi { (start) @if start.len() < content.len() { (PreEscaped("&hellip;")) } } }
}

pub fn name(column: &str) -> Markup {
    html! { b { (text(column)) } }
}

pub fn value(label: &str) -> Markup {
    html! { span.value { @if label.is_empty() { i { "empty text" } } @else { (text(label)) } } }
}

/// A list such as "a, b or c", where `word` is "or".
pub fn listed(
    items: impl IntoIterator<Item = Markup, IntoIter: ExactSizeIterator>,
    word: &str,
) -> Markup {
    listed_up_to(MOST_LISTED, items.into_iter(), word)
}

pub fn listed_up_to(
    most: usize,
    items: impl ExactSizeIterator<Item = Markup>,
    word: &str,
) -> Markup {
    let more = items.len().checked_sub(most).filter(|&more| more > 1);
    let shown = items.take(if more.is_some() { most } else { most + 1 });
    let shown = Vec::from_iter(shown.chain(more.map(|it| html! { (counted(it as u64, "other")) })));
    html! {
        @for (index, item) in shown.iter().enumerate() {
            @if index > 0 && index + 1 == shown.len() { " " (word) " " } @else if index > 0 { ", " }
            (item)
        }
    }
}

pub fn omitted(number: usize, noun: &str) -> Markup {
    html! { @if number > 0 { p.aside { "Not shown: " (counted(number as u64, noun)) "." } } }
}
