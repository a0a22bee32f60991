//! What a lane does with each kind of line.

use super::messages::plugin_version;
use super::state::{Body, Lane};
use crate::formats::text::assemble::message::PendingMessage;
use crate::formats::text::assemble::open_stack::{Awaited, Layout};
use crate::formats::text::line::{self, Header, LocationStyle, Name, StackKind, Token, TokenMatch};
use crate::formats::text::logical_line::Line;
use crate::formats::text::margin::indentation;
use crate::formats::text::prose::is_prose;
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
            self.stack.indent = Some(0);
        } else if self.after_blank {
            return false;
        } else if self.stack.awaited == Awaited::Location {
            let Some(location) = line::plain_location(text) else {
                return false;
            };
            self.stack.locate(&location, false, source);
            self.stack.is_indented = true;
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
        if found.token == Token::Text
            && (self.is_open || self.message.is_some())
            && line::is_memory_dump(text)
        {
            return true;
        }
        let has_left_field = self.stack.field != 0 && self.stack.field != line.field;
        self.stack.is_ended |= has_left_field;
        self.has_next_field = has_left_field && self.stack.lines.first() == line.source.first;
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
            || self.take_one_line_frame(&body, &found.token)
            || self.mend_wrap(&body, &found.token)
            || self.take_token(&body, found);
        if is_used && self.is_open && self.stack.distance == 0 {
            self.stack.field = line.field;
        }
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
        // The first reading saw the whole line, so a log prefix with no space after it may have
        // become part of a name or a path. Such a line is read again without its margin.
        let offset = body.start.unwrap_or(0);
        let is_sure = match &found.token {
            Token::Message(message_line) => message_line.kind.is_printed(),
            token => matches!(token, Token::Header(_) | Token::Signal(_) | Token::Fence),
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
                self.stack.indent = Some(indentation(prefix));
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
            Token::Call(_) | Token::Creator(_)
                if is_prose(unexplained) && !line.text[start..end].contains("0x") =>
            {
                return self.text(body);
            }
            Token::Call(name) | Token::Creator(name) => {
                let is_creator = matches!(token, Token::Creator(_));
                self.call(name, line, is_creator, unexplained, &line.text[start..end]);
                self.stack.indent = self.stack.indent.or(Some(indentation(prefix)));
            }
            Token::Location(location) => {
                let continues =
                    self.is_in_stack() && self.message.is_none() && self.stack.distance <= 1;
                if location.style == LocationStyle::Address && !continues {
                    self.learn_margin(prefix, suffix);
                }
                let is_frame = self.location(location, unexplained, line);
                self.stack.is_indented |= is_frame
                    && !line.repaired
                    && self
                        .stack
                        .indent
                        .is_some_and(|indent| indentation(prefix) > indent + 1);
                return is_frame || self.text(body);
            }
            // A remark below the stack may trail off in dots too.
            Token::Elided
                if (self.after_blank || self.stack.distance > 0)
                    && body.text.contains(char::is_alphabetic)
                    && !body.text.contains("elided") =>
            {
                return self.text(body);
            }
            Token::Elided if self.is_open && self.stack.distance <= 1 && self.message.is_none() => {
                self.stack.frames.cut |= !self.stack.frames.is_complete();
                self.stack.took(line.source);
            }
            Token::Fence => self.fence(),
            Token::Text | Token::Elided => return self.text(body),
        }
        true
    }

    /// Adds a call. Where it may be source code or a quotation, it is marked as doubtful, and is
    /// kept only if a location follows.
    fn call(&mut self, name: &Name, line: &Line, is_creator: bool, before: &str, call: &str) {
        let is_apart = self.after_blank && !self.is_double_spaced;
        let follows_doubt = self.is_open && self.stack.is_doubtful;
        let follows_frame = self.is_open && self.stack.distance == 0 && !is_apart && !follows_doubt;
        let is_expected = follows_frame || self.is_below_message() && !self.after_blank;
        self.name(name, line, is_creator);
        let stack = &mut self.stack;
        let has_prefix = before.contains(char::is_alphanumeric) || line.nesting > 0;
        let is_first = stack.frames.depth() <= usize::from(!is_creator);
        let may_be_code =
            call.ends_with("()") && !call.contains(['/', '*']) && !call.starts_with("main.");
        stack.is_doubtful |= may_be_code && !is_expected
            || !is_first
                && stack.has_locations
                && (is_apart || follows_doubt || has_prefix && !stack.has_stray_prefix);
        stack.has_stray_prefix |= has_prefix && (is_first || !stack.is_doubtful);
    }

    fn learn_margin(&mut self, prefix: &str, suffix: &str) {
        self.margin.learn(prefix, suffix);
        if let Some(message) = &mut self.message {
            message.trim(&self.margin);
        }
    }

    fn fence(&mut self) {
        if let Some(message) = &mut self.message {
            message.pass_fence();
        }
        if self.stack.frames.depth() > 0 {
            self.close_stack();
        }
        self.lookback.clear();
        self.after_assertion = false;
        self.stack.pass_line();
    }

    fn header(&mut self, header: &Header, source: SourceRange) {
        let id = (header.kind != StackKind::Label).then_some(header.id);
        self.open_stack(header.kind, id, header.state);
        self.stack.count = header.count;
        self.stack.took(source);
    }

    /// Ends whatever is open.
    pub fn finish(&mut self) {
        self.has_next_field = false;
        self.close_stack();
        self.replace_message(None);
        if let Some(open_trace) = self.open_trace.take() {
            open_trace.finish(&mut self.traces);
        }
    }
}
