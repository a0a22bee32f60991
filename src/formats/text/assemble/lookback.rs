//! Lines that mean nothing alone: a bare name, half of a wrapped line, a lone location.

use crate::formats::text::line::{self, Location, Name};
use crate::formats::text::logical_line::Line;
use crate::formats::text::search::clip;
use crate::formats::text::source_lines::SourceRange;

/// No terminal or mail program wraps lines shorter than this.
const NARROWEST_WRAP: usize = 30;
const LONGEST_FRAGMENT: usize = 2048;

/// What the next line may complete.
#[derive(Debug, Default)]
pub struct Lookback {
    /// The start of a line that may have been wrapped or chopped.
    pub fragment: Option<Fragment>,
    /// A name that becomes a frame if a location follows.
    pub name: Option<BareName>,
    /// A location that becomes a frame if another follows.
    pub location: Option<(Location<'static>, SourceRange)>,
    /// The last line and the one before it, either of which may be a message.
    pub lines: [Option<(String, SourceRange)>; 2],
}

#[derive(Debug)]
pub struct Fragment {
    pub text: String,
    pub source: SourceRange,
    /// Whether it is already made of several lines.
    pub is_joined: bool,
    /// The name that it would be the location of.
    pub name_above: Option<BareName>,
}

#[derive(Debug, Clone)]
pub struct BareName {
    pub name: Name<'static>,
    pub source: SourceRange,
    /// Lines since it.
    pub distance: u32,
}

impl Fragment {
    pub fn is_path(&self) -> bool {
        is_path(&self.text)
    }
}

/// Whether text is the start of a file's path, and not of a function's name.
pub fn is_path(text: &str) -> bool {
    matches!(text.as_bytes(), [b'/', ..] | [_, b':', b'/', ..])
        || text.contains("@v")
        || text.trim_end_matches(':').ends_with(".go")
}

impl Lookback {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn is_empty(&self) -> bool {
        self.lines[0].is_none()
            && self.fragment.is_none()
            && self.name.is_none()
            && self.location.is_none()
    }

    /// Remembers a line that is no landmark. `body` is the line without its margin.
    pub fn note(&mut self, body: &str, line: &Line) {
        let (
            width,
            Line {
                source,
                repaired,
                is_unfinished,
                ..
            },
        ) = (line.text.len(), *line);
        self.location = None;
        self.lines = [
            Some((clip(body, LONGEST_FRAGMENT).to_owned(), source)),
            self.lines[0].take(),
        ];
        let text = body.trim_start();
        let is_word = !text.contains(char::is_whitespace) && text.len() < LONGEST_FRAGMENT;
        let earlier = self
            .fragment
            .take()
            .filter(|_| is_word && text.len() == body.len());
        let whole = match earlier {
            Some(earlier) if earlier.text.len() < LONGEST_FRAGMENT => Fragment {
                text: earlier.text + text,
                source: earlier.source.joined(source),
                is_joined: true,
                name_above: earlier.name_above,
            },
            _ => Fragment {
                text: tail(text, LONGEST_FRAGMENT).to_owned(),
                source,
                is_joined: false,
                name_above: self.name.clone(),
            },
        };
        match bare_name(&whole.text) {
            Some(name) => {
                let name = Name {
                    text: name.text.into_owned().into(),
                    repaired: name.repaired || repaired || whole.is_joined,
                    first_argument_zero: None,
                };
                self.name = Some(BareName {
                    name,
                    source: whole.source,
                    distance: 0,
                });
            }
            None => self.name.iter_mut().for_each(|name| name.distance += 1),
        }
        let last_word = whole.text.rsplit(char::is_whitespace).next().unwrap_or("");
        let looks_wrapped =
            (width >= NARROWEST_WRAP || whole.text.ends_with(['-', '/']) || whole.is_path())
                && last_word.contains(char::is_alphabetic)
                && (is_word && last_word.contains(['/', '.'])
                    || last_word.contains('/') && last_word.len() >= NARROWEST_WRAP)
                && !last_word.contains("://");
        if looks_wrapped || is_unfinished {
            self.fragment = Some(Fragment {
                text: last_word.to_owned(),
                ..whole
            });
        }
    }
}

/// A name alone on its line, or a qualified one at the end of any line.
fn bare_name(text: &str) -> Option<Name<'_>> {
    let (start, name) = line::bare_name(text)?;
    let is_qualified = name
        .text
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains('.'));
    let is_alone = !text[..start].contains(char::is_alphanumeric);
    let is_identifier =
        name.text.starts_with(|c: char| !c.is_ascii_digit()) && !text.ends_with(':');
    let is_call = text.ends_with(')') && clip(&text[start..], 256).contains("()");
    (is_identifier && (is_qualified || is_alone || is_call || name.text == "panic")).then_some(name)
}

fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}
