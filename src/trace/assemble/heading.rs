//! What is printed above a stack: the chain of panics and the signal.

use super::open_stack::OpenStack;
use crate::trace::classify::{self, Known};
use crate::trace::line::{self, Headline, HeadlineKind};
use crate::trace::margin::{self, Margin};
use crate::trace::unwrap::quoted_at;
use crate::trace::{Class, Lines, Panic, Signal, Source, Standing, Trace, clip};

/// Bytes kept of one message.
const LONGEST_MESSAGE: usize = 8 * 1024;
const LONGEST_CHAIN: usize = 16;
/// Lines that may lie between a message and its stack.
const REACH: u32 = 50;

#[derive(Debug, Clone)]
struct Link {
    kind: HeadlineKind,
    message: String,
    /// The lines after the first, which are the message's own only if a stack follows.
    continuation: String,
    source: Source,
    lines: Lines,
    /// Whether only nearness says that it belongs to the chain.
    is_loose: bool,
}

/// Messages that wait for their stack.
#[derive(Debug, Clone)]
pub struct Heading {
    chain: Vec<Link>,
    signal: Option<Signal>,
    /// Lines that belong to the crash and to no message.
    lines: Lines,
    in_prose: bool,
    /// Whether the value is still to come, on the last line before the stack.
    awaits_value: bool,
    /// Whether the lines that follow are still part of the last message.
    is_open: bool,
    /// Lines since the last one that belonged to it.
    distance: u32,
    indent: usize,
    /// The last message and its continuation as they were one line ago.
    before_last_line: Option<(String, String)>,
    /// Whether it came right after a stack, whose message it may be.
    pub follows_stack: bool,
    pub plugin_version: Option<String>,
}

/// What stands beside a headline.
pub struct Setting<'a> {
    pub prefix: &'a str,
    pub source: Source,
    pub after_blank: bool,
}

impl Link {
    fn new(headline: &Headline, source: Source, is_loose: bool) -> Self {
        let mut lines = Lines::default();
        lines.add(source);
        let message = clip(&headline.value, LONGEST_MESSAGE).to_owned();
        Self {
            kind: headline.kind,
            message,
            continuation: String::new(),
            source,
            lines,
            is_loose,
        }
    }

    fn is_recovered(&self) -> bool {
        without_recovered(&self.message).1 || without_recovered(&self.continuation).1
    }
}

fn without_recovered(message: &str) -> (&str, bool) {
    let marks = [" [recovered]", " [recovered, repanicked]"];
    marks
        .iter()
        .find_map(|mark| message.rsplit_once(mark))
        .map_or((message, false), |(before, _)| (before, true))
}

fn indentation(prefix: &str) -> usize {
    prefix
        .chars()
        .rev()
        .take_while(|c| c.is_whitespace())
        .map(|c| if c == '\t' { 4 } else { 1 })
        .sum()
}

impl Heading {
    pub fn new(headline: &Headline, setting: &Setting) -> Self {
        Self {
            chain: vec![Link::new(headline, setting.source, false)],
            signal: None,
            lines: Lines::default(),
            in_prose: margin::is_prose(setting.prefix),
            awaits_value: headline.value.is_empty()
                && matches!(headline.kind, HeadlineKind::Handler | HeadlineKind::Panic),
            is_open: headline.kind == HeadlineKind::Panic,
            distance: 0,
            indent: indentation(setting.prefix),
            before_last_line: None,
            follows_stack: false,
            plugin_version: None,
        }
    }

    /// A heading whose message is lost, with only its signal line left.
    pub fn of_signal(signal: Signal, source: Source) -> Self {
        let headline = Headline {
            kind: HeadlineKind::Mention,
            value: "".into(),
        };
        let mut heading = Self::new(
            &headline,
            &Setting {
                prefix: "",
                source,
                after_blank: false,
            },
        );
        heading.signal = Some(signal);
        heading
    }

    /// The heading of a handler that prints the panic's value with no words of its own.
    pub fn of_line_above(text: &str, source: Source) -> Option<Self> {
        let is_time = |word: &str| {
            word.contains(['/', ':']) && word.starts_with(|c: char| c.is_ascii_digit())
        };
        let mut bare = text.trim();
        while let Some((_, rest)) = bare
            .split_once([' ', '\t'])
            .filter(|(word, _)| is_time(word))
        {
            bare = rest.trim_start();
        }
        let is_value = bare.starts_with(char::is_alphanumeric)
            && !bare.ends_with([':', '.', '=', '<', '"', '{'])
            && !bare.contains("$ ")
            && !bare.to_ascii_lowercase().ends_with("trace");
        let value = line::field_value(text).or(is_value.then_some(bare.into()))?;
        let setting = Setting {
            prefix: "",
            source,
            after_blank: false,
        };
        Some(Self::new(
            &Headline {
                kind: HeadlineKind::Field,
                value,
            },
            &setting,
        ))
    }

