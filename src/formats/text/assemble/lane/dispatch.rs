//! What a lane does with each kind of line.

use super::state::{Body, Lane};
use crate::formats::text::assemble::message::{PendingMessage, Surroundings};
use crate::formats::text::assemble::open_stack::{Awaited, Layout};
use crate::formats::text::line::{
    self, Header, LocationStyle, MessageKind, MessageLine, StackKind, Token, TokenMatch,
};
use crate::formats::text::logical_line::Line;
use crate::formats::text::margin::{self, Margin};
use crate::formats::text::source_lines::SourceRange;

impl Lane {
    /// Takes a line of a clean dump, or declines it. Most lines of a big text end here.
    pub fn take_plain(&mut self, text: &str, source: SourceRange) -> bool {
        let is_clean = self.writer.is_empty()
            && self.margin.is_empty()
            && self.message.is_none()
            && self.lookback.is_empty();
        if !(is_clean && self.is_open && self.stack.has_header() && self.stack.distance == 0) {
            return false;
        }
        if let Some(("", header)) = text
            .starts_with("goroutine ")
            .then(|| line::goroutine_header(text))
            .flatten()
        {
            self.header(&header, source);
        } else if self.after_blank {
            return false;
        } else if self.stack.awaited == Awaited::Location {
            let Some(location) = line::plain_location(text) else {
                return false;
            };
            self.stack.locate(&location, false, source);
        } else if let Some(name) = line::plain_creator(text).filter(|_| self.is_in_stack()) {
            self.stack.push_name(&name, Layout::Runtime, true, source);
        } else if let Some(name) =
            line::plain_call(text).filter(|_| self.stack.continues_with(Layout::Runtime, false))
        {
            self.stack.push_name(&name, Layout::Runtime, false, source);
        } else {
            return false;
        }
        self.after_blank = false;
        true
    }

    /// Takes any line. `found` is its token with the margin still on. Says whether it was used.
    pub fn take(&mut self, line: &Line, found: &TokenMatch, is_foreign: bool) -> bool {
        let start = self.margin.body_start(line.text);
        let text = self.margin.without_suffix(&line.text[start.unwrap_or(0)..]);
        let blanks = self.blank_lines.take().filter(|blanks| {
            (blanks.first..=blanks.last.saturating_add(1)).contains(&line.source.gap)
        });
        let source = SourceRange {
            gap: blanks.map_or(line.source.gap, |blanks| blanks.gap),
            ..line.source
        };
        if text.is_empty() {
            self.blank();
            self.blank_lines = Some(source).filter(|_| !is_foreign);
            return false;
        }
        let line = &Line { source, ..*line };
        if self.after_blank {
            self.lookback.lines = Default::default();
        }
        let body = Body {
            line,
            text,
            start,
            is_foreign,
        };
        let is_used = self.take_source_line(&body, &found.token)
            || self.mend_wrap(&body, &found.token)
            || self.take_token(&body, found);
        self.after_blank = false;
        self.after_rule = text.trim_start() == "-----";
        is_used
    }

    /// gin follows each location with the function's name and source, which may look like anything.
    fn take_source_line(&mut self, body: &Body, token: &Token) -> bool {
        if !self.is_open || self.stack.awaited != Awaited::SourceLine {
            return false;
        }
        self.stack.awaited = Awaited::Nothing;
        let is_frame = matches!(token, Token::Location(at) if at.style == LocationStyle::Address);
        !is_frame && self.stack.take_source_line(body.text, body.line.source)
    }

    fn take_token(&mut self, body: &Body, found: &TokenMatch) -> bool {
        let line = body.line;
        // A margin with no space beside it becomes part of the token, unless it is taken off.
        let offset = body.start.unwrap_or(0);
        let is_sure = match &found.token {
            Token::Message(message_line) => message_line.kind <= MessageKind::Race,
            token => matches!(token, Token::Header(_) | Token::Signal(_)),
        };
        let overlaps = found.start < offset || found.end > offset + body.text.len();
        let reread = (overlaps && !is_sure).then(|| line::read(body.text));
        let (token, start, end) = match &reread {
            Some(found) => (&found.token, offset + found.start, offset + found.end),
            None => (&found.token, found.start, found.end),
        };
        let (prefix, suffix) = (&line.text[..start], &line.text[end..]);
        let unexplained = &prefix[offset.min(start)..];
        match token {
            Token::Header(header) => {
                self.learn_margin(prefix, suffix);
                if let Some(version) =
                    plugin_version(prefix).or_else(|| plugin_version(line.context))
                {
                    self.banner = Some((version, line.source));
                }
                self.header(header, line.source);
            }
            Token::Message(message_line) => self.message_line(message_line, prefix, body),
            Token::Signal(signal) => match &mut self.message {
                Some(message) if message.is_printed() => {
                    message.add_signal(signal.clone(), line.source)
                }
                _ if signal.name.is_empty() => return self.text(body),
                _ => self
                    .replace_message(Some(PendingMessage::of_signal(signal.clone(), line.source))),
            },
            Token::Call(_)
                if margin::is_prose(unexplained) && !line.text[start..end].contains("0x") =>
            {
                return self.text(body);
            }
            Token::Call(name) => self.name(name, line, false),
            Token::Creator(name) => self.name(name, line, true),
            Token::Location(location) => {
                let continues =
                    self.is_in_stack() && self.message.is_none() && self.stack.distance <= 1;
                if location.style == LocationStyle::Address && !continues {
                    self.learn_margin(prefix, suffix);
                }
                return self.location(location, unexplained, line) || self.text(body);
            }
            Token::Elided if self.is_open && self.stack.distance <= 1 && self.message.is_none() => {
                self.stack.frames.cut |= !self.stack.frames.has_creator();
                self.stack.took(line.source);
            }
            Token::Fence => self.fence(),
            Token::Text | Token::Elided => return self.text(body),
        }
        true
    }

