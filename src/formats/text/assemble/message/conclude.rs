//! Gives a message its class, once it is known whether a stack follows it.

use super::pending::{LONGEST_MESSAGE, PendingMessage};
use crate::crash::Panic;
use crate::crash::trace::{Certainty, Trace};
use crate::formats::text::assemble::wording::{
    is_plausible_value, recognise, rejoined, without_closers, without_recovered,
};
use crate::formats::text::line::MessageKind;
use crate::formats::text::search::clip;
use crate::formats::text::source_lines::LineSet;
use crate::go::{Class, runtime_message};

impl PendingMessage {
    /// The crashes that the messages are when no stack follows.
    pub fn into_bare_traces(mut self, traces: &mut Vec<Trace>) {
        while let Some(at) = self.chain.iter().skip(1).position(|link| link.is_loose) {
            let rest = self.chain.split_off(at + 1);
            let first = Self {
                signal: None,
                lines: LineSet::default(),
                ..self.clone()
            };
            first.into_bare_traces(traces);
            self.chain = rest;
        }
        let kind = self.kind();
        let message = self.first_message();
        let known = runtime_message::at_start(message).is_some();
        let is_crash = match kind {
            MessageKind::Panic => {
                known
                    || self.signal.is_some()
                    || self.chain.len() > 1
                    || !self.in_prose && is_plausible_value(message)
            }
            MessageKind::Fatal => known,
            MessageKind::Signal | MessageKind::Race => true,
            MessageKind::Handler => {
                known || !self.awaits_value && !self.in_prose && is_plausible_value(message)
            }
            MessageKind::RuntimeMessage => message.starts_with("runtime error") && !self.in_prose,
            MessageKind::Logged | MessageKind::Field | MessageKind::Mention => false,
        };
        if is_crash {
            let mut trace = Trace::default();
            if self.in_prose
                || kind == MessageKind::RuntimeMessage
                || kind == MessageKind::Handler && !known
            {
                trace.certainty = Certainty::Quoted;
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
            let mut lines = LineSet::default();
            self.describe(&mut trace, &mut lines, false);
            trace.source_lines = lines.into_spans();
            traces.push(trace);
        }
    }

    /// Writes the class, the chain and the signal. `was_handled` says that a recover handler
    /// printed the stack, and so may have put its own words before the value.
    pub fn describe(self, trace: &mut Trace, lines: &mut LineSet, was_handled: bool) {
        let is_single = self.chain.len() == 1;
        for (position, link) in self.chain.into_iter().enumerate() {
            let whole = link.message + &link.continuation;
            let (text, recovered) = without_recovered(&whole);
            let text = clip(without_closers(text), LONGEST_MESSAGE);
            let may_be_wrapped = link.kind != MessageKind::Panic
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
                let fallback = if link.kind == MessageKind::Fatal {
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
            lines.append(&link.lines);
        }
        lines.append(&self.lines);
        trace.signal = self.signal;
        trace.plugin_version = trace.plugin_version.take().or(self.plugin_version);
    }
}
