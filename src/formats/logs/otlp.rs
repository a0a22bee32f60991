//! OpenTelemetry's log records, in either encoding, as lines of streams.

use std::borrow::Cow;

use super::batch::{Batch, BatchError};
use super::origin::{Origin, is_telling};
use super::shipper;
use crate::formats::text::landmarks;

/// Further attributes of a resource or a record are not looked at.
pub(super) const MOST_ATTRIBUTES: usize = 256;
/// Values that are nested deeper are left out.
pub(super) const DEEPEST: usize = 8;
const FATAL_SEVERITY: u64 = 21;

/// A name and a value. One that is no string is written as JSON.
pub(super) type Attribute<'a> = (Cow<'a, str>, Cow<'a, str>);

#[derive(Default)]
pub(super) struct Record<'a> {
    /// In nanoseconds. When it was written, or else when it was collected, or else 0.
    pub time: u64,
    pub severity: u64,
    pub body: Cow<'a, str>,
    /// Whether `body` is a map of fields, written as JSON.
    pub is_map: bool,
    pub attributes: Vec<Attribute<'a>>,
}

/// The process that wrote some records.
pub(super) struct Resource<'a> {
    /// Its place in the batch, which stands for its attributes.
    pub number: usize,
    pub attributes: Vec<Attribute<'a>>,
}

impl Record<'_> {
    pub fn add_to(&self, batch: &mut Batch, resource: &Resource) -> Result<(), BatchError> {
        let own = Vec::from_iter(self.attributes.iter().filter(|(name, _)| is_telling(name)));
        let stream = batch.stream((resource.number, &own), || {
            let all = own.iter().copied().chain(&resource.attributes);
            Origin::of(
                &all.map(|(name, value)| (name.to_string(), value.to_string()))
                    .collect(),
            )
        })?;
        batch.push(
            stream,
            &self.text(),
            self.time.try_into().unwrap_or(0),
            false,
        )
    }

    fn attribute(&self, names: &[&str]) -> &str {
        let find = |wanted: &&str| self.attributes.iter().find(|(name, _)| name == wanted);
        names.iter().find_map(find).map_or("", |(_, value)| value)
    }

    /// Its body, and below that any Go stack that is in an attribute.
    fn text(&self) -> Cow<'_, str> {
        let from_map = self.is_map.then(|| shipper::text_of(&self.body)).flatten();
        let body = from_map.map_or(Cow::Borrowed(&*self.body), Cow::Owned);
        let stack = self.attribute(&[
            "exception.stacktrace",
            "code.stacktrace",
            "stacktrace",
            "stack",
        ]);
        if !stack.contains(".go:") {
            return body;
        }
        let value = self.attribute(&["exception.message", "panic", "error", "err"]);
        let kind = self.attribute(&["exception.type"]);
        // An ordinary error is recorded with a stack too.
        let is_panic = stack.contains("runtime/panic.go")
            || value.starts_with("runtime error")
            || kind.starts_with("runtime.")
            || [kind, &body]
                .iter()
                .any(|it| it.to_ascii_lowercase().contains("panic"))
            || self.severity >= FATAL_SEVERITY;
        let has_message = ["panic: ", "fatal error: "]
            .iter()
            .any(|it| stack.starts_with(it));
        let mut lines = vec![body.to_string()];
        if is_panic && !value.is_empty() || has_message {
            // The body would be taken for a second message.
            lines.retain(|body| landmarks(body.as_bytes()).next().is_none());
            lines.extend((!has_message).then(|| format!("panic recovered: {value}")));
        }
        lines.push(stack.to_owned());
        lines.join("\n").into()
    }
}
