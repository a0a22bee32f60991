//! The body of a submission: a text, or a JSON envelope around one.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::http::{HeaderMap, Uri, header};
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use serde::{Deserialize, Deserializer, de};
use utoipa::ToSchema;

use crate::app::ingest::intake::Upload;
use crate::app::{Error, Result};
use crate::crash::Note;
use crate::model::labels::{ENVIRONMENT, HOST, TAG};
use crate::web::state::WebApp;
use crate::web::upload;

const ENVELOPE_TYPE: &str = "application/vnd.panicle+json";
const PARAMETERS: [&str; 4] = ["project", "release", ENVIRONMENT, HOST];
const MOST_NAMES_IN_NOTE: usize = 10;

/// A text with facts about it. They come before those in the query.
#[derive(Default, Deserialize, ToSchema)]
pub struct Envelope {
    text: String,
    pub project: Option<String>,
    pub release: Option<String>,
    pub environment: Option<String>,
    pub host: Option<String>,
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    pub title: Option<String>,
    /// Where the text came from.
    pub source_url: Option<String>,
    /// When it crashed. A date alone means its start in UTC. Without it, the times in the text count.
    #[serde(default, deserialize_with = "moment_or_date")]
    pub occurred_at: Option<DateTime<Utc>>,
    /// When the sender read the text. A crash whose lines give no time is dated then, and not now.
    pub read_at: Option<DateTime<Utc>>,
    #[serde(skip)]
    unknown_fields: Vec<String>,
}

fn moment_or_date<'de, D: Deserializer<'de>>(json: D) -> Result<Option<DateTime<Utc>>, D::Error> {
    let Some(text) = Option::<String>::deserialize(json)? else {
        return Ok(None);
    };
    let start_of = |date: NaiveDate| date.and_time(NaiveTime::MIN).and_utc();
    let moment = text.parse().or_else(|_| text.parse().map(start_of));
    moment.map(Some).map_err(|_| {
        de::Error::custom("`occurred_at` is neither like 2026-01-31 nor like 2026-01-31T09:30:00Z")
    })
}

/// The envelope comes back without its text, which is in the upload.
pub async fn receive(app: &WebApp, headers: &HeaderMap, body: Body) -> Result<(Envelope, Upload)> {
    let is_envelope = media_type(headers) == ENVELOPE_TYPE;
    // JSON escapes make an envelope longer than its text.
    let limit = app.limits.max_report_bytes() * if is_envelope { 2 } else { 1 };
    let intake = &app.intake;
    let upload = upload::collect(
        intake,
        body.into_data_stream(),
        upload::declared_length(headers),
        limit,
    )
    .await?;
    if !is_envelope || upload.bytes.is_empty() {
        return Ok((Envelope::default(), upload));
    }
    let (json, reservation) = intake.decode(upload, limit).await?;
    let envelope = intake.work(json.len(), move || parse(&json)).await?;
    let mut envelope = envelope
        .map_err(|error| Error::invalid(format!("The envelope cannot be read: {error}.")))?;
    let bytes = std::mem::take(&mut envelope.text).into_bytes();
    Ok((envelope, Upload { bytes, reservation }))
}

fn parse(json: &str) -> serde_json::Result<Envelope> {
    let (mut reader, mut unknown_fields) = (serde_json::Deserializer::from_str(json), Vec::new());
    let envelope: Envelope = serde_ignored::deserialize(&mut reader, |field| {
        if unknown_fields.len() < MOST_NAMES_IN_NOTE {
            unknown_fields.push(field.to_string());
        }
    })?;
    reader.end()?;
    Ok(Envelope {
        unknown_fields,
        ..envelope
    })
}

/// Notes on a request's likely mistakes, such as a mistyped field. They are not refused, since
/// programs that were written for an earlier release may make them.
pub fn likely_mistakes(envelope: &Envelope, headers: &HeaderMap, uri: &Uri) -> Vec<Note> {
    let parameters = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .map(|(name, _)| name)
        .filter(|name| !PARAMETERS.contains(&&**name) && !name.starts_with(TAG));
    let unknown = (parameters.map(|name| format!("the parameter `{name:.50}`")))
        .chain((envelope.unknown_fields.iter()).map(|name| format!("the field `{name:.50}`")));
    let unknown = Vec::from_iter(unknown.take(MOST_NAMES_IN_NOTE)).join(", ");
    let mut notes = Vec::new();
    let mut note = |kind: &str, text| {
        notes.push(Note {
            kind: kind.to_owned(),
            text,
            line: None,
        });
    };
    if !unknown.is_empty() {
        note(
            "unknown_names",
            format!("Not known, and so ignored: {unknown}."),
        );
    }
    match &*media_type(headers) {
        "application/json" => note(
            "read_as_log",
            format!(
                "The JSON was read as a log. An envelope needs the content type {ENVELOPE_TYPE}."
            ),
        ),
        "multipart/form-data" => note(
            "read_as_log",
            "The whole form was read as a log. Send the file itself as the body.".to_owned(),
        ),
        _ => {}
    }
    notes
}

fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(header::CONTENT_TYPE);
    let name = value.and_then(|value| value.to_str().ok()?.split(';').next());
    name.unwrap_or_default().trim().to_ascii_lowercase()
}
