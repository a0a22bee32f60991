//! Gives a message its class, once it is known whether a stack follows it.

use super::pending::{Challenger, LONGEST_MESSAGE, PendingMessage};
use crate::crash::Panic;
use crate::crash::trace::{Certainty, Trace};
use crate::formats::text::assemble::wording::{
    is_plausible_value, recognise, rejoined, without_closers, without_lead_in, without_recovered,
    without_twin,
};
use crate::formats::text::line::MessageKind;
use crate::formats::text::powershell;
use crate::formats::text::search::clip;
use crate::formats::text::source_lines::LineSet;
use crate::go::Class;

impl PendingMessage {
    /// Ends a message that no stack followed. It goes to `traces` if it is a crash even so.
    pub fn into_bare_traces(mut self, traces: &mut Vec<Trace>) {
        if let Some(challenger) = self.challenger.take() {
            challenger.retire(traces);
        }
        while let Some(at) = self.chain.iter().skip(1).position(|panic| panic.is_loose) {
            let rest = self.chain.split_off(at + 1);
            self.without_signal().into_bare_traces(traces);
            self.chain = rest;
        }
        let kind = self.kind();
        let message = self.first_message();
        let known = self.is_known();
        let is_crash = match kind {
            MessageKind::Panic => {
                known
                    || self.signal.is_some()
                    || self.chain.len() > 1
                    || !self.in_prose && !self.has_value_below && is_plausible_value(message)
            }
            MessageKind::Fatal => known,
            // A leak profile that found nothing.
            MessageKind::Signal if message.ends_with(" profile: total 0") => false,
            MessageKind::Signal | MessageKind::Race => true,
            MessageKind::Handler => {
                known || !self.awaits_value && !self.in_prose && is_plausible_value(message)
            }
            MessageKind::RuntimeMessage => message.starts_with("runtime error") && !self.in_prose,
            MessageKind::PanicLevel
            | MessageKind::Logged
            | MessageKind::Field
            | MessageKind::Mention => false,
        };
        if is_crash {
            let mut trace = Trace::default();
            if self.in_prose
                || kind == MessageKind::RuntimeMessage
                || kind == MessageKind::Handler && !known
            {
                trace.certainty = Certainty::Quoted;
            } else if !(self.is_output
                || self.signal.is_some()
                || self.chain.len() > 1
                || known && self.starts_line)
            {
                trace.certainty = Certainty::Doubtful;
            }
            // With no stack below it, the end of a code span may be glued to it.
            self.is_in_code = true;
            for panic in self
                .chain
                .iter_mut()
                .filter(|panic| !without_recovered(&panic.continuation).1)
            {
                panic.continuation.clear();
                panic.lines.clear();
                panic.lines.add(panic.source);
            }
            let mut lines = LineSet::default();
            self.describe(&mut trace, &mut lines, false);
            trace.source_lines = lines.into_spans();
            traces.push(trace);
        }
    }

    /// A copy with nothing but the chain.
    pub(super) fn without_signal(&self) -> Self {
        Self {
            signal: None,
            lines: LineSet::default(),
            ..self.clone()
        }
    }

    /// Writes the class, the chain and the signal. `was_handled` says that a recover handler
    /// printed the stack, and so may have put its own words before the value.
    pub fn describe(self, trace: &mut Trace, lines: &mut LineSet, was_handled: bool) {
        let is_single = self.chain.len() == 1;
        for (position, panic) in self.chain.into_iter().enumerate() {
            let whole = panic.message + &panic.continuation;
            let whole = powershell::without_error_record(&whole);
            let (text, recovered) = without_recovered(&whole);
            let text = without_closers(without_lead_in(text), self.is_in_code);
            let text = clip(without_twin(text), LONGEST_MESSAGE);
            let may_be_wrapped = panic.kind != MessageKind::Panic
                || is_single && !recovered && (was_handled || self.in_prose);
            let unwrapped = rejoined(text);
            let known = recognise(
                unwrapped.as_deref().unwrap_or(text),
                panic.kind,
                may_be_wrapped,
            );
            let message = known
                .as_ref()
                .map_or(text, |known| known.text.lines().next().unwrap_or(""))
                .trim_end()
                .to_owned();
            if position == 0 && !message.is_empty() {
                let fallback = if panic.kind == MessageKind::Fatal {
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
            lines.append(&panic.lines);
        }
        lines.append(&self.lines);
        trace.signal = self.signal;
        trace.plugin_version = trace.plugin_version.take().or(self.plugin_version);
    }
}

impl Challenger {
    /// Lists it as a crash with no stack, unless it is only a line of the earlier message.
    pub(super) fn retire(self, traces: &mut Vec<Trace>) {
        if self.is_apart {
            self.message.into_bare_traces(traces);
        }
    }
}
