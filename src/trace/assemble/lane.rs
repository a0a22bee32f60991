//! The state machine that joins one writer's lines into crashes.

use super::draft::{Draft, Finished};
use super::heading::{Heading, Setting};
use super::loose::Loose;
use super::open_stack::{Awaited, Layout, OpenStack};
use crate::trace::line::{
    self, Found, Header, Headline, HeadlineKind, Location, LocationStyle, Name, StackKind, Token,
};
use crate::trace::margin::Margin;
use crate::trace::unwrap::Line;
use crate::trace::{Source, Trace, clip};

#[derive(Debug, Default)]
pub struct Lane {
    /// Who writes these lines, as far as their prefix tells.
    pub writer: String,
    /// How many landmarks in a row named that writer.
    pub agreements: u32,
    pub margin: Margin,
    heading: Option<Heading>,
    draft: Option<Draft>,
    stack: OpenStack,
    is_open: bool,
    /// Whether other text came between the open stack and the one before.
    stands_apart: bool,
    loose: Loose,
    after_blank: bool,
    /// A plugin's version from a banner, and the banner's line.
    banner: Option<(String, Source)>,
    /// Whether the last line was the `-----` that separates the threads of one dump.
    after_rule: bool,
    pub traces: Vec<Trace>,
}

impl Lane {
    pub fn awaits_stack(&self) -> bool {
        self.heading.as_ref().is_some_and(Heading::is_printed)
    }

    pub fn is_in_stack(&self) -> bool {
        self.is_open && !self.stack.frames.has_creator()
    }

    pub fn blank(&mut self) {
        self.after_blank = true;
    }

    /// Takes a line of a clean dump, or declines it. Most lines of a big text end here.
    pub fn take_plain(&mut self, text: &str, source: Source) -> bool {
        if !(self.is_open
            && self.stack.has_header()
            && self.stack.distance == 0
            && self.writer.is_empty())
            || !(self.margin.is_empty() && self.heading.is_none() && self.loose.is_empty())
        {
            return false;
        }
        if self.stack.awaited == Awaited::Location {
            let Some(location) = line::plain_location(text) else {
                return false;
            };
            self.stack.locate(&location, false, source);
        } else if let Some(("", header)) = line::goroutine_header(text) {
            self.header(&header, source);
        } else if !self.stack.continues_with(Layout::Runtime) && !text.starts_with("created by ") {
            return false;
        } else if let Some(name) = line::plain_call(text) {
            self.stack.push_name(
                &Name {
                    text: name.into(),
                    repaired: false,
                },
                Layout::Runtime,
                false,
                source,
            );
        } else if let Some(name) =
            line::plain_creator(text).filter(|_| !self.stack.frames.has_creator())
        {
            self.stack.push_name(
                &Name {
                    text: name.into(),
                    repaired: false,
                },
                Layout::Runtime,
                true,
                source,
            );
        } else {
            return false;
        }
        self.after_blank = false;
        true
    }

    /// Takes any line. `found` is its token with the margin still on. Says whether it was used.
    pub fn take(&mut self, line: &Line, found: &Found) -> bool {
        let body_start = self.margin.body_start(line.text);
        let body = self
            .margin
            .without_suffix(&line.text[body_start.unwrap_or(0)..]);
        if body.trim().is_empty() {
            self.blank();
            return false;
        }
        let is_used = self.take_body(line, found, body, body_start);
        self.after_blank = false;
        self.after_rule = body.trim() == "-----";
        is_used
    }

