//! An `ExportLogsServiceRequest` in protobuf. The numbers are those of opentelemetry-proto's fields.

use std::borrow::Cow;

use serde_json::Value;

use super::batch::{Batch, BatchError, Stream};
use super::otlp::{Attribute, DEEPEST, MOST_ATTRIBUTES, Record, Resource};
use super::protobuf::{Wire, fields, messages};

pub fn read_otlp_protobuf(request: &[u8]) -> Result<Vec<Stream>, BatchError> {
    let mut batch = Batch::default();
    for (number, logs) in messages(request, 1).enumerate() {
        let logs = logs?;
        let own = messages(logs, 1).next().transpose()?.unwrap_or_default();
        let resource = Resource {
            number,
            attributes: attributes(own, 1)?,
        };
        for scope in messages(logs, 2) {
            for message in messages(scope?, 2) {
                record(message?)?.add_to(&mut batch, &resource)?;
            }
        }
    }
    Ok(batch.streams)
}

fn record(message: &[u8]) -> Result<Record<'_>, BatchError> {
    let mut record = Record {
        attributes: attributes(message, 6)?,
        ..Record::default()
    };
    for field in fields(message) {
        match field? {
            (1, Wire::Number(written)) if written != 0 => record.time = written,
            (11, Wire::Number(observed)) if record.time == 0 => record.time = observed,
            (2, Wire::Number(severity)) => record.severity = severity,
            (5, Wire::Bytes(body)) => {
                record.body = text(body)?;
                record.is_map = messages(body, 6).next().is_some();
            }
            _ => {}
        }
    }
    Ok(record)
}

fn attributes(message: &[u8], field: u64) -> Result<Vec<Attribute<'_>>, BatchError> {
    let pairs = messages(message, field).take(MOST_ATTRIBUTES);
    pairs
        .map(|pair| key_and_value(pair?).and_then(|(key, value)| Ok((key, text(value)?))))
        .collect()
}

fn key_and_value(pair: &[u8]) -> Result<(Cow<'_, str>, &[u8]), BatchError> {
    let part = |field| {
        messages(pair, field)
            .next()
            .transpose()
            .map(Option::unwrap_or_default)
    };
    Ok((String::from_utf8_lossy(part(1)?), part(2)?))
}

/// An `AnyValue` as text.
fn text(any: &[u8]) -> Result<Cow<'_, str>, BatchError> {
    Ok(match fields(any).next().transpose()? {
        None => "".into(),
        Some((1 | 7, Wire::Bytes(bytes))) => String::from_utf8_lossy(bytes),
        Some(_) => json(any, 0)?.to_string().into(),
    })
}

fn json(any: &[u8], depth: usize) -> Result<Value, BatchError> {
    Ok(
        match fields(any).next().transpose()?.filter(|_| depth < DEEPEST) {
            Some((1 | 7, Wire::Bytes(bytes))) => String::from_utf8_lossy(bytes).into(),
            Some((2, Wire::Number(flag))) => (flag != 0).into(),
            Some((3, Wire::Number(number))) => number.cast_signed().into(),
            Some((4, Wire::Number(bits))) => f64::from_bits(bits).into(),
            Some((5, Wire::Bytes(list))) => {
                let items = messages(list, 1).take(MOST_ATTRIBUTES);
                items
                    .map(|item| json(item?, depth + 1))
                    .collect::<Result<_, _>>()?
            }
            Some((6, Wire::Bytes(map))) => {
                let entry = |pair: Result<_, _>| {
                    key_and_value(pair?).and_then(|(key, value)| Ok((key, json(value, depth + 1)?)))
                };
                messages(map, 1)
                    .take(MOST_ATTRIBUTES)
                    .map(entry)
                    .collect::<Result<_, _>>()?
            }
            _ => Value::Null,
        },
    )
}
