//! Takes a JSON document apart into the leaves that the `json` scale reads, or into a vector.

use super::numeric;
use super::size::check_room_for_item;
use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, Report, Result};
use crate::pg::ffi::encoding::{string, to_utf8};
use crate::pg::ffi::jsonb::{Content, Item};
use crate::table::json::{MAX_DEPTH, Tag, descend, push_leaf};
use crate::table::{MAX_POSITIONS, Texts};

pub fn read_leaves(document: Item, leaves: &mut Texts) -> Result<()> {
    leaves.clear();
    visit(document, &mut Vec::new(), 0, leaves)
}

/// See [`crate::table::Reading::JsonNumbers`].
pub fn read_numbers(document: Item, keys: &mut Vec<Option<i64>>) {
    let key = |item: Item| match item.content() {
        Content::Number(it) => Some(numeric::key(it, false)),
        _ => None,
    };
    keys.clear();
    match document.content() {
        Content::Array => keys.extend(document.children().take(MAX_POSITIONS).map(key)),
        _ => keys.extend(key(document).map(Some)),
    }
}

fn visit(node: Item, path: &mut Vec<u8>, depth: usize, leaves: &mut Texts) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(too_large(format!("Objects are nested more than {MAX_DEPTH} deep.")));
    }
    let content = node.content();
    let tag = match content {
        Content::Array | Content::Object => Tag::Container,
        Content::Number(_) => Tag::Number,
        _ => Tag::Scalar,
    };
    add(leaves, path, tag, &scalar_text(node).unwrap_or_default())?;
    let mut children = node.children();
    if let Content::Array = content {
        return children
            .filter_map(scalar_text)
            .try_for_each(|text| add(leaves, path, Tag::Element, &text));
    }
    while let (Some(Content::String(key)), Some(value)) =
        (children.next().map(|key| key.content()), children.next())
    {
        let length = path.len();
        descend(path, &to_utf8(key));
        visit(value, path, depth + 1, leaves)?;
        path.truncate(length);
    }
    Ok(())
}

fn add(leaves: &mut Texts, path: &[u8], tag: Tag, value: &str) -> Result<()> {
    check_room_for_item(leaves)?;
    push_leaf(leaves, path, tag, value.as_bytes());
    Ok(())
}

fn scalar_text(node: Item) -> Option<String> {
    Some(match node.content() {
        Content::Null => "null".into(),
        Content::Boolean(truth) => truth.to_string(),
        Content::Number(number) => number.text(),
        Content::String(bytes) => serde_json::Value::String(string(bytes)).to_string(),
        Content::Array | Content::Object => return None,
    })
}

fn too_large(detail: String) -> Report {
    Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "JSON value is too large for the json scale")
        .detail(detail)
        .hint("Select the paths that matter in a view, or leave the column out.")
}
