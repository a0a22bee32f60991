//! The parts of an event that are kept. Cookies, bodies, users and most headers never are.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::frames::Frame;
use crate::formats::text::{clip, stamp};
use crate::model::{DropReason, Labels};

const HEADERS: [&str; 5] = [
    "accept",
    "content-length",
    "content-type",
    "host",
    "user-agent",
];
const MOST_BREADCRUMBS: usize = 20;
const MOST_FRAMES: usize = 250;
const LONGEST_TEXT: usize = 8 * 1024;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    /// The event's id. As the first field, it marks a stored text as an event.
    pub sentry_event: String,
    pub(super) message: Option<String>,
    /// The type of the panic's value, if that is an error.
    pub(super) value_type: Option<String>,
    /// Oldest first.
    pub(super) frames: Vec<Frame>,
    pub(super) go_version: Option<String>,
    pub(super) platform: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) request: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) breadcrumbs: Vec<String>,
    /// These four are kept with the report and its crash, and not in its text.
    #[serde(skip)]
    pub occurred_at: Option<DateTime<Utc>>,
    #[serde(skip)]
    pub release: Option<String>,
    #[serde(skip)]
    pub labels: Labels,
    /// Why it is no crash, if it is none.
    #[serde(skip)]
    pub drop_reason: Option<DropReason>,
}

fn text(value: &Value) -> Option<String> {
    let text = value.as_str().filter(|text| !text.is_empty())?;
    Some(clip(text, LONGEST_TEXT).replace('\0', ""))
}

/// sentry-go sends a bare array where other SDKs send `{"values": [...]}`.
fn list(value: &Value) -> &[Value] {
    (value.as_array().or(value["values"].as_array())).map_or(&[], Vec::as_slice)
}

/// An object's entries, or the same as an array of pairs.
fn pairs(value: &Value) -> impl Iterator<Item = (&str, &str)> {
    let entries = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (Some(key.as_str()), value));
    let listed = value
        .as_array()
        .into_iter()
        .flatten()
        .map(|pair| (pair[0].as_str(), &pair[1]));
    entries
        .chain(listed)
        .filter_map(|(key, value)| key.zip(value.as_str()))
}

fn moment(value: &Value) -> Option<DateTime<Utc>> {
    let stamp = stamp::of_value(value.to_string().trim_matches('"'));
    stamp.filter(|it| it.has_year).map(|it| it.utc.and_utc())
}

impl Event {
    /// Reads an event as an SDK sends it. None if it is no JSON object.
    pub fn from_sdk(json: &[u8]) -> Option<Self> {
        let event: Value = serde_json::from_slice(json).ok().filter(Value::is_object)?;
        // Of a chain of wrapped errors, the last is the value itself.
        let exceptions = list(&event["exception"]);
        let outermost = exceptions.last().unwrap_or(&Value::Null);
        let messages = [
            &outermost["value"],
            &event["message"],
            &event["message"]["formatted"],
            &event["logentry"]["formatted"],
        ];
        let threads = list(&event["threads"]).iter();
        let threads = threads.filter(|it| it["current"] == true || it["crashed"] == true);
        let mut stacks = (exceptions
            .iter()
            .rev()
            .chain(threads)
            .chain(list(&event["threads"]).first())
            .chain([&event]))
        .map(|holder| list(&holder["stacktrace"]["frames"]));
        let frames = stacks.find(|frames| !frames.is_empty()).unwrap_or_default();
        let contexts = &event["contexts"];
        let system = text(&contexts["os"]["name"]).zip(text(&contexts["device"]["arch"]));
        let label = |name: &str| event[name].as_str().and_then(Labels::value);
        let mut labels = Labels {
            environment: label("environment"),
            host: label("server_name"),
            ..Labels::default()
        };
        pairs(&event["tags"]).for_each(|(key, value)| labels.add_tag(key, value));
        Some(Self {
            sentry_event: event["event_id"].as_str().map(Self::id).unwrap_or_default(),
            message: messages.into_iter().find_map(text),
            value_type: text(&outermost["type"]),
            frames: (frames[frames.len().saturating_sub(MOST_FRAMES)..].iter())
                .map(|frame| Frame::deserialize(frame).unwrap_or_default())
                .collect(),
            go_version: text(&contexts["runtime"]["version"]),
            platform: system.map(|(name, architecture)| format!("{name}/{architecture}")),
            request: request(&event["request"]),
            breadcrumbs: breadcrumbs(list(&event["breadcrumbs"])),
            occurred_at: moment(&event["timestamp"]),
            release: label("release"),
            labels,
            drop_reason: drop_reason(&event, exceptions),
        })
    }

    /// An id's hexadecimal digits.
    pub fn id(given: &str) -> String {
        given
            .chars()
            .filter(char::is_ascii_hexdigit)
            .take(32)
            .collect()
    }
}

/// The SDK gives a recovered panic the level `fatal`. Only a panic raises one of the runtime's errors.
fn drop_reason(event: &Value, exceptions: &[Value]) -> Option<DropReason> {
    if event["platform"]
        .as_str()
        .is_some_and(|platform| platform != "go")
    {
        return Some(DropReason::NotGo);
    }
    let shows_panic = |exception: &Value| {
        exception["mechanism"]["handled"] == false
            || exception["type"]
                .as_str()
                .is_some_and(|name| name.trim_start_matches('*').starts_with("runtime."))
    };
    match event["type"].as_str() {
        Some("transaction" | "check_in") => Some(DropReason::NotAnEvent),
        _ if event["level"] == "fatal" || exceptions.iter().any(shows_panic) => None,
        _ => Some(DropReason::NotAPanic),
    }
}

/// Of the query, only the names of its parameters are kept.
fn request(request: &Value) -> BTreeMap<String, String> {
    let url = text(&request["url"]).and_then(|url| Some(url.split(['?', '#']).next()?.to_owned()));
    let query = text(&request["query_string"]).map(|query| {
        let names = query
            .split('&')
            .filter_map(|pair| Some(pair.split_once('=')?.0));
        Vec::from_iter(names).join(", ")
    });
    let headers = pairs(&request["headers"])
        .map(|(name, value)| (name.to_ascii_lowercase(), text(&value.into())));
    let parts = [
        ("method", text(&request["method"])),
        ("url", url),
        ("parameters", query),
    ];
    (parts
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value)))
    .chain(headers.filter(|(name, _)| HEADERS.contains(&name.as_str())))
    .filter_map(|(name, value)| Some((name, value?)))
    .collect()
}

/// The last few, each as a line. Their `data` is left out.
fn breadcrumbs(all: &[Value]) -> Vec<String> {
    let line = |crumb: &Value| {
        let time = moment(&crumb["timestamp"]).map(|it| it.format("%H:%M:%S%.3f").to_string());
        let parts = [time, text(&crumb["category"]), text(&crumb["message"])];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    };
    all[all.len().saturating_sub(MOST_BREADCRUMBS)..]
        .iter()
        .map(line)
        .collect()
}
