//! The part of a report's text that one page shows.

use std::borrow::Cow;

use super::words::TextWords;
use crate::trace::LineSpan;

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
    let share = MOST_LINES / u32::try_from(crashes.len()).unwrap_or(u32::MAX);
    let window = |spans: &&[LineSpan]| {
        let (first, last) = (spans.first()?.first, spans.last()?.last);
        Some(LineSpan {
            first: first.saturating_sub(CONTEXT_LINES),
            last: (last + CONTEXT_LINES).min(first + share),
        })
    };
    crashes.iter().filter_map(window).collect()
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
