//! What two crashes' classes and messages say about each other.

use super::lists::{self, holds_any};
use crate::crash::Crash;
use crate::crash::message::{Gist, VALUE};
use crate::go::Class;

/// A message needs this many words of its own to identify a crash.
const DISTINCTIVE_WORDS: usize = 4;
/// The opening clauses say what went wrong once they have this many words; the rest is detail.
const LEAD_WORDS: usize = 3;
/// Messages that share this much of their words are one message with other values.
const ALIKE: f64 = 0.7;
const QUOTE_BYTES: usize = 120;

/// A crash's class and message.
#[derive(Debug, Clone)]
pub struct Wording {
    pub class: Class,
    /// Where the message is lost, the class that the runtime's frames still show.
    implied_class: Option<Class>,
    pub gist: Gist,
    /// In lower case, without colons.
    pub words: Vec<String>,
    lead_length: usize,
    /// Whether the message is rare enough to relate two crashes by itself.
    pub is_distinctive: bool,
}

/// How two crashes' classes and messages compare.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Message {
    /// The same class and the same words or types.
    Equal,
    /// One message with other values.
    Alike,
    /// Assertions that want one type, and were handed two.
    OtherValue,
    /// The same class, and no more to compare.
    SameClass,
    Different,
    OtherClass,
    /// One has no message.
    Unknown,
}

impl Wording {
    pub fn of(crash: &Crash) -> Self {
        let gist = Gist::of_redacted(crash);
        let printed = match &gist {
            Gist::Text(template) => &template.words[..],
            _ => &[],
        };
        let plain = |word: &String| word.trim_end_matches(':').to_lowercase();
        let words: Vec<_> = printed.iter().map(plain).collect();
        let is_distinctive = match &gist {
            Gist::Types { have, want } => have.contains('.') || want.contains('.'),
            // The runtime's and the standard library's own messages are everywhere.
            _ if crash.class != Class::Custom => false,
            _ => {
                let own = lists::without_common_errors(&words);
                own.split_whitespace().filter(|word| *word != VALUE).count() >= DISTINCTIVE_WORDS
            }
        };
        Self {
            class: crash.class,
            implied_class: implied_class(crash),
            lead_length: lead_length(printed),
            gist,
            words,
            is_distinctive,
        }
    }

    /// Whether the message blames the caller.
    pub fn is_guard(&self) -> bool {
        self.class == Class::Custom && holds_any(&self.words, &lists::GUARDS)
    }

    pub fn is_race(&self) -> bool {
        matches!(self.class, Class::ConcurrentMap | Class::DataRace)
    }

    /// Whether the stack shows who was waiting or allocating, not why.
    pub fn is_incidental(&self) -> bool {
        use Class::{Deadlock, GoroutineDump, OutOfMemory, TestTimeout};
        [OutOfMemory, Deadlock, TestTimeout, GoroutineDump].contains(&self.class)
    }

    /// The message as a search key.
    pub fn whole(&self) -> String {
        match &self.gist {
            Gist::Types { have, want } => format!("{have} {want}"),
            _ => self.words.join(" "),
        }
    }

    /// The opening clauses.
    pub fn lead(&self) -> &[String] {
        &self.words[..self.lead_length]
    }

    pub fn quoted_values(&self) -> Option<&[String]> {
        match &self.gist {
            Gist::Text(template) if !template.quoted.is_empty() => Some(&template.quoted),
            _ => None,
        }
    }

    /// The message, short and without values, for a reason.
    pub fn quote(&self) -> String {
        let text = match &self.gist {
            Gist::Nothing => return String::new(),
            Gist::Types { have, want } if want.is_empty() => have.clone(),
            Gist::Types { have, want } => format!("{have}, not {want}"),
            Gist::Text(template) => template.text(),
        };
        let end = text.floor_char_boundary(QUOTE_BYTES);
        let rest = if end < text.len() { VALUE } else { "" };
        format!("“{}{rest}”", &text[..end])
    }

    pub fn compare(&self, other: &Self) -> Message {
        use Class::{ConcurrentMap, DataRace, NilDereference, Signal, Unknown};
        let [a, b] = [self, other].map(|it| it.implied_class.unwrap_or(it.class));
        let is_lost = self.class == Unknown || other.class == Unknown;
        let message = match (a, b, &self.gist, &other.gist) {
            (Unknown, ..) | (_, Unknown, ..) => Message::Unknown,
            // A stray pointer faults either way, as its value happens to fall; and the race
            // detector sees what the map's own check sees.
            (NilDereference, Signal, ..) | (Signal, NilDereference, ..) => Message::SameClass,
            (ConcurrentMap, DataRace, ..) | (DataRace, ConcurrentMap, ..) => Message::SameClass,
            (a, b, ..) if a != b => Message::OtherClass,
            (.., Gist::Nothing, _) | (.., Gist::Nothing) => Message::SameClass,
            _ if self.whole() == other.whole() => Message::Equal,
            (.., Gist::Types { want: a, .. }, Gist::Types { want: b, .. })
                if a == b && !a.is_empty() =>
            {
                Message::OtherValue
            }
            _ if self.is_worded_like(other) => Message::Alike,
            _ => Message::Different,
        };
        if is_lost && message != Message::OtherClass {
            Message::Unknown
        } else {
            message
        }
    }

    fn is_worded_like(&self, other: &Self) -> bool {
        let (a, b) = (&self.words, &other.words);
        // The runtime's messages hold no values: another word is another fault.
        if !matches!(self.class, Class::Custom | Class::Reflect) {
            return self.class == Class::RuntimeOther && a.first() == b.first();
        }
        let (shorter, longer) = (a.len().min(b.len()), a.len().max(b.len()));
        let edits = strsim::generic_levenshtein(a, b);
        // One word may always be a value; a program's name or a cut line adds or takes more.
        let one_value = edits == 1 && shorter >= 2;
        let contained = edits == longer - shorter && shorter >= LEAD_WORDS;
        let same_lead = self.class == Class::Custom && self.lead() == other.lead();
        one_value || contained || same_lead || 1.0 - edits as f64 / longer as f64 >= ALIKE
    }
}

fn implied_class(crash: &Crash) -> Option<Class> {
    let raiser = crash.frames.get(crash.origin_index.checked_sub(1)?)?;
    let name = raiser.function.as_ref()?.to_lowercase();
    let raisers = [
        ("panicmem", Class::NilDereference),
        ("sigpanic", Class::NilDereference),
        ("panicindex", Class::IndexOutOfRange),
        ("panicslice", Class::SliceBounds),
        ("panicdottype", Class::InterfaceConversion),
    ];
    let (_, class) = raisers.into_iter().find(|(part, _)| name.contains(part))?;
    (crash.class == Class::Unknown).then_some(class)
}

fn lead_length(words: &[String]) -> usize {
    let mut own_words = 0;
    let last = words.iter().position(|word| {
        own_words += usize::from(word != VALUE);
        own_words >= LEAD_WORDS && (word.ends_with(':') || word == VALUE)
    });
    last.map_or(words.len(), |last| last + 1)
}
