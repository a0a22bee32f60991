//! The table that turns evidence into a verdict. `tests/rules.rs` has a fixture for each rule.

use super::evidence::{Evidence, Fault, Line, Match, Statement};
use super::proximity::Place;
use super::wording::Message;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Same,
    /// Related, and shown to be two bugs. Only this counts against a cluster in a vote.
    Apart,
    /// Related, since what would decide is missing.
    Doubt,
    /// Related, though the places differ. No other verdict is open to such a pair.
    Near,
}

pub struct Rule {
    pub name: &'static str,
    pub(super) verdict: Verdict,
    applies: fn(&Evidence) -> bool,
    /// `compare` fills in the words in braces.
    pub(super) sentence: &'static str,
}

macro_rules! rules {
    ($evidence:ident; $($verdict:ident $name:literal if $test:expr => $sentence:literal,)*) => {
        &[$(Rule { name: $name, verdict: Verdict::$verdict, applies: |$evidence| $test, sentence: $sentence }),*]
    };
}

/// The first rule that applies decides.
pub static RULES: &[Rule] = rules! { e;
    // These four come first, since they part even the crashes of one fingerprint.
    Apart "written-after-fix" if e.statement == Statement::WrittenAfterFix && !e.roams
        => "One fails in code that was written after the other's likely fix.",
    Apart "two-statements" if e.statement == Statement::Different && !e.roams
        => "The source shows two different statements of one function.",
    Apart "two-lines" if e.has_two_lines() && e.release == Match::Same
        => "They fail at different lines, {lines}, {release}.",
    Doubt "only-the-line" if e.rests_on_line() && (e.has_two_lines() || e.fingerprint != Match::Same)
        => "One has no message or no function names, and they do not fail at one line.",
    Same "same-fingerprint" if e.fingerprint == Match::Same
        => "They have one fingerprint.",

    Apart "other-class" if e.message == Message::OtherClass
        => "The kinds differ: {classes}.",
    // One assertion fails on any type that it is handed, but so does its neighbour.
    Apart "other-message" if e.message == Message::Different
        || (e.message == Message::OtherValue && !e.has_one_line())
        => "The messages differ: {messages}.",
    Same "same-mechanism" if e.place == Place::Mechanism
        => "That is one bug, whoever calls it.",
    Apart "other-client" if e.clients == Match::Different
        => "{culprit} {fault}, and {clients}.",
    Apart "other-values" if e.fault == Fault::Guard && e.values == Match::Different
        => "{culprit} {fault}, and the messages name different things.",
    Same "same-statement" if e.statement == Statement::Same
        => "The source shows one statement, followed through its history.",

    // A paste that starts at the culprit shows no callee.
    Apart "other-callee" if !e.roams
        && (e.callee == Match::Different || (e.callee == Match::Partial && e.line != Line::Same))
        => "They fail in different calls of {culprit}: {callees}.",
    Apart "other-field" if e.has_two_lines() && e.field == Match::Different
        => "Both the lines ({lines}) and the fault addresses ({fields}) differ.",
    Doubt "unseen-client" if matches!(e.fault, Fault::Guard | Fault::Unknown) && e.clients == Match::Unknown
        => "This may be two misuses of {culprit}: the stacks do not show whose call was at fault.",
    // A library's check of its own state catches many bugs. Either difference alone is usual.
    Doubt "other-route" if e.fault == Fault::Library && e.message == Message::Alike
        && e.callers == Match::Different && e.place != Place::Init
        => "The messages are not quite the same, and {callers}.",
    Doubt "other-init" if e.place == Place::Init && !(e.is_distinctive && e.has_one_message())
        => "They may be two different init functions.",
    Doubt "other-closure" if e.place == Place::Closure
        && (e.line != Line::Close || e.callers == Match::Different)
        => "They may be different parts of that function.",
    Doubt "other-function" if e.place == Place::Helper && e.field != Match::Same
        => "Nothing shows that the helper was taken out of that function.",

    // The place, and one more fact that agrees.
    Same "same-line" if e.line == Line::Same
        => "The place and the line agree.",
    Doubt "no-names" if e.place == Place::File
        => "One has no function names to show that it is the same code.",
    // An everyday message does not outweigh another line and another caller.
    Same "same-message" if (e.has_one_message() && e.callers != Match::Different)
        || (e.message == Message::Equal && (e.is_distinctive || !e.has_two_lines()))
        => "The place and the message agree.",
    Same "any-victim" if e.is_race
        => "A race strikes whichever access comes second.",
    Same "same-field" if e.field == Match::Same && (e.line != Line::Far || e.callers == Match::Same || e.place == Place::Helper)
        => "Both reach for the same field of a nil object, at {field}.",
    Same "same-callers" if (e.callers == Match::Same || e.clients == Match::Same)
        && (e.line != Line::Far || e.roams)
        => "The place and the caller agree.",
    Same "library-bug" if e.fault == Fault::Library && matches!(e.line, Line::Close | Line::Moved)
        && e.callers != Match::Different && e.field != Match::Partial
        => "The lines, {lines}, are as near as one line in two versions.",

    Near "nearby" if e.place == Place::Near && !matches!(e.message, Message::OtherClass | Message::Different)
        => "They are not shown to fail in the same place.",
    Near "rare-message" if e.is_distinctive && e.has_one_message()
        => "Few other crashes say that.",
};

/// Two crashes in one place that no rule decides are related.
pub const DEFAULT_SENTENCE: &str = "Nothing but the place shows them to be one bug.";

/// The rule that decides, leaving out the one named `without`.
pub fn decide(evidence: &Evidence, without: Option<&str>) -> Option<&'static Rule> {
    RULES.iter().find(|rule| {
        (rule.verdict == Verdict::Near) == (evidence.place >= Place::Near)
            && Some(rule.name) != without
            && (rule.applies)(evidence)
    })
}

impl Evidence {
    pub fn has_one_line(&self) -> bool {
        self.line == Line::Same || self.statement == Statement::Same
    }

    /// Whether the lines differ, and that means something.
    fn has_two_lines(&self) -> bool {
        let is_in_line = !self.roams && self.place != Place::Mechanism;
        is_in_line && self.line != Line::Unknown && !self.has_one_line()
    }

    /// Without a class only the very line would tell; without names, one that has hardly moved.
    fn rests_on_line(&self) -> bool {
        let is_nameless = self.place == Place::File && self.line != Line::Close;
        (self.message == Message::Unknown || is_nameless)
            && !(self.has_one_line() || self.place == Place::Mechanism)
    }

    fn has_one_message(&self) -> bool {
        matches!(self.message, Message::Equal | Message::Alike)
    }
}
