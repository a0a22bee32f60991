//! Where a crash happened, as the structured log line that holds it says.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::text::{clip, quoted_at};
use crate::model::Labels;

/// Fields that describe the one record or a person, and not where the program runs.
const NOT_TAGS: [&str; 32] = [
    "action", "addr", "address", "caller", "date", "duration", "elapsed", "email", "err", "error",
    "file", "func", "function", "ip", "latency", "level", "line", "log", "logger", "lvl",
    "message", "msg", "name", "output", "panic", "severity", "source", "stream", "time", "ts",
    "url", "user",
];

/// The labels among the fields of a line of JSON or logfmt. Any other line has none.
pub fn of_line(line: &str) -> Labels {
    let mut labels = Labels::default();
    let start = clip(line, 160);
    if let Some(open) = start.find("{\"") {
        let mut records = serde_json::Deserializer::from_str(&line[open..]).into_iter();
        let fields: BTreeMap<Cow<str>, &RawValue> =
            records.next().and_then(Result::ok).unwrap_or_default();
        for (key, value) in fields
            .iter()
            .filter(|(_, it)| it.get().len() <= 4 * Labels::LONGEST_VALUE)
        {
            if let Ok(value) = serde_json::from_str::<String>(value.get()) {
                add(&mut labels, key, &value);
            }
        }
    } else if start.contains("level=") || start.contains("msg=") {
        logfmt_fields(line).for_each(|(key, value)| add(&mut labels, key, &value));
    }
    labels
}

fn add(labels: &mut Labels, key: &str, value: &str) {
    let lower = key.to_ascii_lowercase();
    match lower.as_str() {
        "environment" | "env" | "deployment.environment" | "deployment.environment.name" => {
            labels.environment = Labels::value(value);
        }
        "host" | "hostname" | "host.name" => labels.host = Labels::value(value),
        "pod" | "pod_name" if labels.host.is_none() => labels.host = Labels::value(value),
        _ => {
            let is_one_records = lower
                .split(['_', '.', '-'])
                .any(|word| NOT_TAGS.contains(&word))
                || ["id", "timestamp"]
                    .iter()
                    .any(|ending| lower.ends_with(ending))
                || ["stack", "trace"].iter().any(|word| lower.contains(word));
            if !is_one_records {
                labels.add_tag(key, value);
            }
        }
    }
}

/// Stops at the first thing that is no field, such as a message without quotes.
fn logfmt_fields(line: &str) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
    let first_equals = line.find('=').unwrap_or(0);
    let mut rest = &line[line[..first_equals].rfind(' ').unwrap_or(0)..];
    std::iter::from_fn(move || {
        let (key, after) = rest
            .trim_start()
            .split_once('=')
            .filter(|(key, _)| !key.contains(' '))?;
        let (value, end) = match quoted_at(after, 0) {
            Some(quoted) => (quoted.text, quoted.end),
            None => {
                let end = after.find(' ').unwrap_or(after.len());
                (after[..end].into(), end)
            }
        };
        rest = &after[end..];
        Some((key, value))
    })
}
