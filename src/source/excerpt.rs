//! Source as it is shown: a few lines around a statement, and diffs, without secrets.

use super::diff::{shortened, unified};
use super::hazards::Hazard;
use super::statement::Statement;
use super::syntax::{self, Function, descendants};
use crate::model::code::{Excerpt, Mark};

const LINES_BEFORE: usize = 5;
const LINES_AFTER: usize = 3;

/// Replaces the secrets in a text, and keeps every line in its place.
pub type Redact<'a> = &'a dyn Fn(&str) -> String;

/// Go source without its secrets.
///
/// Only literals and comments can hold one. Rules made for logs would also take `token = next`.
pub fn redacted(source: &str, redact: Redact<'_>) -> String {
    let replaced = redact(source);
    let Some(tree) = (replaced != source)
        .then(|| syntax::parse(source))
        .flatten()
    else {
        return replaced;
    };
    let mut is_text = vec![false; source.len()];
    let mut cursor = tree.walk();
    for node in descendants(tree.root_node()) {
        let comments = node
            .children(&mut cursor)
            .filter(|it| it.kind() == "comment");
        let literal =
            Some(node).filter(|it| it.kind().ends_with("_literal") && it.kind() != "func_literal");
        let literal = literal.filter(|it| it.kind() != "composite_literal" || it.has_error());
        (comments
            .chain(literal)
            .chain(Some(node).filter(|it| it.is_error())))
        .for_each(|it| is_text[it.byte_range()].fill(true));
    }
    let (mut kept, mut start) = (String::new(), 0);
    for (old, new) in source
        .split_inclusive('\n')
        .zip(replaced.split_inclusive('\n'))
    {
        let same = |pair: &(u8, u8)| pair.0 == pair.1;
        let head = old.bytes().zip(new.bytes()).take_while(same).count();
        let tail = (old.bytes().rev().zip(new.bytes().rev()))
            .take_while(same)
            .count();
        let changed = start + head..start + (old.len() - tail).max(head);
        kept.push_str(if is_text[changed].contains(&true) {
            new
        } else {
            old
        });
        start += old.len();
    }
    kept
}

/// The lines around a statement, and the text of each hazard. `frame` and `file` are left empty.
pub fn excerpt(
    statement: &Statement,
    hazards: &[Hazard],
    redact: Redact<'_>,
) -> (Excerpt, Vec<String>) {
    let (function, row) = (&statement.function, statement.row);
    let first = row.saturating_sub(LINES_BEFORE);
    let lines: Vec<_> = (redacted(&function.text, redact).lines())
        .take(row + LINES_AFTER + 1)
        .skip(first)
        .map(shortened)
        .collect();
    let line = function.line(row);
    let start: usize = function
        .text
        .split_inclusive('\n')
        .take(row)
        .map(str::len)
        .sum();
    let is_shown_whole = lines.get(row - first).is_some_and(|shown| shown == line);
    let on_line = |at: usize| at.saturating_sub(start).min(line.len());
    let mut marks: Vec<_> = (hazards.iter().filter(|_| is_shown_whole))
        .map(|hazard| Mark {
            start: on_line(hazard.range.start).max(line.len() - line.trim_start().len()),
            end: on_line(hazard.range.end),
        })
        .filter(|mark| mark.start < mark.end)
        .collect();
    marks.sort();
    let mut expressions = Vec::new();
    for mark in &marks {
        let expression = line[mark.start..mark.end].to_owned();
        if !expressions.contains(&expression) {
            expressions.push(expression);
        }
    }
    marks.dedup_by(|next, mark| {
        let overlaps = next.start <= mark.end;
        if overlaps {
            mark.end = mark.end.max(next.end);
        }
        overlaps
    });
    let excerpt = Excerpt {
        line: function.first_line + row as u32,
        first_line: function.first_line + first as u32,
        lines,
        marks,
        ..Excerpt::default()
    };
    (excerpt, expressions)
}

pub fn function_diff(
    path: &str,
    before: &Function,
    after: Option<&Function>,
    redact: Redact<'_>,
) -> String {
    let texts =
        [before.text.as_str(), after.map_or("", |it| &it.text)].map(|it| redacted(it, redact));
    let first_lines = [before.first_line, after.unwrap_or(before).first_line];
    unified(path, [&texts[0], &texts[1]], first_lines)
}
