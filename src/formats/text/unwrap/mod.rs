//! A line of the text to the logical lines inside it.
//!
//! Each step peels one wrapper and hands what it finds back to the first, so wrappers compose in
//! any order.

mod flat;
mod frame_list;
mod intact;
mod labels;
mod markup;
mod record;
mod rewrap;
mod terminal;

pub use rewrap::{join_lines, rejoin};

use super::logical_line::Line;
use super::quoted::unescape;

/// How many wrappers may lie around a trace. What is nested deeper is read as it stands.
const DEEPEST: usize = 12;
/// Each wrapper that comes off makes a copy, so one around more bytes than this counts fourfold.
const HUGE: usize = 1024 * 1024;

/// Remembers how the last record held its text, for records with no landmark of their own.
#[derive(Debug, Default)]
pub struct Unwrapper {
    records: [record::LastRecord; DEEPEST],
    frame_list: frame_list::FrameList,
    /// The last `Line::field` that was given out.
    fields: u32,
    /// Whether a line has shown the text to be HTML or XML, whose entities are then no message's own.
    is_html: bool,
}

impl Unwrapper {
    pub fn peel(&mut self, line: Line, emit: &mut dyn FnMut(&Line)) {
        self.peel_at(0, line, emit);
    }

    fn peel_lines(&mut self, depth: usize, text: &str, line: Line, emit: &mut dyn FnMut(&Line)) {
        let mut pieces = text
            .strip_suffix('\n')
            .unwrap_or(text)
            .split('\n')
            .peekable();
        while let Some(text) = pieces.next() {
            let is_unfinished = line.is_unfinished && pieces.peek().is_none();
            self.peel_at(
                depth + if text.len() > HUGE { 4 } else { 1 },
                Line {
                    text,
                    is_unfinished,
                    ..line
                },
                emit,
            );
        }
    }

    fn peel_at(&mut self, depth: usize, line: Line, emit: &mut dyn FnMut(&Line)) {
        let line = Line {
            text: line.text.trim_end(),
            ..line
        };
        if depth >= DEEPEST || line.text.is_empty() {
            return emit(&line);
        }
        if !self.is_html && intact::is_intact_message(line.text) {
            return emit(&line);
        }
        self.is_html = self.is_html || markup::opens_html(line.text);
        if let Some(text) = terminal::without_colours(line.text)
            .or_else(|| markup::without_links_in_escapes(line.text))
            .or_else(|| labels::without_labels(line.text))
        {
            return self.peel_lines(depth, &text, line, emit);
        }
        if self.frame_list.take(&line, emit) {
            return;
        }
        if let Some(record) = self.records[line.nesting].open(line.text) {
            if let Some(fields) = &record.fields {
                emit(&Line {
                    text: &markup::clean(fields).text,
                    is_record: true,
                    ..line
                });
            }
            let context = format!("{} {}", line.context, record.context);
            for (string, is_whole_stack) in &record.strings {
                self.fields = self.fields.wrapping_add(u32::from(*is_whole_stack));
                let is_unfinished = !string.is_closed && string.text.contains('\n');
                self.peel_lines(
                    depth,
                    &string.text,
                    Line {
                        context: &context,
                        is_unfinished,
                        nesting: line.nesting + 1,
                        field: if *is_whole_stack {
                            self.fields
                        } else {
                            line.field
                        },
                        ..line
                    },
                    emit,
                );
            }
            return;
        }
        if record::has_bare_escapes(line.text) && !markup::hides_quotes(line.text) {
            let text = unescape(line.text, false);
            return self.peel_lines(
                depth,
                &text,
                Line {
                    is_unfinished: true,
                    ..line
                },
                emit,
            );
        }
        let cleaned = markup::clean(line.text);
        if cleaned.text != line.text {
            return self.peel_lines(
                depth,
                &cleaned.text,
                Line {
                    repaired: line.repaired || cleaned.repaired,
                    ..line
                },
                emit,
            );
        }
        let breaks = flat::breaks(line.text);
        if breaks.is_empty() {
            return emit(&line);
        }
        let mut start = 0;
        for end in breaks.into_iter().chain([line.text.len()]) {
            let text = line.text[start..end].trim_end();
            if !text.is_empty() {
                emit(&Line {
                    text,
                    repaired: true,
                    ..line
                });
            }
            start = end;
        }
    }
}
