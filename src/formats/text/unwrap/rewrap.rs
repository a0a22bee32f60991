//! Rejoins an escaped trace that a terminal, an editor or a log cut into several lines.

use super::record::has_bare_escapes;
use crate::formats::text::quoted::{Quoted, quoted_at};
use crate::formats::text::search::{clip, seek};

const NARROWEST: usize = 60;
/// Lines of one width within which the first escaped line break must come.
const PROBED_LINES: usize = 8;
const PROBED_BYTES: usize = 4096;
const MOST_WORD_WRAPS: usize = 400;
const LONGEST_JOINED: usize = 1024 * 1024;

/// Several lines of a text as one.
pub struct Rejoined {
    pub text: String,
    pub lines: u32,
    /// How many bytes of the text they took.
    pub length: usize,
}

/// The first `lines` lines of `text` as one, if they are several.
pub fn join_lines(text: &str, lines: u32) -> Option<Rejoined> {
    (lines > 1).then(|| {
        let pieces = || text.split_inclusive('\n').take(lines as usize);
        Rejoined {
            text: pieces()
                .map(|piece| piece.trim_end_matches(['\r', '\n']))
                .collect(),
            lines,
            length: pieces().map(str::len).sum(),
        }
    })
}

/// Joins the lines at the start of `text`, if they are one wrapped line.
pub fn rejoin(text: &str) -> Option<Rejoined> {
    let probe = &text.as_bytes()[..text.len().min(PROBED_BYTES)];
    memchr::memchr(b'\\', probe)?;
    rejoin_chunks(text)
        .or_else(|| rejoin_by_width(text))
        .or_else(|| rejoin_open_string(text))
}

/// Neovim logs each read from a language server's standard error as a record, so a line of the
/// trace may be cut anywhere: `… "stderr" "main.ma"`.
fn rejoin_chunks(text: &str) -> Option<Rejoined> {
    fn chunk(line: &str) -> Option<(&str, Quoted<'_>)> {
        const STREAM: &str = "\"stderr\"";
        let line = Some(line.trim_end()).filter(|line| line.ends_with(['"', '\'']))?;
        let (head, rest) = line.split_at(seek(clip(line, 512), STREAM)? + STREAM.len());
        let rest = rest.strip_prefix(['\t', ' '])?.trim_start();
        Some((
            head,
            quoted_at(rest, 0).filter(|string| string.end == rest.len())?,
        ))
    }
    let (mut head, mut stream, mut lines, mut length) = ("", String::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        let Some((before, string)) = chunk(line).filter(|_| length < LONGEST_JOINED) else {
            break;
        };
        stream += &string.text;
        (head, lines, length) = (before, lines + 1, length + line.len());
    }
    (lines > 1).then(|| Rejoined {
        text: format!("{head} {}", serde_json::Value::from(stream)),
        lines,
        length,
    })
}

/// A record that was wrapped between words, from a line that leaves a string open to the line
/// that closes it.
fn rejoin_open_string(text: &str) -> Option<Rejoined> {
    let quotes = |line: &str| {
        memchr::memchr_iter(b'"', line.as_bytes())
            .filter(|&at| !line[..at].ends_with('\\'))
            .count()
    };
    let mut pieces = text.split_inclusive('\n').take(MOST_WORD_WRAPS);
    let first = pieces.next().filter(|first| {
        first.len() < PROBED_BYTES && !first.trim_end().ends_with('}') && quotes(first) % 2 == 1
    })?;
    let opens_value = first.rsplit_once('"')?.0.ends_with(['=', ':']);
    if !opens_value {
        return None;
    }
    let mut joined = Rejoined {
        text: first.trim_end().to_owned(),
        lines: 1,
        length: first.len(),
    };
    let mut is_escaped = false;
    for piece in pieces {
        // A stack with real line breaks has blank and indented lines.
        if piece.starts_with(char::is_whitespace)
            || starts_alike(piece, first)
            || piece.len() >= PROBED_BYTES
        {
            break;
        }
        joined.text.extend([" ", piece.trim_end()]);
        (joined.lines, joined.length) = (joined.lines + 1, joined.length + piece.len());
        is_escaped = is_escaped || piece.contains("\\n") && has_bare_escapes(&joined.text);
        if quotes(piece) % 2 == 1 || !is_escaped && joined.lines > 3 {
            break;
        }
    }
    is_escaped.then_some(joined)
}

fn rejoin_by_width(text: &str) -> Option<Rejoined> {
    let lines = || {
        text.split_inclusive('\n')
            .map(|whole| (whole.trim_end_matches(['\r', '\n']), whole.len()))
    };
    let (first, _) = lines()
        .next()
        .filter(|(first, _)| (NARROWEST..LONGEST_JOINED).contains(&first.len()))?;
    if lines()
        .nth(1)
        .is_none_or(|(second, _)| starts_alike(second, first))
    {
        return None;
    }
    let has_width = |line: &str| {
        line.len().abs_diff(first.len()) < 16 && line.chars().count() == first.chars().count()
    };
    let is_escaped = |line: &str| line.contains("\\n");
    let mut full_lines = lines()
        .take(PROBED_LINES)
        .map(|(line, _)| line)
        .take_while(|line| has_width(line));
    if !full_lines.any(is_escaped) {
        return None;
    }
    let is_hard_wrap = lines().nth(1).is_some_and(|(second, _)| has_width(second));
    let mut joined = Rejoined {
        text: String::new(),
        lines: 0,
        length: 0,
    };
    let mut rest = lines();
    let mut previous = "";
    while let Some((line, length)) = rest.next().filter(|_| joined.length < LONGEST_JOINED) {
        let is_closed = previous.ends_with("\"}")
            || previous.ends_with("\"]")
            || previous.ends_with("\",")
            || previous.ends_with("\\n\"");
        let escapes_go_on = || {
            is_escaped(line)
                || line.starts_with('n') && previous.ends_with('\\')
                || rest
                    .clone()
                    .next()
                    .is_some_and(|(next, _)| is_escaped(next) && !starts_alike(next, first))
        };
        let continues = !line.is_empty()
            && !line.starts_with("```")
            && !starts_alike(line, first)
            && (is_hard_wrap && has_width(previous) || !is_closed && escapes_go_on());
        if joined.lines > 0 && !continues {
            break;
        }
        // Wrapping between words eats the space, and leaves lines of unequal width.
        let was_at_space = !is_hard_wrap
            && ["created", "by", "in", "panic:", "error:"]
                .iter()
                .any(|word| {
                    previous.rsplit([' ', '"']).next().is_some_and(|last| {
                        last.trim_start_matches("\\n") == *word
                            || last.ends_with(&format!("\\n{word}"))
                    })
                });
        joined
            .text
            .extend([if was_at_space { " " } else { "" }, line]);
        (joined.lines, joined.length, previous) = (joined.lines + 1, joined.length + length, line);
    }
    (joined.lines > 1 && has_bare_escapes(&joined.text)).then_some(joined)
}

/// Whether two lines start as two records of one log would, whatever their numbers.
fn starts_alike(one: &str, other: &str) -> bool {
    fn shape(line: &str) -> impl Iterator<Item = u8> {
        let runs = line
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.take(6).map(|run| {
            if run[0].is_ascii_digit() {
                b'0'
            } else {
                run[0]
            }
        })
    }
    one.len() >= 6 && shape(one).zip(shape(other)).all(|(a, b)| a == b)
}
