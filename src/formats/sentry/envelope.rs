//! An envelope: a line of JSON, and then items, each a line of JSON and a payload.

use serde::Deserialize;

#[derive(Default, Deserialize)]
struct Header {
    dsn: Option<String>,
    event_id: Option<String>,
}

#[derive(Deserialize)]
struct ItemHeader {
    #[serde(rename = "type")]
    kind: String,
    length: Option<usize>,
}

#[derive(Default)]
pub struct Envelope<'a> {
    pub event_id: Option<String>,
    pub event: Option<&'a [u8]>,
    /// How many other items hold a program's data, as opposed to the SDK's own bookkeeping.
    pub other_items: i64,
    pub has_transaction: bool,
}

/// The key of the DSN that an envelope's first line names.
pub fn key_in_header(envelope: &[u8]) -> Option<String> {
    let header: Header = serde_json::from_slice(split_line(envelope).0).ok()?;
    Some(url::Url::parse(&header.dsn?).ok()?.username().to_owned())
}

/// An error completes the sentence "The envelope cannot be read:".
pub fn read(bytes: &[u8]) -> Result<Envelope<'_>, &'static str> {
    let (header, mut rest) = split_line(bytes);
    let header: Header =
        serde_json::from_slice(header).map_err(|_| "its first line is no JSON object")?;
    let mut envelope = Envelope {
        event_id: header.event_id,
        ..Envelope::default()
    };
    while !rest.trim_ascii_start().is_empty() {
        let (header, after) = split_line(rest.trim_ascii_start());
        let item: ItemHeader = serde_json::from_slice(header)
            .map_err(|_| "an item's header is no JSON object with a `type`")?;
        let payload;
        (payload, rest) = match item.length {
            Some(length) => after
                .split_at_checked(length)
                .ok_or("an item is shorter than its `length`")?,
            None => split_line(after),
        };
        match item.kind.as_str() {
            "event" if envelope.event.is_some() => return Err("it holds more than one event"),
            "event" => envelope.event = Some(payload),
            "client_report" => {}
            other => {
                envelope.other_items += 1;
                envelope.has_transaction |= other == "transaction";
            }
        }
    }
    Ok(envelope)
}

fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'\n', bytes).map_or((bytes, &[]), |end| (&bytes[..end], &bytes[end + 1..]))
}
