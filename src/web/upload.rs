//! Reads large request bodies within the limits, and sends large answers within them.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::http::{HeaderMap, header};
use futures_util::{Stream, StreamExt};

use crate::app::ingest::intake::{Intake, SMALL_BYTES, Upload};
use crate::app::ingest::memory::Reservation;
use crate::app::{App, Error, Result, services};

const PIECE_BYTES: usize = 128 * 1024;
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(120);
const LONGEST_DRAIN: Duration = Duration::from_secs(20);

pub fn declared_length(headers: &HeaderMap) -> Option<usize> {
    headers
        .get(header::CONTENT_LENGTH)?
        .to_str()
        .ok()?
        .parse()
        .ok()
}

/// Collects at most `limit` bytes. Memory is reserved as they arrive, so that a client which
/// declares a length and then stalls holds none.
pub async fn collect<E>(
    intake: &Intake,
    chunks: impl Stream<Item = Result<Bytes, E>>,
    expected: Option<usize>,
    limit: usize,
) -> Result<Upload> {
    let expected = expected.unwrap_or(0);
    if expected > limit {
        return Err(intake.too_large());
    }
    let mut reservation = Reservation::default();
    let mut bytes = Vec::with_capacity(expected);
    let mut chunks = std::pin::pin!(chunks);
    loop {
        let chunk = match chunks.next().await {
            None => return Ok(Upload { bytes, reservation }),
            Some(Err(_)) => {
                return Err(Error::Malformed(
                    "The upload broke off or stalled before its end.".into(),
                ));
            }
            Some(Ok(chunk)) => chunk,
        };
        let length = bytes.len() + chunk.len();
        if length > limit {
            return Err(intake.too_large());
        }
        intake.memory.reserve(&mut reservation, length).await?;
        bytes.extend_from_slice(&chunk);
    }
}

/// A service's body, of at most a report's size once its `Content-Encoding` is undone.
pub async fn inflated(app: &App, headers: &HeaderMap, body: Body) -> Result<Upload> {
    let (length, limit) = (declared_length(headers), app.limits.max_report_bytes());
    let upload = collect(&app.intake, body.into_data_stream(), length, limit).await?;
    let encoding = headers
        .get(header::CONTENT_ENCODING)
        .map(|it| it.to_str().unwrap_or("?"));
    services::inflate(app, upload, encoding.unwrap_or_default()).await
}

/// A body that keeps its share of memory until the client has taken it, or has taken too long.
pub fn reserved_body(bytes: Vec<u8>, reservation: Reservation) -> Body {
    if bytes.len() <= PIECE_BYTES {
        return Body::from(bytes);
    }
    let (sender, mut pieces) = tokio::sync::mpsc::channel(1);
    let length = bytes.len();
    tokio::spawn(tokio::time::timeout(LONGEST_DOWNLOAD, async move {
        let _reservation = reservation;
        for piece in bytes.chunks(PIECE_BYTES) {
            sender.send(Bytes::copy_from_slice(piece)).await.ok()?;
        }
        Some(())
    }));
    let mut sent = 0;
    Body::from_stream(futures_util::stream::poll_fn(move |context| {
        pieces.poll_recv(context).map(|piece| match piece {
            Some(piece) => {
                sent += piece.len();
                Some(Ok(piece))
            }
            None => {
                (sent < length).then(|| Err(std::io::Error::from(std::io::ErrorKind::TimedOut)))
            }
        })
    }))
}

/// Many clients read no answer until they have sent everything. Closing on them early would show
/// them a broken pipe in place of the refusal.
pub fn drained_if_unread(body: Body) -> Body {
    if body
        .size_hint()
        .upper()
        .is_some_and(|length| length <= SMALL_BYTES as u64)
    {
        return body;
    }
    Body::from_stream(Draining(Some(body.into_data_stream())))
}

struct Draining(Option<BodyDataStream>);

impl Stream for Draining {
    type Item = Result<Bytes, axum::Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(chunks) = &mut self.0 else {
            return Poll::Ready(None);
        };
        let next = ready!(chunks.poll_next_unpin(context));
        if !matches!(next, Some(Ok(_))) {
            self.0 = None;
        }
        Poll::Ready(next)
    }
}

impl Drop for Draining {
    fn drop(&mut self) {
        if let (Some(mut chunks), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        {
            let drain = async move { while let Some(Ok(_)) = chunks.next().await {} };
            runtime.spawn(tokio::time::timeout(LONGEST_DRAIN, drain));
        }
    }
}