    fn take_body(
        &mut self,
        line: &Line,
        found: &Found,
        body: &str,
        body_start: Option<usize>,
    ) -> bool {
        let source = line.source;
        if self.is_open
            && self.stack.awaited == Awaited::SourceLine
            && !matches!(found.token, Token::Header(_))
        {
            let is_frame =
                matches!(&found.token, Token::Location(at) if at.style == LocationStyle::Address);
            if !is_frame && self.stack.take_source_line(body, source) {
                return true;
            }
            self.stack.awaited = Awaited::Nothing;
        }
        if self.mend_wrap(line, &found.token, body) {
            return true;
        }
        // A prefix or suffix with no space beside it becomes part of the token, unless taken off.
        let body_start = body_start.unwrap_or(0);
        let reread = (found.start < body_start || found.end > body_start + body.len())
            .then(|| line::read(body));
        let is_landmark = matches!(found.token, Token::Header(_) | Token::Signal(_))
            || matches!(&found.token, Token::Headline(headline) if headline.kind <= HeadlineKind::Race);
        let token = &reread
            .as_ref()
            .filter(|_| !is_landmark)
            .unwrap_or(found)
            .token;
        let (prefix, suffix) = (&line.text[..found.start], &line.text[found.end..]);
        match token {
            Token::Header(header) => {
                if header.kind != StackKind::Label || self.heading.is_none() {
                    self.margin.learn(prefix, suffix);
                }
                self.heading
                    .iter_mut()
                    .for_each(|heading| heading.trim(&self.margin));
                if let Some(version) =
                    plugin_version(prefix).or_else(|| plugin_version(line.context))
                {
                    self.banner = Some((version, source));
                }
                self.header(header, source);
            }
            Token::Headline(headline) => self.headline(headline, prefix, line, body),
            Token::Signal(signal) => match &mut self.heading {
                Some(heading) if heading.is_printed() => heading.add_signal(signal.clone(), source),
                _ if signal.name.is_empty() => return self.text(line, body),
                _ => self.replace_heading(Some(Heading::of_signal(signal.clone(), source))),
            },
            Token::Call(name) => self.name(name, line, false),
            Token::Creator(name) => self.name(name, line, true),
            Token::Location(location) => {
                let (text, start) = reread
                    .as_ref()
                    .map_or((line.text, found.start), |found| (body, found.start));
                return self.location(location, &text[..start], line) || self.text(line, body);
            }
            Token::Elided if self.is_open && self.stack.distance <= 1 && self.heading.is_none() => {
                self.stack.frames.cut |= !self.stack.frames.has_creator();
                self.stack.took(source);
            }
            Token::Fence => {
                self.loose.clear();
                self.heading.iter_mut().for_each(Heading::close_message);
                if self.stack.frames.depth() > 0 {
                    self.close_stack();
                }
                self.stack.distance = self.stack.distance.saturating_add(1);
            }
            Token::Text | Token::Elided => return self.text(line, body),
        }
        true
    }

    /// Joins a line to the one before, where only the two together make sense.
    fn mend_wrap(&mut self, line: &Line, token: &Token, body: &str) -> bool {
        let awaits_location = self.is_open && self.stack.awaited == Awaited::Location;
        let may_continue = !body.starts_with(char::is_whitespace)
            && !matches!(token, Token::Header(_) | Token::Fence);
        if let Some(fragment) = self.loose.fragment.take() {
            let source = Source {
                last: line.source.last,
                ..fragment.source
            };
            let joined = format!("{}{}", fragment.text, clip(body, 4096));
            let found = may_continue
                .then(|| line::read(&joined))
                .filter(|found| found.start < fragment.text.len());
            let line = Line {
                text: &joined,
                source,
                repaired: true,
                ..*line
            };
            let is_new_path =
                body.starts_with('/') && matches!(token, Token::Location(_)) && !fragment.is_path();
            match found.map(|found| found.token) {
                Some(Token::Call(name))
                    if !(awaits_location && fragment.is_path()) && self.is_expecting() =>
                {
                    self.stack.distance = self.stack.distance.saturating_sub(1);
                    self.name(&name, &line, false);
                    return true;
                }
                Some(Token::Location(location))
                    if (awaits_location || fragment.is_path()) && !is_new_path =>
                {
                    self.loose.name = self
                        .loose
                        .name
                        .take()
                        .filter(|name| name.source.last < fragment.source.first);
                    self.loose
                        .name
                        .iter_mut()
                        .for_each(|name| name.distance = 0);
                    return self.location(&location, "", &line);
                }
                _ if awaits_location
                    && fragment.is_path()
                    && !(may_continue && *token == Token::Text) =>
                {
                    self.stack.locate_chopped(&fragment.text, fragment.source);
                }
                _ => self.loose.fragment = Some(fragment),
            }
        } else if self.is_open && self.stack.distance == 0 && may_continue && *token == Token::Text
        {
            let digits = body.split_once(" +").map_or("", |(digits, _)| digits);
            let word = body.split(' ').next().unwrap_or(body);
            if self.stack.awaited == Awaited::Nothing
                && !digits.is_empty()
                && digits.bytes().all(|byte| byte.is_ascii_digit())
            {
                self.stack.frames.extend_last_line(digits);
                self.stack.took(line.source);
                return true;
            } else if is_leftover(body) && self.stack.frames.depth() > 0 {
                self.stack.took(line.source);
                return true;
            } else if awaits_location
                && self.stack.frames.has_creator()
                && self
                    .stack
                    .frames
                    .last_function()
                    .is_some_and(|name| name.len() < 512)
                && !word.contains(['@', ':'])
                && !word.starts_with('/')
                && (word == body || body.contains(" in goroutine"))
                && word.contains('.')
            {
                self.stack.extend_name(word, line.source);
                return true;
            }
        }
        false
    }

    fn is_expecting(&self) -> bool {
        self.is_open || self.heading.is_some()
    }