    fn learn_margin(&mut self, prefix: &str, suffix: &str) {
        self.margin.learn(prefix, suffix);
        if let Some(message) = &mut self.message {
            message.trim(&self.margin);
        }
    }

    fn fence(&mut self) {
        if let Some(message) = &mut self.message {
            message.close_message();
        }
        if self.stack.frames.depth() > 0 {
            self.close_stack();
        }
        self.lookback.clear();
        self.stack.pass_line();
    }

    fn text(&mut self, body: &Body) -> bool {
        let line = body.line;
        if let Some(message) = &mut self.message {
            message.add_text(
                body.text,
                line.source,
                self.after_blank,
                body.start.is_some() && !body.is_foreign,
            );
        }
        if let Some(version) = body
            .text
            .split_once("tack trace from")
            .and_then(|(_, plugin)| plugin_version(plugin))
        {
            self.banner = Some((version, line.source));
        }
        self.stack.pass_line();
        self.lookback.note(body.text, line);
        false
    }

    fn message_line(&mut self, message_line: &MessageLine, prefix: &str, body: &Body) {
        let setting = Surroundings {
            prefix,
            source: body.line.source,
            after_blank: self.after_blank,
        };
        if self
            .message
            .as_mut()
            .is_some_and(|message| message.absorb(message_line, &setting))
        {
            return;
        }
        let is_logged = message_line.kind > MessageKind::Race;
        let is_in_message = is_logged
            && self
                .message
                .as_ref()
                .is_some_and(|message| message.is_firm() && message.distance() < 8);
        // With `GOTRACEBACK=crash`, each thread adds its own stack to the dump.
        let is_next_thread = self.after_rule
            && message_line.kind == MessageKind::Signal
            && self.open_trace.is_some();
        let repeats_fatal = message_line.kind == MessageKind::Fatal
            && self.is_open
            && self.stack.frames.depth() == 0;
        if is_in_message || is_next_thread || repeats_fatal {
            self.text(body);
            return;
        }
        let mut message = PendingMessage::new(message_line, &setting);
        message.plugin_version = plugin_version(prefix);
        message.follows_stack = self.is_open
            && self.stack.distance <= 3
            && message_line.kind <= MessageKind::RuntimeMessage;
        if body.line.repaired {
            // In a flattened log, the next line's prefix trails the message.
            let mut next_prefix = Margin::default();
            next_prefix.learn("", prefix.trim_end());
            message.trim(&next_prefix);
        }
        if message.is_firm() {
            self.close_stack();
            self.margin.learn(prefix, "");
        }
        self.stack.pass_line();
        self.lookback.clear();
        self.replace_message(Some(message));
    }

    fn header(&mut self, header: &Header, source: SourceRange) {
        let id = (header.kind != StackKind::Label).then_some(header.id);
        self.open_stack(header.kind, id, header.state);
        self.stack.count = header.count;
        self.stack.took(source);
    }

    /// Ends whatever is open.
    pub fn finish(&mut self) {
        self.close_stack();
        self.replace_message(None);
        if let Some(open_trace) = self.open_trace.take() {
            open_trace.finish(&mut self.traces);
        }
    }
}

/// The version in a plugin's file name, such as `terraform-provider-x_v4.33.0_x5`.
fn plugin_version(text: &str) -> Option<String> {
    let (_, rest) = ["-provider-", "-plugin-"]
        .iter()
        .find_map(|kind| text.split_once(kind))?;
    let (_, rest) = rest.split(' ').next()?.split_once("_v")?;
    let version = rest.split(['_', ':', '"']).next()?.trim_end_matches(".exe");
    let is_version = version.starts_with(|c: char| c.is_ascii_digit())
        && version.contains('.')
        && version.len() < 64;
    is_version.then(|| version.to_owned())
}
