//! The signals that ask a command to stop.

use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

/// Resolves on SIGTERM or Ctrl-C. Signals count from this call on, not from
/// the first poll, and no longer end the process by themselves.
pub fn stop_requested() -> anyhow::Result<impl Future<Output = ()> + Send + Unpin + 'static> {
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    Ok(Box::pin(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }))
}

/// Runs a server that drains on a signal, but waits no longer than `limit` for it: a client that
/// reads its answer slowly would keep it up for ever.
pub async fn with_drain_limit(
    limit: Duration,
    server: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let stop = stop_requested()?;
    let overdue = async {
        stop.await;
        tokio::time::sleep(limit).await;
    };
    tokio::select! {
        served = server => served,
        () = overdue => {
            tracing::warn!("closing the connections that did not finish in time");
            Ok(())
        }
    }
}
