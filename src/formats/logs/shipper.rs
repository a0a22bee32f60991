//! The batches of Fluent Bit, Vector and syslog-ng: a JSON array, JSON objects in a row, or text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::batch::{Batch, BatchError, Stream};
use super::origin::{Origin, is_telling};
use crate::formats::text::{stamp, unescape};

/// In each list, the first field that a record has counts.
const TEXT: [&str; 5] = ["log", "message", "MESSAGE", "msg", "body"];
const TIME: [&str; 7] = [
    "time",
    "timestamp",
    "@timestamp",
    "ts",
    "ISODATE",
    "__REALTIME_TIMESTAMP",
    "date",
];
/// A record's further fields are not looked at.
const MOST_FIELDS: usize = 1000;

/// A line that is no JSON object is a line of text, since a program that logs JSON still panics in text.
pub fn read(body: &str) -> Result<Vec<Stream>, BatchError> {
    let mut batch = Batch::default();
    let mut rest = body.strip_prefix('\u{feff}').unwrap_or(body);
    let in_array = rest.trim_start().strip_prefix('[');
    if in_array.is_some_and(|inside| inside.trim_start().starts_with(['{', '"', ']'])) {
        let mut json = serde_json::Deserializer::from_str(rest);
        json.deserialize_seq(Array(&mut batch))??;
        json.end()?;
        return Ok(batch.streams);
    }
    // Objects may span lines until one is invalid. To go on trying would take quadratic time.
    let mut may_span_lines = true;
    let line_end =
        |text: &str| memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |at| at + 1);
    while !rest.is_empty() {
        if rest.starts_with('{') {
            let json = if may_span_lines {
                rest
            } else {
                &rest[..line_end(rest)]
            };
            let mut records = serde_json::Deserializer::from_str(json).into_iter::<Record>();
            let mut length = 0;
            while let Some(Ok(record)) = records.next() {
                record.add_to(&mut batch)?;
                length = records.byte_offset();
                if !json[length..].trim_start().starts_with('{') {
                    break;
                }
            }
            if length > 0 {
                rest = rest[length..].trim_start_matches([' ', '\r']);
                rest = rest.strip_prefix('\n').unwrap_or(rest);
                continue;
            }
            may_span_lines = false;
        }
        let (line, after) = rest.split_at(line_end(rest));
        Record::Text(line.into()).add_to(&mut batch)?;
        rest = after;
    }
    Ok(batch.streams)
}

/// The text of a record that is a JSON object.
pub(super) fn text_of(json: &str) -> Option<String> {
    Some(
        serde_json::from_str::<Record>(json)
            .ok()?
            .text()
            .into_owned(),
    )
}

struct Array<'a>(&'a mut Batch);

impl<'de> Visitor<'de> for Array<'_> {
    type Value = Result<(), BatchError>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some(record) = records.next_element::<Record>()? {
            outcome = outcome.and_then(|()| record.add_to(self.0));
        }
        Ok(outcome)
    }
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

type Fields<'a> = [(Name<'a>, &'a RawValue)];

/// Its values stay as they were sent, since most are never needed.
enum Record<'a> {
    Text(Cow<'a, str>),
    Object(Vec<(Name<'a>, &'a RawValue)>),
}

impl<'de> Deserialize<'de> for Record<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(RecordVisitor)
    }
}

struct RecordVisitor;

impl<'de> Visitor<'de> for RecordVisitor {
    type Value = Record<'de>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object or a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Record::Text(text.to_owned().into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::with_capacity(8);
        while let Some(field) = entries.next_entry()? {
            if fields.len() < MOST_FIELDS {
                fields.push(field);
            }
        }
        Ok(Record::Object(fields))
    }
}

/// The fields that say who wrote a record.
struct Telling<'a>(&'a Fields<'a>);

impl Telling<'_> {
    fn each(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self.0.iter().map(|(name, value)| (&*name.0, value.get()));
        fields.filter(|(name, _)| is_telling(name))
    }

    fn origin(&self) -> Origin {
        let mut flat = BTreeMap::new();
        for (name, json) in self.each() {
            flatten(
                name.to_owned(),
                serde_json::from_str(json).unwrap_or_default(),
                &mut flat,
            );
        }
        Origin::of(&flat)
    }
}

impl Hash for Telling<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.each().for_each(|field| field.hash(state));
    }
}

fn flatten(name: String, value: Value, flat: &mut BTreeMap<String, String>) {
    match value {
        Value::String(text) => drop(flat.insert(name, text)),
        Value::Number(number) => drop(flat.insert(name, number.to_string())),
        // No field that matters has a longer name.
        Value::Object(fields) if name.len() < 100 => {
            for (inner, value) in fields {
                // Vector's name for what Fluent Bit calls `labels`.
                let inner = if inner == "pod_labels" {
                    "labels"
                } else {
                    &inner
                };
                flatten(format!("{name}.{inner}"), value, flat);
            }
        }
        _ => {}
    }
}

fn first<'a>(fields: &Fields<'a>, names: &[&'static str]) -> Option<(&'static str, &'a str)> {
    names.iter().find_map(|wanted| {
        let (_, value) = fields.iter().find(|(name, _)| name.0 == *wanted)?;
        Some((*wanted, value.get()))
    })
}

impl Record<'_> {
    fn add_to(&self, batch: &mut Batch) -> Result<(), BatchError> {
        let fields = match self {
            Self::Text(_) => &[][..],
            Self::Object(fields) => fields,
        };
        let telling = Telling(fields);
        let stream = batch.stream(&telling, || telling.origin())?;
        let stamp =
            first(fields, &TIME).and_then(|(_, json)| stamp::of_value(json.trim_matches('"')));
        let time = stamp
            .filter(|it| it.has_year)
            .and_then(|it| it.utc.and_utc().timestamp_nanos_opt());
        // A container's runtime cuts a long line into parts.
        let is_partial = first(fields, &["_p", "logtag"]).is_some_and(|(_, json)| json == "\"P\"");
        batch.push(stream, &self.text(), time.unwrap_or(0), is_partial)
    }

    /// The line that the program wrote. That is the whole record, where the shipper has parsed a
    /// program's own JSON and there is a stack in it.
    fn text(&self) -> Cow<'_, str> {
        let fields = match self {
            Self::Text(text) => return text.as_ref().into(),
            Self::Object(fields) => fields,
        };
        let text = first(fields, &TEXT)
            .and_then(|(name, json)| Some((name, json.strip_prefix('"')?.strip_suffix('"')?)));
        let holds_stack = |json: &str| {
            json.len() > 40
                && (json.contains(".go:") && json.contains("\\n")
                    || json.starts_with('[') && json.contains(".go\""))
        };
        match text {
            Some((own, text))
                if !(fields.iter()).any(|(name, json)| {
                    (name.0 != own || own == "msg")
                        && !is_telling(&name.0)
                        && holds_stack(json.get())
                }) =>
            {
                unescape(text, true)
            }
            _ => {
                let field = |(name, json): &(Name, &RawValue)| {
                    format!("{}:{}", Value::from(&*name.0), json.get())
                };
                let fields = Vec::from_iter(fields.iter().map(field));
                format!("{{{}}}", fields.join(",").replace('\n', " ")).into()
            }
        }
    }
}
