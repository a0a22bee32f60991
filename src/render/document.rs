//! A document apart from any markup.

use std::fmt::Write;

use crate::crash::Crash;

const LONGEST_CODE: usize = 200;
const MOST_FRAMES: usize = 30;
const LONGEST_NAME: usize = 500;

#[derive(Default)]
pub struct Document(pub(super) Vec<Block>);

pub(super) enum Block {
    Heading(Line),
    Paragraph(Line),
    List(Vec<Line>),
    /// Any text, of any number of lines.
    Code(String),
}

#[derive(Default)]
pub struct Line(pub(super) Vec<Span>);

pub(super) enum Span {
    /// Our own words, never a user's.
    Text(String),
    Strong(String),
    /// Any text.
    Code(String),
    Link {
        label: Line,
        url: String,
    },
}

impl Document {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn heading(&mut self, line: Line) {
        self.0.push(Block::Heading(line));
    }

    pub fn paragraph(&mut self, line: Line) {
        self.0.push(Block::Paragraph(line));
    }

    pub fn paragraphs(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.0.extend(lines.into_iter().map(Block::Paragraph));
    }

    pub fn list(&mut self, items: Vec<Line>) {
        self.0.push(Block::List(items));
    }

    pub fn code(&mut self, text: String) {
        self.0.push(Block::Code(text));
    }
}

impl Line {
    /// Starts with words of our own.
    pub fn new(words: impl Into<String>) -> Self {
        Self::default().text(words)
    }

    pub fn strong(words: &str) -> Self {
        Self(vec![Span::Strong(words.to_owned())])
    }

    pub fn link(label: Line, url: String) -> Self {
        Self(vec![Span::Link { label, url }])
    }

    /// One of our sentences, with each word that is not plain English set as code.
    pub fn prose(sentence: &str) -> Self {
        let mut line = Self::default();
        for (place, word) in sentence.split_whitespace().enumerate() {
            let (bare, stop) = word.split_at(word.trim_end_matches(['.', ',']).len());
            let is_plain = bare
                .chars()
                .all(|letter| letter.is_ascii_alphabetic() || letter == '\'');
            line = line.text(if place == 0 { "" } else { " " });
            line = if is_plain {
                line.text(word)
            } else {
                line.code(bare).text(stop)
            };
        }
        line
    }

    /// One of our sentences in which code stands between backticks. A backtick in that code cannot
    /// let any of it out, since the rest is read as [`Line::prose`] reads it.
    pub fn with_code(sentence: &str) -> Self {
        let mut line = Self::default();
        for (place, piece) in sentence.split('`').enumerate() {
            if place % 2 == 1 {
                line = line.code(piece);
                continue;
            }
            let space = |is_there: bool| if is_there { " " } else { "" };
            line = (line.text(space(piece.starts_with(' '))))
                .then(Self::prose(piece))
                .text(space(piece.ends_with(' ') && piece.trim() != ""));
        }
        line
    }

    pub fn then(mut self, rest: Line) -> Self {
        self.0.extend(rest.0);
        self
    }

    /// Adds the items as in "a, b and c".
    pub fn series(mut self, items: impl IntoIterator<Item = Line>) -> Self {
        let items = Vec::from_iter(items);
        let last = items.len().saturating_sub(1);
        for (place, item) in items.into_iter().enumerate() {
            let joint = match place {
                0 => "",
                _ if place == last => " and ",
                _ => ", ",
            };
            self = self.text(joint).then(item);
        }
        self
    }

    /// Adds words of our own.
    pub fn text(mut self, words: impl Into<String>) -> Self {
        self.0.push(Span::Text(words.into()));
        self
    }

    /// Adds any text, as one short piece of code that even a lax reader of Markdown cannot leave.
    pub fn code(mut self, text: &str) -> Self {
        let harmless = |letter: char| match letter {
            '`' => '\'',
            letter if letter.is_control() || letter.is_whitespace() => ' ',
            letter => letter,
        };
        let inner: String = text
            .trim()
            .chars()
            .take(LONGEST_CODE)
            .map(harmless)
            .collect();
        self.0.push(Span::Code(if inner.is_empty() {
            "?".into()
        } else {
            inner
        }));
        self
    }

    /// Adds any text as code, whole and unchanged but for its line breaks.
    pub fn verbatim(mut self, text: &str) -> Self {
        self.0.push(Span::Code(text.replace(['\n', '\r'], " ")));
        self
    }

    /// Adds `words` and the code, if there is any.
    pub fn code_after(self, words: &str, code: Option<&str>) -> Self {
        match code {
            Some(code) => self.text(words).code(code),
            None => self,
        }
    }
}

/// A link to one of our pages.
pub fn details_link(url: String) -> Line {
    Line::link(Line::new("Details in panicle"), url)
}

/// A crash's frames as Go prints them, from where the panic began.
pub fn frames_as_text(crash: &Crash) -> String {
    let clipped = |name: &str| name.chars().take(LONGEST_NAME).collect::<String>();
    let mut text = String::new();
    for frame in crash
        .frames
        .iter()
        .skip(crash.origin_index)
        .take(MOST_FRAMES)
    {
        let _ = writeln!(
            text,
            "{}(...)",
            clipped(frame.function.as_deref().unwrap_or("?"))
        );
        if let Some(file) = &frame.file {
            let line = frame
                .line
                .map(|line| format!(":{line}"))
                .unwrap_or_default();
            let _ = writeln!(text, "\t{}{line}", clipped(file));
        }
    }
    text
}
