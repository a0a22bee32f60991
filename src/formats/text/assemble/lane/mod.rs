//! The state machine that joins one writer's lines into crashes.

mod stacks;
mod wraps;

use super::draft::Draft;
use super::heading::{Heading, Setting};
use super::loose::Loose;
use super::open_stack::{Awaited, Layout, MOST_INTERRUPTIONS, OpenStack};
use crate::formats::text::line::{
    self, Found, Header, Headline, HeadlineKind, LocationStyle, StackKind, Token,
};
use crate::formats::text::margin::{self, Margin};
use crate::formats::text::unwrap::Line;
use crate::formats::text::{Source, Trace};

#[derive(Debug, Default)]
pub struct Lane {
    /// Who writes these lines, as far as their prefix tells.
    pub writer: String,
    /// How many landmarks in a row named that writer.
    pub agreements: u32,
    pub traces: Vec<Trace>,
    margin: Margin,
    /// Messages that have no stack yet.
    heading: Option<Heading>,
    draft: Option<Draft>,
    stack: OpenStack,
    is_open: bool,
    /// Lines between the open stack and the one before.
    gap: u32,
    /// The line above the open stack, if that has no heading.
    line_above: Option<(String, Source)>,
    loose: Loose,
    after_blank: bool,
    /// The last lines, if they held nothing but the margin.
    blank_lines: Option<Source>,
    is_double_spaced: bool,
    /// Whether the last line was the `-----` that separates the threads of one dump.
    after_rule: bool,
    /// A plugin's version from a banner, and the banner's line.
    banner: Option<(String, Source)>,
}

/// A line with the lane's margin taken off.
struct Body<'a> {
    line: &'a Line<'a>,
    text: &'a str,
    /// Where it starts in the line, if the line has the margin.
    start: Option<usize>,
    /// Whether its prefix names another writer.
    is_foreign: bool,
}

impl Lane {
    pub fn awaits_stack(&self) -> bool {
        self.heading.as_ref().is_some_and(Heading::is_printed)
    }

    pub fn is_in_stack(&self) -> bool {
        self.is_open && !self.stack.frames.has_creator()
    }

    pub fn expects_frame(&self) -> bool {
        let is_midway = self.stack.awaited == Awaited::Location || !self.stack.frames.is_complete();
        self.is_open
            && self.stack.has_header()
            && is_midway
            && self.stack.distance <= MOST_INTERRUPTIONS
    }

    pub fn blank(&mut self) {
        self.after_blank = true;
    }

    /// Takes a line of a clean dump, or declines it. Most lines of a big text end here.
    pub fn take_plain(&mut self, text: &str, source: Source) -> bool {
        let is_clean = self.writer.is_empty()
            && self.margin.is_empty()
            && self.heading.is_none()
            && self.loose.is_empty();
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
    pub fn take(&mut self, line: &Line, found: &Found, is_foreign: bool) -> bool {
        let start = self.margin.body_start(line.text);
        let text = self.margin.without_suffix(&line.text[start.unwrap_or(0)..]);
        let blanks = self.blank_lines.take().filter(|blanks| {
            (blanks.first..=blanks.last.saturating_add(1)).contains(&line.source.gap)
        });
        let source = Source {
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
            self.loose.lines = Default::default();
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

    fn take_token(&mut self, body: &Body, found: &Found) -> bool {
        let line = body.line;
        // A margin with no space beside it becomes part of the token, unless it is taken off.
        let offset = body.start.unwrap_or(0);
        let is_sure = match &found.token {
            Token::Headline(headline) => headline.kind <= HeadlineKind::Race,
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
            Token::Headline(headline) => self.headline(headline, prefix, body),
            Token::Signal(signal) => match &mut self.heading {
                Some(heading) if heading.is_printed() => {
                    heading.add_signal(signal.clone(), line.source)
                }
                _ if signal.name.is_empty() => return self.text(body),
                _ => self.replace_heading(Some(Heading::of_signal(signal.clone(), line.source))),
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
                    self.is_in_stack() && self.heading.is_none() && self.stack.distance <= 1;
                if location.style == LocationStyle::Address && !continues {
                    self.learn_margin(prefix, suffix);
                }
                return self.location(location, unexplained, line) || self.text(body);
            }
            Token::Elided if self.is_open && self.stack.distance <= 1 && self.heading.is_none() => {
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
        if let Some(heading) = &mut self.heading {
            heading.trim(&self.margin);
        }
    }

    fn fence(&mut self) {
        if let Some(heading) = &mut self.heading {
            heading.close_message();
        }
        if self.stack.frames.depth() > 0 {
            self.close_stack();
        }
        self.loose.clear();
        self.stack.pass_line();
    }

    fn text(&mut self, body: &Body) -> bool {
        let line = body.line;
        if let Some(heading) = &mut self.heading {
            heading.add_text(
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
        self.loose.note(body.text, line);
        false
    }

    fn headline(&mut self, headline: &Headline, prefix: &str, body: &Body) {
        let setting = Setting {
            prefix,
            source: body.line.source,
            after_blank: self.after_blank,
        };
        if self
            .heading
            .as_mut()
            .is_some_and(|heading| heading.absorb(headline, &setting))
        {
            return;
        }
        let is_logged = headline.kind > HeadlineKind::Race;
        let is_in_message = is_logged
            && self
                .heading
                .as_ref()
                .is_some_and(|heading| heading.is_firm() && heading.distance() < 8);
        // With `GOTRACEBACK=crash`, each thread adds its own stack to the dump.
        let is_next_thread =
            self.after_rule && headline.kind == HeadlineKind::Signal && self.draft.is_some();
        let repeats_fatal =
            headline.kind == HeadlineKind::Fatal && self.is_open && self.stack.frames.depth() == 0;
        if is_in_message || is_next_thread || repeats_fatal {
            self.text(body);
            return;
        }
        let mut heading = Heading::new(headline, &setting);
        heading.plugin_version = plugin_version(prefix);
        heading.follows_stack = self.is_open
            && self.stack.distance <= 3
            && headline.kind <= HeadlineKind::RuntimeMessage;
        if body.line.repaired {
            // In a flattened log, the next line's prefix trails the message.
            let mut next_prefix = Margin::default();
            next_prefix.learn("", prefix.trim_end());
            heading.trim(&next_prefix);
        }
        if heading.is_firm() {
            self.close_stack();
            self.margin.learn(prefix, "");
        }
        self.stack.pass_line();
        self.loose.clear();
        self.replace_heading(Some(heading));
    }

    fn replace_heading(&mut self, heading: Option<Heading>) {
        let Some(unused) = std::mem::replace(&mut self.heading, heading) else {
            return;
        };
        match &mut self.draft {
            // Some handlers print the stack first and the message after it.
            Some(draft) if unused.follows_stack && !self.is_open && draft.lacks_message() => {
                draft.heading = Some(unused)
            }
            _ => unused.into_bare_traces(&mut self.traces),
        }
    }

    fn header(&mut self, header: &Header, source: Source) {
        let id = (header.kind != StackKind::Label).then_some(header.id);
        self.open_stack(header.kind, id, header.state);
        self.stack.count = header.count;
        self.stack.took(source);
    }

    /// Ends whatever is open.
    pub fn finish(&mut self) {
        self.close_stack();
        self.replace_heading(None);
        if let Some(draft) = self.draft.take() {
            draft.finish(&mut self.traces);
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
