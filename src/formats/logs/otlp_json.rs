//! An `ExportLogsServiceRequest` in JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::batch::{Batch, BatchError, Stream};
use super::otlp::{Attribute, DEEPEST, MOST_ATTRIBUTES, Record, Resource};

/// Its items are read one at a time, so that a huge list takes little memory.
type List<'a> = Option<Vec<&'a RawValue>>;

/// Every message of the request. Each has a few of these fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message<'a> {
    #[serde(borrow, alias = "resource_logs")]
    resource_logs: List<'a>,
    resource: Option<&'a RawValue>,
    #[serde(alias = "scope_logs")]
    scope_logs: List<'a>,
    #[serde(alias = "log_records")]
    log_records: List<'a>,
    attributes: List<'a>,
    #[serde(alias = "time_unix_nano")]
    time_unix_nano: Option<&'a RawValue>,
    #[serde(alias = "observed_time_unix_nano")]
    observed_time_unix_nano: Option<&'a RawValue>,
    #[serde(alias = "severity_number")]
    severity_number: Option<&'a RawValue>,
    body: Option<&'a RawValue>,
    key: Option<Text<'a>>,
    value: Option<&'a RawValue>,
    values: List<'a>,
    #[serde(alias = "string_value")]
    string_value: Option<Text<'a>>,
    #[serde(alias = "bytes_value")]
    bytes_value: Option<Text<'a>>,
    #[serde(rename = "intValue", alias = "doubleValue", alias = "boolValue")]
    scalar_value: Option<&'a RawValue>,
    array_value: Option<&'a RawValue>,
    kvlist_value: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn open(json: Option<&RawValue>) -> Result<Message<'_>, BatchError> {
    let message = json
        .map(|json| serde_json::from_str(json.get()))
        .transpose();
    message
        .map(Option::unwrap_or_default)
        .map_err(|_| BatchError::Malformed("a field has another type than OTLP gives it".into()))
}

fn each(list: List<'_>) -> impl Iterator<Item = Result<Message<'_>, BatchError>> {
    list.into_iter().flatten().map(|json| open(Some(json)))
}

pub fn read_otlp_json(request: &str) -> Result<Vec<Stream>, BatchError> {
    let mut batch = Batch::default();
    if request.trim().is_empty() {
        return Ok(Vec::new());
    }
    let request: Message = serde_json::from_str(request)?;
    for (number, logs) in each(request.resource_logs).enumerate() {
        let logs = logs?;
        let resource = Resource {
            number,
            attributes: attributes(open(logs.resource)?.attributes)?,
        };
        for scope in each(logs.scope_logs) {
            for message in each(scope?.log_records) {
                record(message?)?.add_to(&mut batch, &resource)?;
            }
        }
    }
    Ok(batch.streams)
}

fn record(message: Message<'_>) -> Result<Record<'_>, BatchError> {
    // A number of 64 bits is usually written as a string.
    let number = |json: Option<&RawValue>| {
        json?
            .get()
            .trim_matches('"')
            .parse()
            .ok()
            .filter(|&it| it != 0)
    };
    let body = open(message.body)?;
    Ok(Record {
        time: number(message.time_unix_nano)
            .or(number(message.observed_time_unix_nano))
            .unwrap_or(0),
        severity: number(message.severity_number).unwrap_or(0),
        is_map: body.kvlist_value.is_some(),
        body: text(body)?,
        attributes: attributes(message.attributes)?,
    })
}

fn attributes(list: List<'_>) -> Result<Vec<Attribute<'_>>, BatchError> {
    let pairs = each(list).take(MOST_ATTRIBUTES);
    pairs
        .map(|pair| key_and_value(pair?).and_then(|(key, value)| Ok((key, text(value)?))))
        .collect()
}

fn key_and_value(pair: Message<'_>) -> Result<(Cow<'_, str>, Message<'_>), BatchError> {
    Ok((
        pair.key.map(|key| key.0).unwrap_or_default(),
        open(pair.value)?,
    ))
}

/// An `AnyValue` as text.
fn text(mut any: Message<'_>) -> Result<Cow<'_, str>, BatchError> {
    if let Some(text) = any.string_value.take() {
        return Ok(text.0);
    }
    Ok(match json(any, 0)? {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    })
}

fn json(any: Message<'_>, depth: usize) -> Result<Value, BatchError> {
    let items = |list| Ok::<_, BatchError>(each(open(list)?.values).take(MOST_ATTRIBUTES));
    Ok(if depth == DEEPEST {
        Value::Null
    } else if let Some(text) = any.string_value {
        text.0.into()
    } else if let Some(encoded) = any.bytes_value {
        String::from_utf8_lossy(&STANDARD.decode(&*encoded.0).unwrap_or_default()).into()
    } else if any.array_value.is_some() {
        items(any.array_value)?
            .map(|item| json(item?, depth + 1))
            .collect::<Result<_, _>>()?
    } else if any.kvlist_value.is_some() {
        let entry = |pair: Result<_, _>| {
            key_and_value(pair?).and_then(|(key, value)| Ok((key, json(value, depth + 1)?)))
        };
        items(any.kvlist_value)?
            .map(entry)
            .collect::<Result<_, _>>()?
    } else {
        any.scalar_value
            .map_or(Value::Null, |json| json.get().trim_matches('"').into())
    })
}