    pub fn kind(&self) -> HeadlineKind {
        self.chain[0].kind
    }

    /// Whether the runtime itself would print these words.
    pub fn is_printed(&self) -> bool {
        self.kind() <= HeadlineKind::Race
    }

    pub fn is_firm(&self) -> bool {
        self.is_printed() && !self.in_prose
    }

    /// Whether it only speaks of a panic, and says nothing about one.
    pub fn is_empty(&self) -> bool {
        self.kind() == HeadlineKind::Mention
            && self.first_message().is_empty()
            && self.signal.is_none()
    }

    pub fn first_message(&self) -> &str {
        &self.chain[0].message
    }

    /// Whether a stack that starts now is near enough to be this heading's.
    pub fn reaches(&self) -> bool {
        match self.kind() {
            HeadlineKind::Mention => self.distance <= 1,
            HeadlineKind::RuntimeMessage | HeadlineKind::Logged | HeadlineKind::Field => {
                self.distance <= 8
            }
            _ => self.distance <= REACH,
        }
    }

    pub fn distance(&self) -> u32 {
        self.distance
    }

    pub fn first_line(&self) -> u32 {
        self.chain[0].lines.first()
    }

    /// Takes back the last line, which has turned out to name the first frame.
    pub fn forget_last_line(&mut self) {
        self.distance = self.distance.saturating_sub(1);
        if let (Some(last), Some(before)) = (self.chain.last_mut(), self.before_last_line.take()) {
            (last.message, last.continuation) = before;
        }
    }

    pub fn add_line(&mut self, source: Source) {
        self.lines.add(source);
    }

    /// Takes a further headline into this heading, unless it starts another.
    pub fn absorb(&mut self, headline: &Headline, setting: &Setting) -> bool {
        let Some(last) = self.chain.last().filter(|_| self.reaches()) else {
            return false;
        };
        if headline.kind > HeadlineKind::Race {
            return self.absorb_logged(headline, setting.source);
        }
        if !matches!(
            (last.kind, headline.kind),
            (
                HeadlineKind::Panic | HeadlineKind::Fatal,
                HeadlineKind::Panic | HeadlineKind::Fatal
            )
        ) {
            return false;
        }
        let is_adjacent = self.distance == 0 && !setting.after_blank;
        if last.kind == HeadlineKind::Fatal && last.message == headline.value && self.distance <= 1
        {
            // Threads that fail together each print the message.
            self.lines.add(setting.source);
            return true;
        }
        let is_nested = last.is_recovered()
            || (indentation(setting.prefix) > self.indent + 1 && !self.in_prose);
        if !(is_nested || is_adjacent) || self.chain.len() >= LONGEST_CHAIN || self.signal.is_some()
        {
            return false;
        }
        self.chain
            .push(Link::new(headline, setting.source, !is_nested));
        (self.distance, self.awaits_value) = (0, false);
        self.is_open = headline.kind == HeadlineKind::Panic;
        true
    }

    fn absorb_logged(&mut self, headline: &Headline, source: Source) -> bool {
        let is_known = |text: &str| classify::known_at_start(text).is_some();
        if self.is_printed() && !self.awaits_value
            || self.kind() == HeadlineKind::Mention && headline.kind != HeadlineKind::Mention
        {
            return false;
        }
        let first = &mut self.chain[0];
        let is_better = match is_known(&headline.value) {
            true => !is_known(&first.message),
            false => first.message.is_empty() && !headline.value.is_empty(),
        };
        let says_nothing_new = headline.value.is_empty()
            || first.message.contains(&*headline.value)
            || headline.kind == HeadlineKind::Mention && first.kind != HeadlineKind::Mention;
        if is_better || (self.awaits_value && is_known(&headline.value)) {
            first.message = clip(&headline.value, LONGEST_MESSAGE).to_owned();

            self.awaits_value = false;
        } else if !says_nothing_new {
            return false;
        }
        first.kind = first.kind.min(headline.kind);
        self.lines.add(source);
        self.distance = 0;
        true
    }

    pub fn add_signal(&mut self, mut signal: Signal, source: Source) {
        if signal.name.is_empty() {
            // `PC=…` follows `SIGABRT: abort` or `Exception 0xc0000005 0x0 0x10 0x1`.
            let mut words = self
                .first_message()
                .split([':', ' '])
                .filter(|word| *word != "Exception");
            signal.name = clip(words.next().unwrap_or(""), 32).to_owned();
            if signal.name.starts_with("0x") {
                (signal.code, signal.address) = (
                    words.next().map(str::to_owned),
                    words.next().map(str::to_owned),
                );
            }
        }
        self.signal = Some(signal);
        self.lines.add(source);
        (self.distance, self.is_open, self.awaits_value) = (0, false, false);
    }

