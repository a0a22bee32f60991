//! The part of a report's text that one page shows.

use std::borrow::Cow;

use super::words::TextWords;
use crate::crash::LineSpan;

/// So many of a crash's runs of lines can be linked to, since they are always shown.
pub const LINKED_SPANS: usize = 4;
const MOST_LINES: u32 = 3000;
const MOST_BYTES: usize = 1024 * 1024;
const LONGEST_LINE: usize = 4000;
/// A line is never clipped to less, however many share the page.
const SHORTEST_CLIP: usize = 200;
const CONTEXT_LINES: u32 = 5;

pub enum Piece<'a> {
    Line {
        number: u32,
        text: Cow<'a, str>,
        is_crash: bool,
    },
    /// Lines that are left out.
    Gap { first: u32, count: u32 },
}

/// The whole of a short text. Of a long one, the lines from `from` on, or else those around each
/// crash. `crashes` has each crash's lines.
pub fn excerpt<'a>(text: &'a str, crashes: &[&[LineSpan]], from: Option<u32>) -> Vec<Piece<'a>> {
    let total = u32::try_from(text.lines().count()).unwrap_or(u32::MAX);
    let page_from = |first: u32| {
        let last = first.saturating_add(MOST_LINES - 1);
        vec![LineSpan { first, last }]
    };
    let windows = match from {
        Some(first) => page_from(first),
        None if total <= MOST_LINES || crashes.is_empty() => page_from(1),
        None => around(crashes),
    };
    let (mut shown, mut marked) = (Walk::new(windows), Walk::new(crashes.concat()));
    let (mut pieces, mut bytes) = (Vec::new(), 0);
    for (line, number) in text.lines().zip(1..) {
        if shown.holds(number) {
            let text = line.clip(if bytes < MOST_BYTES {
                LONGEST_LINE
            } else {
                SHORTEST_CLIP
            });
            bytes += text.len();
            pieces.push(Piece::Line {
                number,
                text,
                is_crash: marked.holds(number),
            });
        } else if let Some(Piece::Gap { count, .. }) = pieces.last_mut() {
            *count += 1;
        } else {
            pieces.push(Piece::Gap {
                first: number,
                count: 1,
            });
        }
    }
    pieces
}

fn around(crashes: &[&[LineSpan]]) -> Vec<LineSpan> {
    let mut windows = Vec::new();
    for spans in crashes {
        let linked = &spans[..spans.len().min(LINKED_SPANS)];
        let parts = u32::try_from(crashes.len() * linked.len()).unwrap_or(u32::MAX);
        for (span, place) in linked.iter().zip(1..) {
            // The last window runs on through the spans that have none.
            let end = if place == linked.len() {
                &spans[spans.len() - 1]
            } else {
                span
            };
            windows.push(LineSpan {
                first: span.first.saturating_sub(CONTEXT_LINES),
                last: (end.last + CONTEXT_LINES).min(span.first + MOST_LINES / parts),
            });
        }
    }
    windows
}

/// Tells whether rising line numbers are in any span.
struct Walk(Vec<LineSpan>);

impl Walk {
    fn new(mut spans: Vec<LineSpan>) -> Self {
        spans.sort_by_key(|span| std::cmp::Reverse(span.first));
        Self(spans)
    }

    fn holds(&mut self, line: u32) -> bool {
        while self.0.pop_if(|span| span.last < line).is_some() {}
        self.0.last().is_some_and(|span| span.first <= line)
    }
}
