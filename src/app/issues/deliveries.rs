//! Incoming webhooks: verified on their raw bytes, stored redacted, and worked on later.

use reqwest::header::HeaderMap;
use ring::digest::{Context, SHA256};
use serde::Deserialize;
use serde_json::Value;

use crate::app::ingest::intake::Upload;
use crate::app::jobs::task::Task;
use crate::app::{App, Error, Result};
use crate::model::Tracker;
use crate::remote::trackers::adapter::Repository;
use crate::remote::trackers::adapter_of;
use crate::remote::trackers::issue::Event;
use crate::store::issues::trackers;

/// The most that GitHub and GitLab send.
pub const LARGEST_WEBHOOK_BYTES: usize = 25 * 1024 * 1024;

pub async fn webhook_receiver(app: &App, id: &str) -> Result<Tracker> {
    let tracker = trackers::by_public_id(&mut app.db().await?, id).await?;
    tracker
        .filter(|tracker| tracker.is_connected)
        .ok_or(Error::NotFound("webhook"))
}

/// Returns once any event of interest is committed. False if there was none, or it came before.
pub async fn receive_webhook(
    app: &App,
    tracker: Tracker,
    headers: HeaderMap,
    upload: Upload,
) -> Result<bool> {
    let secret = app
        .secret_key()?
        .open(tracker.webhook_secret.as_deref().unwrap_or_default())?;
    let (bytes, receiver) = (upload.bytes.len(), tracker.clone());
    let read = move || {
        let Upload { bytes, reservation } = upload;
        read(&receiver, &headers, &bytes, &secret).map(|event| (event, reservation))
    };
    let (event, _reservation) = app.intake.work(bytes, read).await??;

    trackers::note_webhook(&mut app.db().await?, tracker.id).await?;
    let Some((event, hash)) = event else {
        return Ok(false);
    };
    let mut db = app.pool.begin().await?;
    let is_new = trackers::record_delivery(&mut db, tracker.id, &hash).await?;
    if is_new {
        Task::Event(Box::new(event))
            .queue(&mut db, &tracker)
            .await?;
    }
    db.commit().await?;
    app.has_work.notify_one();
    Ok(is_new)
}

/// The event, with a hash that tells a redelivery.
fn read(
    tracker: &Tracker,
    headers: &HeaderMap,
    body: &[u8],
    secret: &str,
) -> Result<Option<(Event, Vec<u8>)>> {
    let adapter = adapter_of(tracker.kind);
    if !adapter.is_signed(headers, body, secret) {
        return Err(Error::Unauthenticated(
            "The signature is missing or wrong. Give the tracker the same webhook secret as panicle.".into(),
        ));
    }
    let json = parse(body).ok_or_else(|| Error::Malformed("The payload is not JSON.".into()))?;
    let delivery = (adapter.delivery(headers, &json))
        .map_err(|failure| Error::invalid(failure.to_string()))?;
    // The webhook of an organisation or an app speaks of other repositories too.
    let delivery = delivery.filter(|it| {
        it.repository
            .as_ref()
            .is_none_or(|named| is_own(tracker, named))
    });
    Ok(delivery.map(|delivery| {
        let mut hash = Context::new(&SHA256);
        hash.update(
            headers
                .get(adapter.delivery_header())
                .map_or(b"", |id| id.as_bytes()),
        );
        hash.update(body);
        (delivery.event, hash.finish().as_ref().to_vec())
    }))
}

/// GitHub's default is a form with the JSON in one field.
fn parse(body: &[u8]) -> Option<Value> {
    #[derive(Deserialize)]
    struct Form {
        payload: String,
    }
    if body.starts_with(b"payload=") {
        serde_json::from_str(&serde_urlencoded::from_bytes::<Form>(body).ok()?.payload).ok()
    } else {
        serde_json::from_slice(body).ok()
    }
}

fn is_own(tracker: &Tracker, named: &Repository) -> bool {
    let own_id = tracker.remote_id.or(tracker.repository.parse().ok());
    match named.id.zip(own_id) {
        // A name may have gone to another repository.
        Some((theirs, ours)) => theirs == ours,
        None => (named.name.as_ref()).is_some_and(|name| name.eq_ignore_ascii_case(tracker.name())),
    }
}
