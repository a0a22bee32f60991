//! Takes the events of a Sentry SDK.

use chrono::Utc;

use crate::app::access::rates::count_event;
use crate::app::access::secrets::hash_secret;
use crate::app::ingest::intake::{ReadText, Upload};
use crate::app::ingest::memory::Reservation;
use crate::app::ingest::new_report::{Details, Keeping, NewReport};
use crate::app::ingest::occurrences::{Occurrence, plausible, stable_hash};
use crate::app::{App, Error, Result};
use crate::crash::occurrences::Ending;
use crate::formats::read_redacted_with;
use crate::formats::sentry::{Event, envelope};
use crate::model::{DropReason, Project};
use crate::store::ingest::marks::Mark;
use crate::store::projects;
use crate::store::services::{drops, dsns};

pub const LARGEST_EVENT: usize = 1024 * 1024;

/// The project that a DSN's key has opened.
pub struct Sender(Project);

pub struct Receipt {
    pub event_id: String,
    /// Whether the SDK sent a transaction, and so may be asked to stop that.
    pub had_transaction: bool,
}

/// `number` is the last part of the DSN. Counts the request against the DSN's rate limit.
pub async fn authenticate(app: &App, number: &str, key: Option<&str>) -> Result<Sender> {
    let key = key.ok_or_else(|| {
        Error::Unauthenticated(
            "Send the DSN's key, as in `X-Sentry-Auth: Sentry sentry_key=KEY`.".into(),
        )
    })?;
    let unknown = || Error::Forbidden("The DSN is unknown or revoked.".into());
    let mut db = app.db().await?;
    let dsn = dsns::by_key(&mut db, &hash_secret(key)).await?;
    let dsn = dsn
        .filter(|it| it.number.to_string() == number)
        .ok_or_else(unknown)?;
    let project = projects::by_id(&mut db, dsn.project_id)
        .await?
        .ok_or_else(unknown)?;
    drop(db);
    count_event(app, dsn.number).await?;
    Ok(Sender(project))
}

/// Returns once its event, if that is a panic, is committed.
pub async fn receive_envelope(app: &App, sender: Sender, upload: Upload) -> Result<Receipt> {
    let Upload { bytes, reservation } = upload;
    let read = app.intake.work(bytes.len(), move || {
        let envelope = envelope::read(&bytes)
            .map_err(|why| Error::Malformed(format!("The envelope cannot be read: {why}.")))?;
        let event = envelope.event.map(read_event).transpose()?;
        let event_id = envelope
            .event_id
            .as_deref()
            .map(Event::id)
            .unwrap_or_default();
        Ok::<_, Error>((
            event,
            envelope.other_items,
            Receipt {
                event_id,
                had_transaction: envelope.has_transaction,
            },
        ))
    });
    let (event, other_items, mut receipt) = read.await??;
    if other_items > 0 {
        count_drop(app, &sender.0, DropReason::NotAnEvent, other_items).await?;
    }
    if let Some(mut event) = event {
        if event.sentry_event.is_empty() {
            event.sentry_event = receipt.event_id;
        }
        receipt.event_id = store(app, sender.0, event, reservation).await?;
    }
    Ok(receipt)
}

/// The same for an event alone, as older SDKs send it.
pub async fn receive_event(app: &App, sender: Sender, upload: Upload) -> Result<Receipt> {
    let Upload { bytes, reservation } = upload;
    let event = app
        .intake
        .work(bytes.len(), move || read_event(&bytes))
        .await??;
    Ok(Receipt {
        event_id: store(app, sender.0, event, reservation).await?,
        had_transaction: false,
    })
}

fn read_event(json: &[u8]) -> Result<Event> {
    if json.len() > LARGEST_EVENT {
        return Err(Error::TooLarge("An event is at most 1 MiB.".into()));
    }
    Event::from_sdk(json).ok_or_else(|| Error::Malformed("The event is no JSON object.".into()))
}

async fn count_drop(app: &App, project: &Project, reason: DropReason, count: i64) -> Result<()> {
    Ok(drops::add(&mut app.db().await?, Some(project.id), "", reason, count).await?)
}

/// Gives the event's id.
async fn store(
    app: &App,
    project: Project,
    mut event: Event,
    reservation: Reservation,
) -> Result<String> {
    if event.sentry_event.is_empty() {
        event.sentry_event = hex::encode(rand::random::<[u8; 16]>());
    }
    let id = event.sentry_event.clone();
    if let Some(reason) = event.drop_reason {
        count_drop(app, &project, reason, 1).await?;
        return Ok(id);
    }
    let patterns = app.intake.patterns.of(&project)?;
    let (text, redactions) = event.to_text(&patterns);
    let mut details = Details {
        release: event.release,
        labels: event.labels,
        idempotency_key: Some(format!("sentry {id}")),
        ..Details::default()
    };
    details.redact(&patterns);
    let now = Utc::now();
    let source = stable_hash(&[project.public_id.as_bytes()]);
    let occurrence = Occurrence {
        at: plausible(event.occurred_at.unwrap_or(now), now),
        mark: event.occurred_at.map(|at| {
            Mark::new(
                source,
                at,
                stable_hash(&[&source.to_be_bytes(), id.as_bytes()]),
            )
        }),
        labels: details.labels.clone().into(),
        ending: Some(Ending::Recovered),
    };
    let read = ReadText {
        reading: read_redacted_with(&text, &patterns),
        text,
        redactions,
        reservation,
    };
    let has_stack = read
        .reading
        .crashes
        .iter()
        .any(|crash| !crash.frames.is_empty());
    let report = NewReport::with_occurrences(
        project,
        details,
        read,
        vec![vec![occurrence]],
        Keeping::AsSampleOfStream,
    );
    let (report, stored) = app.writer.commit(report).await?;
    if !has_stack && stored.is_some() {
        count_drop(app, &report.project, DropReason::NoStack, 1).await?;
    }
    Ok(id)
}