    /// Takes a line that is no landmark. `is_own` says that it has the heading's margin.
    pub fn add_text(&mut self, body: &str, source: Source, after_blank: bool, is_own: bool) {
        self.distance = self.distance.saturating_add(1);
        let text = body.trim();
        if !self.reaches() {
            return;
        }
        let Some(last) = self.chain.last_mut() else {
            return;
        };
        self.before_last_line = Some((last.message.clone(), last.continuation.clone()));
        if self.awaits_value {
            if text.contains(char::is_alphanumeric)
                && !text.ends_with(':')
                && !text.ends_with("...")
            {
                let unquoted = quoted_at(text, 0).filter(|string| string.end == text.len());
                last.message = clip(
                    unquoted.as_ref().map_or(text, |string| &string.text),
                    LONGEST_MESSAGE,
                )
                .to_owned();
                self.lines.add(source);
            }
        } else if self.is_open
            && is_own
            && !looks_logged(text)
            && last.continuation.len() < LONGEST_MESSAGE
        {
            last.continuation
                .push_str(if after_blank { "\n\n" } else { "\n" });
            last.continuation.push_str(clip(text, LONGEST_MESSAGE));
            last.lines.add(source);
        }
    }

    pub fn close_message(&mut self) {
        self.is_open = false;
    }

    /// Removes a margin that only the stack revealed.
    pub fn trim(&mut self, margin: &Margin) {
        for link in &mut self.chain {
            if self.awaits_value {
                link.message = link.message[margin.body_start(&link.message).unwrap_or(0)..]
                    .trim_start()
                    .to_owned();
            }
            link.message
                .truncate(margin.without_suffix(&link.message).len());
            let lines: Vec<_> = link
                .continuation
                .split('\n')
                .map(|line| margin.without_suffix(line))
                .collect();
            link.continuation = lines.join("\n").trim_end().to_owned();
        }
    }

    /// Whether it makes a crash of a stack that any logger could have printed.
    pub fn vouches_for(&self, stack: &OpenStack) -> bool {
        match self.kind() {
            _ if stack.has_addresses => true,
            // A recovered panic that became an error, logged with the logger's own stack.
            HeadlineKind::Panic if self.chain.len() == 1 && self.chain[0].is_recovered() => false,
            HeadlineKind::Panic
            | HeadlineKind::Handler
            | HeadlineKind::Signal
            | HeadlineKind::Race => true,
            HeadlineKind::RuntimeMessage | HeadlineKind::Fatal => {
                self.first_message().starts_with("runtime error")
                    || self.is_printed() && classify::known_at_start(self.first_message()).is_some()
            }
            HeadlineKind::Logged | HeadlineKind::Field | HeadlineKind::Mention => false,
        }
    }

    /// The crashes that the messages are when no stack follows.
    pub fn into_bare_traces(mut self, traces: &mut Vec<Trace>) {
        while let Some(at) = self.chain.iter().skip(1).position(|link| link.is_loose) {
            let rest = self.chain.split_off(at + 1);
            let first = Self {
                signal: None,
                lines: Lines::default(),
                ..self.clone()
            };
            first.into_bare_traces(traces);
            self.chain = rest;
        }
        let kind = self.kind();
        let message = self.first_message();
        let known = classify::known_at_start(message).is_some();
        let is_crash = match kind {
            HeadlineKind::Panic => {
                known
                    || self.signal.is_some()
                    || self.chain.len() > 1
                    || !self.in_prose && is_plausible_value(message)
            }
            HeadlineKind::Fatal => known,
            HeadlineKind::Signal | HeadlineKind::Race => true,
            HeadlineKind::Handler => {
                known || !self.awaits_value && !self.in_prose && is_plausible_value(message)
            }
            HeadlineKind::RuntimeMessage => message.starts_with("runtime error") && !self.in_prose,
            HeadlineKind::Logged | HeadlineKind::Field | HeadlineKind::Mention => false,
        };
        if is_crash {
            let mut trace = Trace::default();
            if self.in_prose
                || kind == HeadlineKind::RuntimeMessage
                || kind == HeadlineKind::Handler && !known
            {
                trace.standing = Standing::Quoted;
            }
            for link in self
                .chain
                .iter_mut()
                .filter(|link| !without_recovered(&link.continuation).1)
            {
                link.continuation.clear();
                link.lines.clear();
                link.lines.add(link.source);
            }
            self.describe(&mut trace, false);
            traces.push(trace);
        }
    }

