//! Two versions of some code, line by line. Indentation and alignment make no difference.

use std::fmt::Write;
use std::ops::Range;

use imara_diff::{Algorithm, InternedInput};

use super::statement::Statement;
use super::syntax::Function;

/// How alike an edited line must be, from 0 to 1, to count as the same statement.
const LEAST_LIKENESS: f64 = 0.6;
const CONTEXT_LINES: usize = 3;
const MOST_SHOWN_LINES: usize = 60;
const LONGEST_SHOWN_LINE: usize = 400;

/// Rows that give way to others.
#[derive(Clone)]
pub struct Hunk {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

pub fn squeezed(line: &str) -> String {
    line.split_whitespace().collect()
}

pub fn hunks(before: &str, after: &str) -> Vec<Hunk> {
    let mut input = InternedInput::default();
    input.update_before(before.lines().map(squeezed));
    input.update_after(after.lines().map(squeezed));
    let mut diff = imara_diff::Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_no_heuristic(&input);
    let rows = |range: Range<u32>| range.start as usize..range.end as usize;
    let hunk = |hunk: imara_diff::Hunk| Hunk {
        before: rows(hunk.before),
        after: rows(hunk.after),
    };
    diff.hunks().map(hunk).collect()
}

/// The lines that `hunks` remove, and those that they add, without comments and blank lines.
pub fn changed_lines(before: &str, after: &str) -> [Vec<String>; 2] {
    let hunks = hunks(before, after);
    let pick = |text: &str, side: fn(&Hunk) -> Range<usize>| {
        let lines: Vec<_> = text.lines().collect();
        let changed = hunks.iter().flat_map(side).map(|row| squeezed(lines[row]));
        (changed.filter(|line| !line.is_empty() && !line.starts_with("//"))).collect()
    };
    [
        pick(before, |hunk| hunk.before.clone()),
        pick(after, |hunk| hunk.after.clone()),
    ]
}

/// Whether two versions differ in more than layout and comments.
pub fn differs(before: &str, after: &str) -> bool {
    before != after && changed_lines(before, after).iter().any(|it| !it.is_empty())
}

/// A statement in another version of its function: unchanged, moved, or edited in its place.
pub fn follow(statement: &Statement, other: &Function) -> Option<Statement> {
    let hunks = hunks(&statement.function.text, &other.text);
    let row = statement.row;
    let at = |row| Statement {
        function: other.clone(),
        row,
    };
    let Some(hunk) = hunks.iter().find(|hunk| hunk.before.contains(&row)) else {
        let last = hunks.iter().rfind(|hunk| hunk.before.end <= row);
        return Some(at(last.map_or(row, |it| row - it.before.end + it.after.end)));
    };
    let wanted = squeezed(statement.text());
    let lines: Vec<_> = other.text.lines().map(squeezed).collect();
    let added = hunks.iter().flat_map(|hunk| hunk.after.clone());
    let moved = added.filter(|&row| lines[row] == wanted);
    if let Some(row) = moved.min_by_key(|row| row.abs_diff(hunk.after.start)) {
        return Some(at(row));
    }
    let likeness = |row: usize| strsim::sorensen_dice(&wanted, &lines[row]);
    let edited = hunk.after.clone().map(|row| (likeness(row), row));
    let (likeness, row) = edited.rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= LEAST_LIKENESS).then(|| at(row))
}

/// A unified diff, cut short if it is long. `first_lines` are those of the two texts in their files.
pub fn unified(path: &str, [before, after]: [&str; 2], first_lines: [u32; 2]) -> String {
    let hunks = hunks(before, after);
    let [before, after] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let mut lines = Vec::new();
    for run in hunks.chunk_by(|one, next| next.before.start - one.before.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let lead = first.before.start.min(CONTEXT_LINES);
        let tail = (before.len() - last.before.end).min(CONTEXT_LINES);
        let span = |side: usize, start: usize, end: usize| {
            let line = first_lines[side] as usize + start - lead;
            format!("{line},{}", lead + end - start + tail)
        };
        let old = span(0, first.before.start, last.before.end);
        let new = span(1, first.after.start, last.after.end);
        lines.push(format!("@@ -{old} +{new} @@"));
        let mut push =
            |sign, rows: &[&str]| lines.extend(rows.iter().map(|it| format!("{sign}{it}")));
        let mut kept = first.after.start - lead;
        for hunk in run {
            push(' ', &after[kept..hunk.after.start]);
            push('-', &before[hunk.before.clone()]);
            push('+', &after[hunk.after.clone()]);
            kept = hunk.after.end;
        }
        push(' ', &after[kept..kept + tail]);
    }
    let mut diff = format!("--- a/{path}\n+++ b/{path}\n");
    for line in lines.iter().take(MOST_SHOWN_LINES) {
        let _ = writeln!(diff, "{}", shortened(line));
    }
    if lines.len() > MOST_SHOWN_LINES {
        let _ = writeln!(diff, "… and {} more lines", lines.len() - MOST_SHOWN_LINES);
    }
    diff
}

/// A line as far as a reader would follow it. Generated code has lines of megabytes.
pub fn shortened(line: &str) -> String {
    let line = line.replace('\0', "\u{fffd}");
    match line.len() > LONGEST_SHOWN_LINE {
        true => format!("{}…", &line[..line.floor_char_boundary(LONGEST_SHOWN_LINE)]),
        false => line,
    }
}
