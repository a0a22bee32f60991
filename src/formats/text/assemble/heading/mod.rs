//! What is printed above a stack: the chain of panics and the signal.

mod conclude;

use super::open_stack::OpenStack;
use super::wording::{looks_logged, value_in_line, without_recovered};
use crate::crash::Signal;
use crate::formats::text::line::{Headline, HeadlineKind};
use crate::formats::text::margin::{self, Margin};
use crate::formats::text::unwrap::quoted_at;
use crate::formats::text::{Lines, Source, classify, clip};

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
        let value = value_in_line(text)?;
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
}
