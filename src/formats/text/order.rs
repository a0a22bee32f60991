//! Turns a trace the right way up when a log viewer listed the newest line first.
//!
//! Frames that arrive with no header before them are held back. They were upside down if a header
//! follows the name of a function, and no name follows that header.

use super::assemble::Assembler;
use super::line::{self, LocationStyle, MessageKind, StackKind, Token};
use super::logical_line::Line;
use super::source_lines::SourceRange;
use crate::crash::trace::Trace;

const MOST_HELD_BYTES: usize = 4 * 1024 * 1024;
/// What one held line costs beyond its text.
const LINE_OVERHEAD: usize = 80;
/// Lines with no part of a trace after which the held ones are let go.
const MOST_IDLE_LINES: u32 = 12;

#[derive(Debug)]
struct HeldLine {
    text: String,
    context: String,
    line: Line<'static>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum LineKind {
    #[default]
    Other,
    Location,
    Name,
    Header,
    Message,
}

/// The assembler, behind a stage that puts lines in order.
#[derive(Debug, Default)]
pub struct Reorderer {
    assembler: Assembler,
    held: Vec<HeldLine>,
    held_bytes: usize,
    /// How many of the held lines reach to the last one that is part of a trace.
    trace_length: usize,
    last: LineKind,
    saw_location: bool,
    is_upside_down: bool,
    idle_lines: u32,
}

impl Reorderer {
    /// Takes a line of a clean dump, or declines it.
    pub fn take_plain(&mut self, text: &str, source: SourceRange) -> bool {
        self.held.is_empty() && self.assembler.take_plain(text, source)
    }

    pub fn blank(&mut self) {
        match self.held.is_empty() {
            true => self.assembler.blank(),
            false => self.hold(&Line::default()),
        }
    }

    /// Takes any line, and says whether it may belong to a crash.
    pub fn take(&mut self, line: &Line) -> bool {
        let found = line::read_unwrapped(line);
        let kind = match &found.token {
            Token::Location(location) if location.style != LocationStyle::Trailed => {
                LineKind::Location
            }
            Token::Call(_) | Token::Creator(_) => LineKind::Name,
            Token::Header(header) if header.kind != StackKind::Label => LineKind::Header,
            Token::Message(message_line) if message_line.kind != MessageKind::Mention => {
                LineKind::Message
            }
            Token::Signal(_) => LineKind::Message,
            _ => LineKind::Other,
        };
        match (self.last, kind) {
            (LineKind::Name, LineKind::Header) if self.saw_location => self.is_upside_down = true,
            (LineKind::Header, LineKind::Name) => {
                self.is_upside_down = false;
                self.release();
            }
            (LineKind::Header | LineKind::Message, LineKind::Message) => {}
            (_, LineKind::Header | LineKind::Message)
                if !self.is_upside_down && !self.held.is_empty() =>
            {
                self.release()
            }
            (LineKind::Message, LineKind::Location | LineKind::Name | LineKind::Header) => {
                self.release()
            }
            _ => {}
        }
        let is_stray = matches!(
            found.token,
            Token::Location(_) | Token::Call(_) | Token::Creator(_)
        ) && !self.assembler.is_in_headed_stack();
        if self.held.is_empty() && !is_stray {
            return self.assembler.take(line, &found);
        }
        if kind == LineKind::Other {
            self.idle_lines += 1;
        } else {
            (self.last, self.idle_lines, self.trace_length) = (kind, 0, self.held.len() + 1);
        }
        self.saw_location |= matches!(found.token, Token::Location(_));
        self.hold(line);
        kind != LineKind::Other
    }

    fn hold(&mut self, line: &Line) {
        self.held_bytes += line.text.len() + line.context.len() + LINE_OVERHEAD;
        let (text, context) = (line.text.to_owned(), line.context.to_owned());
        self.held.push(HeldLine {
            text,
            context,
            line: Line {
                text: "",
                context: "",
                ..*line
            },
        });
        if self.idle_lines > MOST_IDLE_LINES || self.held_bytes > MOST_HELD_BYTES {
            self.release();
        }
    }

    fn release(&mut self) {
        let mut held = std::mem::take(&mut self.held);
        let turned = if self.is_upside_down {
            self.trace_length
        } else {
            0
        };
        held[..turned].reverse();
        for (
            at,
            HeldLine {
                text,
                context,
                line,
            },
        ) in held.iter().enumerate()
        {
            let line = Line {
                text,
                context,
                ..*line
            };
            match text.is_empty() {
                true => self.assembler.blank(),
                false => _ = self.assembler.take(&line, &line::read_unwrapped(&line)),
            }
            if at + 1 == turned {
                self.assembler.finish();
            }
        }
        *self = Self {
            assembler: std::mem::take(&mut self.assembler),
            ..Self::default()
        };
    }

    /// Gives away the traces that are complete.
    pub fn hand_over(&mut self, found: &mut dyn FnMut(Trace)) {
        if !self.assembler.traces.is_empty() {
            self.assembler.traces.drain(..).for_each(found);
        }
    }

    /// Ends every crash that is still open.
    pub fn finish(&mut self) {
        self.release();
        self.assembler.finish();
    }
}