    fn text(&mut self, line: &Line, body: &str) -> bool {
        let is_own = self.margin.body_start(line.text).is_some();
        if let Some(heading) = &mut self.heading {
            heading.add_text(body, line.source, self.after_blank, is_own);
        }
        if let Some(version) = plugin_version(body).filter(|_| body.contains("tack trace from")) {
            self.banner = Some((version, line.source));
        }
        self.stack.distance = self.stack.distance.saturating_add(1);
        self.loose.note(
            body,
            line.text.len(),
            line.source,
            line.repaired,
            line.is_unfinished,
        );
        false
    }

    fn headline(&mut self, headline: &Headline, prefix: &str, line: &Line, body: &str) {
        let setting = Setting {
            prefix,
            source: line.source,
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
            self.text(line, body);
            return;
        }
        let mut heading = Heading::new(headline, &setting);
        heading.plugin_version = plugin_version(prefix);
        if heading.is_firm() {
            self.close_stack();
            self.margin.learn(prefix, "");
        }
        self.stack.distance = self.stack.distance.saturating_add(1);
        self.loose.clear();
        self.replace_heading(Some(heading));
    }

    fn replace_heading(&mut self, heading: Option<Heading>) {
        if let Some(unused) = std::mem::replace(&mut self.heading, heading) {
            unused.into_bare_traces(&mut self.traces);
        }
    }

    fn header(&mut self, header: &Header, source: Source) {
        let stands_apart = !self.is_open || self.stack.distance > 0;
        let id = (header.kind != StackKind::Label).then_some(header.id);
        self.open_stack(header.kind, id, header.state);
        self.stands_apart = stands_apart;
        self.stack.took(source);
    }

    fn open_stack(&mut self, kind: StackKind, id: Option<u64>, state: &str) {
        self.close_stack();
        self.loose.clear();
        self.stack.restart(kind, id, state);
        (self.is_open, self.stands_apart) = (true, true);
        let is_waiting = kind == StackKind::Goroutine && !state.is_empty() && state != "running";
        let starts_crash = self.heading.as_ref().is_some_and(|heading| {
            heading.reaches() && (heading.is_printed() || !is_waiting || self.draft.is_none())
        });
        let heading = self.heading.take_if(|_| starts_crash);
        self.replace_heading(None);
        if let Some(mut heading) = heading {
            let banner = self
                .banner
                .take()
                .filter(|(_, source)| source.last + 8 >= heading.first_line());
            banner
                .iter()
                .for_each(|(_, source)| heading.add_line(*source));
            self.start_draft(Draft::new(
                Some(heading),
                banner.map(|(version, _)| version),
            ));
        }
    }

    fn start_draft(&mut self, draft: Draft) {
        if let Some(finished) = self.draft.replace(draft) {
            finished.finish(&mut self.traces);
        }
    }

    /// Makes sure that a stack is open which a frame in `layout` can join.
    fn make_room(&mut self, layout: Layout) {
        let was_announced = self.heading.as_ref().is_some_and(|heading| {
            heading.is_printed()
                || heading.kind() != HeadlineKind::Mention
                || self.stack.frames.is_complete()
        });
        let is_interruption = self.stack.has_header() && layout == Layout::Runtime;
        if self.is_open && self.stack.continues_with(layout) && (!was_announced || is_interruption)
        {
            self.replace_heading(None);
        } else {
            self.open_stack(StackKind::Goroutine, None, "");
        }
    }

    fn name(&mut self, name: &Name, line: &Line, is_creator: bool) {
        self.loose.clear();
        let ends_stack = is_creator && self.is_in_stack() && self.stack.distance <= 30;
        if !ends_stack {
            self.make_room(Layout::Runtime);
        }
        let name = Name {
            text: (*name.text).into(),
            repaired: name.repaired || line.repaired,
        };
        self.stack
            .push_name(&name, Layout::Runtime, is_creator, line.source);
    }