    /// Writes the class, the chain and the signal. `was_handled` says that a recover handler
    /// printed the stack, and so may have put its own words before the value.
    pub fn describe(self, trace: &mut Trace, was_handled: bool) {
        let is_single = self.chain.len() == 1;
        for (position, link) in self.chain.into_iter().enumerate() {
            let whole = link.message + &link.continuation;
            let (text, recovered) = without_recovered(&whole);
            let text = clip(without_closers(text), LONGEST_MESSAGE);
            let may_be_wrapped = link.kind != HeadlineKind::Panic
                || is_single && !recovered && (was_handled || self.in_prose);
            let unwrapped = rejoined(text);
            let known = recognise(
                unwrapped.as_deref().unwrap_or(text),
                link.kind,
                may_be_wrapped,
            );
            let message = known
                .as_ref()
                .map_or(text, |known| known.text.lines().next().unwrap_or(""))
                .trim_end()
                .to_owned();
            if position == 0 && !message.is_empty() {
                let fallback = if link.kind == HeadlineKind::Fatal {
                    Class::RuntimeOther
                } else {
                    Class::Custom
                };
                (trace.class, trace.parts) = known
                    .map_or((fallback, Default::default()), |known| {
                        (known.class, known.parts)
                    });
            }
            if !message.is_empty() {
                trace.panics.push(Panic { message, recovered });
            }
            trace.lines.append(&link.lines);
        }
        trace.lines.append(&self.lines);
        trace.signal = self.signal;
        trace.plugin_version = trace.plugin_version.take().or(self.plugin_version);
    }
}

/// A failed type assertion's message on one line, if a wrap broke it before its last type.
fn rejoined(text: &str) -> Option<String> {
    let (first, rest) = text
        .split_once('\n')
        .filter(|(first, _)| first.starts_with("interface conversion: "))?;
    let second = rest.trim_start().lines().next()?;
    let is_whole = classify::known_at_start(first).is_some_and(|known| known.parts.want.is_some())
        && !first.ends_with("interface")
        && first.matches(['[', '{']).count() == first.matches([']', '}']).count();
    let was_at_space = [",", " is", " not", "interface", "{}"]
        .iter()
        .any(|word| first.ends_with(word))
        && !second.starts_with(',')
        || second.starts_with("is ")
        || second.starts_with("not ");
    (!is_whole).then(|| [first, second].join(if was_at_space { " " } else { "" }))
}

fn recognise(text: &str, kind: HeadlineKind, may_be_wrapped: bool) -> Option<Known<'_>> {
    let first_line = text.lines().next().unwrap_or("");
    let at_start = classify::known_at_start(first_line.trim_start_matches('"'));
    let is_fatal = matches!(
        kind,
        HeadlineKind::Fatal | HeadlineKind::Signal | HeadlineKind::Race
    );
    at_start
        .filter(|known| is_fatal || classify::is_runtime_panic(known))
        .or_else(|| {
            classify::known_at_start(
                &first_line[classify::find_known(first_line).filter(|_| may_be_wrapped)?..],
            )
        })
}

/// Drops the end of a code span or fence that was glued to a message.
fn without_closers(text: &str) -> &str {
    let text = text.trim_end().trim_end_matches("```").trim_end();
    text.strip_suffix('`')
        .filter(|before| before.matches('`').count() % 2 == 0)
        .unwrap_or(text)
}

/// Whether a line is another writer's: it has a time, or is a line number or a test's progress.
fn looks_logged(text: &str) -> bool {
    let start = clip(text, 32).as_bytes();
    let has_time = start.windows(8).any(|time| {
        time.iter().enumerate().all(|(at, byte)| {
            if at % 3 == 2 {
                *byte == b':'
            } else {
                byte.is_ascii_digit()
            }
        })
    });
    let starts = [
        "{\"",
        "level=",
        "exit status ",
        "=== RUN",
        "=== CONT",
        "--- FAIL",
        "--- PASS",
    ];
    has_time
        || starts.iter().any(|start| text.starts_with(start))
        || text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Rules out settings, templates and source code that say `panic:`.
fn is_plausible_value(value: &str) -> bool {
    let is_code = ["%v", "%s", "%w", "%+v", "%#v", "{}\"", "\\n\""]
        .iter()
        .any(|verb| value.contains(verb))
        || value.ends_with(['{', ';'])
        || value.starts_with(['"', '\'', '<']) && value.contains(['+', ',', '>']);
    value.contains(char::is_alphanumeric)
        && !is_code
        && !matches!(
            value.trim_end_matches(','),
            "true" | "false" | "yes" | "no" | "on" | "off" | "abort" | "unwind" | "bool"
        )
}
