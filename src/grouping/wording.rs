//! What two crashes' classes and messages say about each other.

use super::lists;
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
#[derive(Debug, Clone, Default)]
pub struct Wording {
    pub class: Class,
    pub gist: Gist,
    /// In lower case, without colons.
    words: Vec<String>,
    lead_length: usize,
    /// Whether the message is rare enough to relate two crashes by itself.
    pub is_distinctive: bool,
    /// Whether the message blames the caller.
    pub is_guard: bool,
    /// Whether the message blames the code that failed.
    pub is_confession: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agreement {
    /// The same class and the same words or types.
    Equal,
    /// One message with other values, or one assertion with another value's type.
    Alike,
    /// The same class, and no more to compare.
    SameClass,
    /// One has no message.
    Absent,
    OtherMessage,
    OtherClass,
}

impl Wording {
    pub fn of(crash: &Crash) -> Self {
        let mut wording = Self {
            class: crash.class,
            gist: Gist::of_redacted(crash),
            ..Self::default()
        };
        match &wording.gist {
            Gist::Nothing => {}
            Gist::Types { have, want } => {
                wording.is_distinctive = [have, want].iter().any(|name| name.contains('.'));
            }
            Gist::Text(template) => {
                let plain = |word: &String| word.trim_end_matches(':').to_lowercase();
                wording.words = template.words.iter().map(plain).collect();
                wording.lead_length = lead_length(&template.words);
                let own_words = lists::without_common_errors(&wording.words);
                let count = own_words
                    .split_whitespace()
                    .filter(|word| *word != VALUE)
                    .count();
                // The runtime's and the standard library's own messages are everywhere.
                wording.is_distinctive = crash.class == Class::Custom && count >= DISTINCTIVE_WORDS;
                wording.is_guard =
                    crash.class == Class::Custom && lists::names_a_misuse(&wording.words);
                wording.is_confession = lists::admits_a_bug(&wording.words);
            }
        }
        wording
    }

    pub fn is_race(&self) -> bool {
        matches!(self.class, Class::ConcurrentMap | Class::DataRace)
    }

    pub fn is_arithmetic(&self) -> bool {
        matches!(
            self.class,
            Class::IndexOutOfRange | Class::SliceBounds | Class::DivideByZero | Class::BadSize
        )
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

    pub fn quoted_values(&self) -> &[String] {
        match &self.gist {
            Gist::Text(template) => &template.quoted,
            _ => &[],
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
        format!(
            "“{}{}”",
            &text[..end],
            if end < text.len() { VALUE } else { "" }
        )
    }

    pub fn agreement(&self, other: &Self) -> Agreement {
        use Class::{ConcurrentMap, DataRace, NilDereference, Signal, Unknown};
        match (self.class, other.class) {
            (Unknown, _) | (_, Unknown) => return Agreement::Absent,
            // A stray pointer faults either way, as its value happens to fall; and the race
            // detector sees what the map's own check sees.
            (NilDereference, Signal)
            | (Signal, NilDereference)
            | (ConcurrentMap, DataRace)
            | (DataRace, ConcurrentMap) => return Agreement::SameClass,
            (a, b) if a != b => return Agreement::OtherClass,
            _ => {}
        }
        match (&self.gist, &other.gist) {
            (Gist::Text(_), Gist::Text(_)) => self.agreement_in_words(other),
            (Gist::Types { want: a, .. }, Gist::Types { want: b, .. }) => {
                if self.gist == other.gist {
                    Agreement::Equal
                } else if a == b && !a.is_empty() {
                    Agreement::Alike
                } else {
                    Agreement::OtherMessage
                }
            }
            _ => Agreement::SameClass,
        }
    }

    fn agreement_in_words(&self, other: &Self) -> Agreement {
        let (a, b) = (&self.words, &other.words);
        if a == b {
            return Agreement::Equal;
        }
        // The runtime's messages hold no values: another word is another fault.
        if !matches!(self.class, Class::Custom | Class::Reflect) {
            let same_check = self.class == Class::RuntimeOther && a.first() == b.first();
            return if same_check {
                Agreement::Alike
            } else {
                Agreement::OtherMessage
            };
        }
        let (shorter, longer) = (a.len().min(b.len()), a.len().max(b.len()));
        let edits = strsim::generic_levenshtein(a, b);
        // One word may always be a value; a program's name or a cut line adds or takes more.
        let one_value = edits == 1 && shorter >= 2;
        let contained = edits == longer - shorter && shorter >= LEAD_WORDS;
        let same_lead = self.class == Class::Custom && self.lead() == other.lead();
        if one_value || contained || same_lead || 1.0 - edits as f64 / longer as f64 >= ALIKE {
            Agreement::Alike
        } else {
            Agreement::OtherMessage
        }
    }
}

fn lead_length(words: &[String]) -> usize {
    let mut own_words = 0;
    let last = words.iter().position(|word| {
        own_words += usize::from(word != VALUE);
        own_words >= LEAD_WORDS && (word.ends_with(':') || word == VALUE)
    });
    last.map_or(words.len(), |last| last + 1)
}