    /// Says whether the location is a frame's. `before` is the text before it on its line.
    fn location(&mut self, location: &Location, before: &str, line: &Line) -> bool {
        let (style, source) = (location.style, line.source);
        let awaited = if self.is_open && self.stack.distance <= 30 {
            self.stack.awaited
        } else {
            Awaited::Nothing
        };
        let is_near =
            style == LocationStyle::Offset || self.stack.distance <= 3 && self.heading.is_none();
        if awaited == Awaited::Location && is_near
            || awaited == Awaited::BetterLocation
                && style < LocationStyle::Trailed
                && self.stack.distance == 0
        {
            self.loose.clear();
            self.stack.locate(location, line.repaired, source);
            return true;
        }
        if style == LocationStyle::Trailed {
            return false;
        }
        let is_named_stack = self.is_open && self.stack.layout == Layout::Named;
        let beside = line::name_beside(before).map(|name| (name, source));
        let above = self
            .loose
            .name
            .take()
            .filter(|name| name.distance == 0 || is_named_stack && name.distance <= 2);
        let above = above.filter(|name| {
            style != LocationStyle::Address
                && (name.name.text.contains('.')
                    || self.is_open
                        && self.stack.layout != Layout::Located
                        && self.stack.distance <= 1
                    || line.is_listed)
        });
        if let Some((name, name_source)) = beside.or(above.map(|bare| (bare.name, bare.source))) {
            if name_source != source {
                self.stack.distance = self.stack.distance.saturating_sub(1);
                self.heading.iter_mut().for_each(Heading::forget_last_line);
            }
            self.make_room(Layout::Named);
            self.loose.clear();
            self.stack
                .push_name(&name, Layout::Named, false, name_source);
            self.stack.locate(location, line.repaired, source);
            return true;
        }
        let is_next = self.is_open
            && self.stack.layout == Layout::Located
            && self.stack.continues_with(Layout::Located)
            && self.heading.is_none();
        let earlier = self.loose.location.take();
        if style == LocationStyle::Plain && !is_next && earlier.is_none() {
            self.loose.clear();
            self.loose.location = Some((
                Location {
                    file: location.file.to_string().into(),
                    ..*location
                },
                source,
            ));
            return true;
        }
        self.make_room(Layout::Located);
        self.loose.clear();
        if let Some((earlier, source)) = earlier {
            self.stack.push_location(&earlier, false, source);
        }
        self.stack.push_location(location, line.repaired, source);
        true
    }

    fn close_stack(&mut self) {
        if !std::mem::take(&mut self.is_open) {
            return;
        }
        if let Some(fragment) = self
            .loose
            .fragment
            .take()
            .filter(|fragment| fragment.is_path() && self.stack.awaited == Awaited::Location)
        {
            self.stack.locate_chopped(&fragment.text, fragment.source);
        }
        self.stack.drop_doubtful();
        let (stack, frames) = (&self.stack, &self.stack.frames);
        let waiting = self.draft.as_ref().filter(|draft| !draft.has_main());
        let is_vouched_for = waiting
            .and_then(|draft| draft.heading.as_ref())
            .is_some_and(Heading::vouches_for_any_stack);
        let is_runtime_layout =
            stack.has_header() || stack.has_offsets && stack.layout == Layout::Runtime;
        if !(is_runtime_layout || is_vouched_for || frames.depth() > 1 && frames.shows_panic())
            || frames.depth() == 0 && !stack.has_header()
        {
            // A logger's stack. What announced it may still get a stack of its own.
            if let Some(draft) = self
                .draft
                .take_if(|draft| !draft.has_main() && !draft.has_system())
            {
                draft.finish(&mut self.traces);
            }
            return;
        }
        let is_new = match &self.draft {
            None => true,
            Some(draft) if !draft.has_main() => false,
            Some(draft) if stack.has_header() && draft.may_be_in_message() => false,
            Some(_) if !stack.has_header() => true,
            Some(draft) => match stack.kind {
                StackKind::Access => true,
                StackKind::Goroutine if frames.state() == "running" && frames.depth() > 0 => {
                    let was_logged = frames
                        .functions()
                        .next()
                        .is_some_and(|top| top.starts_with("runtime/debug."));
                    was_logged
                        || draft.main_id() == stack.id
                        || self.stands_apart && !draft.has_others()
                }
                _ => false,
            },
        };
        if is_new {
            let version = self.banner.take().map(|(version, _)| version);
            self.start_draft(Draft::new(None, version));
        }
        if let Some(draft) = &mut self.draft {
            draft.add(&Finished {
                kind: self.stack.kind,
                id: self.stack.id,
                frames: &self.stack.frames,
                lines: &self.stack.lines,
            });
        }
    }

    /// Ends whatever is open.
    pub fn finish(&mut self) {
        self.close_stack();
        if let Some(draft) = self.draft.take() {
            draft.finish(&mut self.traces);
        }
        self.replace_heading(None);
    }
}

/// Whether a line is only the end of an argument list or of a location's offsets.
fn is_leftover(body: &str) -> bool {
    body.chars()
        .all(|c| c.is_ascii_hexdigit() || "xps=+, {}?._)".contains(c))
        && body.contains(|c: char| c.is_ascii_digit() || c == ')')
}

/// The version in a plugin's file name, such as `terraform-provider-x_v4.33.0_x5`.
fn plugin_version(text: &str) -> Option<String> {
    let (_, rest) = ["-provider-", "-plugin-"]
        .iter()
        .find_map(|kind| text.split_once(kind))?;
    let (_, rest) = rest.split(' ').next()?.split_once("_v")?;
    let version = rest.split(['_', ':']).next()?.trim_end_matches(".exe");
    (version.starts_with(|c: char| c.is_ascii_digit())
        && version.contains('.')
        && version.len() < 64)
        .then(|| version.to_owned())
}
