//! Breaks up a line that holds several lines of a trace.

use crate::formats::text::line::{self, LocationStyle};
use crate::formats::text::search::{clip, seek};

/// Where the lines of a flattened trace start, in order. Empty for an ordinary line.
pub fn breaks(text: &str) -> Vec<usize> {
    let mut breaks = Vec::new();
    let mut has_header = false;
    for start in starts_of(text, "goroutine ") {
        let Some((rest, _)) = line::header_at(text, start) else {
            continue;
        };
        // Text before the first header is a logger's prefix, unless it is a message or a frame.
        if has_header || line::read(text[..start].trim_end()).token.is_landmark() {
            breaks.push(start);
        }
        has_header = true;
        if clip(rest, 512)
            .split_once('(')
            .is_some_and(|(name, _)| name.contains('.') || name.ends_with("panic"))
        {
            breaks.push(text.len() - rest.len());
        }
    }
    let locations: Vec<_> = line::location_ends(text).collect();
    let calls: Vec<_> = match locations.is_empty() {
        true => Vec::new(),
        false => memchr::memchr_iter(b'(', text.as_bytes())
            .filter_map(|open| line::argument_list_end(text, open))
            .collect(),
    };
    let sure = locations
        .iter()
        .filter(|(_, style)| style.is_sure())
        .count();
    let follows_call = calls.first().is_some_and(|call| {
        locations.iter().any(|(end, style)| {
            end > call && (*style == LocationStyle::Offset || has_header || calls.len() > 1)
        })
    });
    let precedes_call = locations.iter().any(|(end, style)| {
        *style == LocationStyle::Offset && calls.last().is_some_and(|call| call > end)
    });
    let is_named_list = locations.len() > 2
        && (text.contains("runtime.gopanic") || text.contains("runtime/panic.go"));
    let is_flat = sure > 1 || follows_call || precedes_call || is_named_list;
    if is_flat {
        breaks.extend(calls);
        // A log line's own `main.go:12` comes before any frame.
        let first_frame = breaks.iter().min().copied().unwrap_or(0);
        breaks.extend(
            locations
                .iter()
                .filter(|(end, style)| *style != LocationStyle::Trailed || *end > first_frame)
                .map(|(end, _)| end),
        );
        for start in starts_of(text, "created by ") {
            let name = start + "created by ".len();
            let after = &text[name..];
            let after = clip(after, 1024)
                .find([' ', '\t'])
                .map_or("", |space| &after[space..]);
            let after = after.strip_prefix(" in goroutine ").map_or(after, |id| {
                id.trim_start_matches(|c: char| c.is_ascii_digit())
            });
            breaks.extend([start, text.len() - after.len()]);
        }
    }
    if let Some(message) = seek(text, "panic: ").or_else(|| seek(text, "fatal error: ")) {
        let later = |mark: &'static str| {
            text[message..]
                .match_indices(mark)
                .map(move |(at, _)| message + at)
        };
        breaks.extend(later("[signal "));
        breaks.extend(
            later("[recovered]")
                .map(|at| at + "[recovered]".len())
                .filter(|&at| text[at..].trim_start().starts_with("panic: ")),
        );
        breaks.extend(later("runtime stack:"));
        breaks.extend(later(" panic: ").filter(|&at| is_flat && !text[..at].ends_with(':')));
        // With no header, the first frame's name is the last word of the message's piece.
        if is_flat
            && !has_header
            && let Some(&first) = breaks.iter().filter(|&&at| at > message).min()
        {
            let value = text[message..first].trim_start_matches(|c: char| c != ' ');
            let found = line::read(value);
            if matches!(found.token, line::Token::Call(_)) {
                breaks.push(first - value.len() + found.start);
            }
        }
    }
    breaks.extend(first_frame_after_label(text));
    breaks.retain(|&at| at > 0 && at < text.len());
    breaks.sort_unstable();
    breaks.dedup();
    breaks
}

/// Where a stack with no header starts on its message's line: `error=boom stack=panic(0x1, 0x2)`.
fn first_frame_after_label(text: &str) -> Option<usize> {
    if !text.contains("tack") && !text.contains("race") {
        return None;
    }
    let labels = ["tack=", "race=", "tack: ", "race: "];
    let start = labels
        .iter()
        .find_map(|label| Some(seek(text, label)? + label.len()))?;
    let frame = line::read(&text[start..]);
    let is_frame = match &frame.token {
        line::Token::Call(_) => true,
        line::Token::Location(location) => location.style.is_sure(),
        _ => false,
    };
    (is_frame
        && frame.start == 0
        && matches!(
            line::read(text[..start].trim_end()).token,
            line::Token::Message(_)
        ))
    .then_some(start)
}

fn starts_of<'a>(text: &'a str, words: &'a str) -> impl Iterator<Item = usize> + 'a {
    let all = seek(text, words).map(|_| text.match_indices(words));
    all.into_iter().flatten().map(|(start, _)| start)
}
