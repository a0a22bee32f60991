//! An event as a report's text, and the crash that this text holds.

use serde_json::Value;

use super::event::Event;
use super::frames;
use crate::crash::occurrences::Ending;
use crate::crash::trace::{Stack, Trace};
use crate::crash::{CrashCollector, LineSpan, Note, Panic, Reading, fingerprint};
use crate::formats::redact::{Patterns, Removal, redact_in_place_with};
use crate::go::{Class, runtime_message};
use crate::model::DropReason;

/// Part of stored reports, so it never changes.
const START: &str = "{\n  \"sentry_event\": ";
/// The SDK takes 100 frames at most, and drops a few of them.
const FULL_STACK: usize = 94;

impl Event {
    /// The text to store, and the secrets that were taken out of it.
    pub fn to_text(&self, patterns: &Patterns) -> (String, Vec<Removal>) {
        let mut removed = Vec::new();
        let mut json = serde_json::to_value(self).unwrap_or_default();
        redact_strings(&mut json, patterns, &mut removed);
        // A `Value` has its fields in alphabetical order.
        let event = Self {
            sentry_event: self.sentry_event.clone(),
            ..serde_json::from_value(json).unwrap_or_default()
        };
        (
            serde_json::to_string_pretty(&event).unwrap_or_default(),
            removed,
        )
    }
}

/// Each string is redacted by itself, so that no pattern can damage the JSON around it.
fn redact_strings(json: &mut Value, patterns: &Patterns, removed: &mut Vec<Removal>) {
    match json {
        Value::String(text) => {
            text.retain(|it| it != '\0');
            for removal in redact_in_place_with(text, patterns) {
                match removed
                    .iter_mut()
                    .find(|earlier| earlier.kind == removal.kind)
                {
                    Some(earlier) => earlier.count += removal.count,
                    None => removed.push(removal),
                }
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|it| redact_strings(it, patterns, removed)),
        Value::Object(fields) => (fields
            .iter_mut()
            .filter(|(name, _)| *name != "sentry_event"))
        .for_each(|(_, it)| redact_strings(it, patterns, removed)),
        _ => {}
    }
}

fn event_of(text: &str) -> Option<Event> {
    text.starts_with(START)
        .then(|| serde_json::from_str(text).ok())?
}

/// Redacts a stored event again. None for any other text.
pub fn redact_stored(text: &mut String, patterns: &Patterns) -> Option<Vec<Removal>> {
    let (redacted, removed) = event_of(text)?.to_text(patterns);
    if !removed.is_empty() {
        *text = redacted;
    }
    Some(removed)
}

/// The one crash of a stored event. None for any other text.
pub fn read_stored(text: &str) -> Option<Reading> {
    let event = event_of(text)?;
    let mut trace = Trace {
        stack: Stack {
            calls: frames::calls(&event.frames),
            cut: event.frames.len() >= FULL_STACK,
            ..Stack::default()
        },
        // No lines of the text give the crash when they are read alone. Its frames outlast the text.
        source_lines: vec![LineSpan { first: 1, last: 1 }],
        ending: Some(Ending::Recovered),
        ..Trace::default()
    };
    if let Some(message) = &event.message {
        let known = runtime_message::at_start(message.lines().next().unwrap_or_default());
        let known = known.filter(runtime_message::is_runtime_panic);
        let message = known
            .as_ref()
            .map_or(message.as_str(), |it| it.text)
            .trim_end()
            .to_owned();
        (trace.class, trace.parts) = known.map_or((Class::Custom, Default::default()), |it| {
            (it.class, it.parts)
        });
        trace.panics.push(Panic {
            message,
            recovered: false,
        });
    }
    let note = trace.stack.calls.is_empty().then(|| Note {
        kind: "event_without_stack".to_owned(),
        text: DropReason::NoStack.explanation().to_owned(),
        line: None,
    });
    let mut found = CrashCollector::default();
    found.add(trace);
    let mut crashes = found.finish();
    for crash in &mut crashes {
        let go_version = event
            .go_version
            .as_deref()
            .and_then(|it| it.strip_prefix("go")?.split(' ').next());
        crash.go_version = go_version.map(str::to_owned).or(crash.go_version.take());
        crash.platform = event.platform.clone().or(crash.platform.take());
        crash.fingerprint = fingerprint(crash);
    }
    Some(Reading {
        crashes,
        notes: Vec::from_iter(note),
    })
}
